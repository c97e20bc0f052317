"""`threatmodel egress`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from threatmodel.cli import options
from threatmodel.cli.output import show
from threatmodel.core.files import read_text


def command(
    calls: options.Calls,
    rules: options.Rules,
    allow: Annotated[
        list[str] | None,
        Option(metavar="HOST", help="Allow this host and its subdomains. Repeatable."),
    ] = None,
    allowlist: Annotated[
        Path | None, Option(metavar="FILE", help="An allowlist with one host a line.")
    ] = None,
    output_format: options.Format = "text",
) -> None:
    """List the hosts in recorded work that a sandbox's allowlist would have refused."""
    from threatmodel.replays.egress.refused_hosts import egress
    from threatmodel.replays.egress.view import describe

    workspace = rules.open()
    if allowlist:
        allow = [*(allow or ()), *read_text(allowlist).splitlines()]
    found = egress(workspace, calls.open(workspace), allow)
    show(output_format, found.to_json, lambda: describe(found), found.warnings)
