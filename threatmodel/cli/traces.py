"""The commands under "Look into traces"."""

from pathlib import Path
from typing import Annotated

from typer import Option

from threatmodel.cli import options
from threatmodel.cli.output import say, show
from threatmodel.core.files import read_text

MaxCalls = Annotated[
    int | None, Option("--max-calls", metavar="N", help="The most calls that a session may make.")
]
MaxRepeats = Annotated[
    int | None,
    Option("--max-repeats", metavar="N", help="The most times that it may make the same call."),
]


def traces(
    calls: options.Calls,
    rules: options.Inventory,
    output_format: options.Format = "text",
) -> None:
    """Show what was read from the traces, what was skipped, and what the inventory lacks."""
    show(calls.open(rules.open()), output_format)


def flows(
    calls: options.Calls,
    rules: options.Rules,
    output: Annotated[
        Path | None, options.output("Save the picture of the walked paths, as .html or .svg.")
    ] = None,
    force: options.Force = False,
    output_format: options.Format = "text",
) -> None:
    """List the recorded calls whose address, account, file or command came from outside text."""
    workspace = rules.open()
    found = workspace.flows(calls.open(workspace))
    show(found, output_format)
    if output:
        found.save(output, overwrite=force)
        say(f"The picture is in {output}")


def disagreements(
    calls: options.Calls,
    rules: options.Rules,
    output_format: options.Format = "text",
) -> None:
    """List the calls that the live system decided otherwise than these rules do."""
    workspace = rules.open()
    show(workspace.disagreements(calls.open(workspace)), output_format)


def budget(
    calls: options.Calls,
    folder: options.WorkspaceDir = None,
    max_calls: MaxCalls = None,
    max_repeats: MaxRepeats = None,
    output_format: options.Format = "text",
) -> None:
    """Show which sessions a ceiling on calls, or on repeats of one call, would have stopped."""
    show(calls.open(options.Rules(folder).open()).budget(max_calls, max_repeats), output_format)


def egress(
    calls: options.Calls,
    rules: options.Inventory,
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
    workspace = rules.open()
    if allowlist:
        allow = [*(allow or ()), *read_text(allowlist).splitlines()]
    show(workspace.egress(calls.open(workspace), allow), output_format)
