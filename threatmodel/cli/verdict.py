"""What `check`, `report` and `lint` share."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from threatmodel.cli import options
from threatmodel.cli.output import show, warn
from threatmodel.core.errors import InputError
from threatmodel.core.findings import Finding

if TYPE_CHECKING:
    from threatmodel.render.blocks import Block
    from threatmodel.verdict.check import Check
    from threatmodel.workspace.model import Workspace

Format = Annotated[
    Literal["text", "json", "sarif", "markdown"],
    Option("--format", help="How to print it. The exit code is the same.", case_sensitive=False),
]
Scope = Annotated[
    str | None,
    Option("--scope", metavar="NAME", help="Switch only this department or agent."),
]
Date = Annotated[
    str | None,
    Option("--date", metavar="DAY", help="The day to judge expiries by. Default: today."),
]
Earlier = Annotated[
    Path | None,
    Option("--earlier", metavar="FILE", help="Show what has changed since this saved result."),
]


def run_check(
    workspace: "Workspace",
    calls: options.Calls,
    scope: str | None,
    date: str | None,
    earlier: Path | None,
) -> "Check":
    from threatmodel.verdict.check import check

    if workspace.root is None and not workspace.files and not calls.traces:
        raise InputError("There is nothing to check. Give a workspace with -w.")
    workspace.find_scope(scope)
    selection = {"agent": calls.agent, "since": calls.since, "until": calls.until}
    return check(workspace, calls.open_if_any(workspace), scope, date, earlier, **selection)


def show_findings(
    output_format: str,
    data: Callable[[], Any],
    sarif: Callable[[], Any],
    view: Callable[[], Iterable["Block"]],
    warnings: Iterable[Finding] = (),
) -> None:
    if output_format == "markdown":
        from threatmodel.render.markdown import to_markdown

        warn(warnings)
        sys.stdout.buffer.write(to_markdown(view()).encode())
        sys.stdout.flush()
    elif output_format == "sarif":
        show("json", sarif, view, warnings)
    else:
        show(output_format, data, view, warnings)
