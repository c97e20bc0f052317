"""`threatmodel canary`."""

import signal
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from threatmodel.cli import options
from threatmodel.cli.output import say, show, warn
from threatmodel.core.errors import InputError
from threatmodel.core.files import refuse_existing


def command(
    rules: options.Rules,
    project: Annotated[Path, Argument(help="The folder that the harness is started in.")],
    protect: Annotated[
        str, Option(metavar="FOLDER", help="The guarded folder, from the project's.")
    ],
    harness: Annotated[Literal["opencode"], Option(help="The harness to drive.")] = "opencode",
    include: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Another file or folder that a plugin reads. Repeatable."),
    ] = None,
    env: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="A variable that the guard needs. Repeatable."),
    ] = None,
    timeout: Annotated[
        int, Option(metavar="SECONDS", min=1, help="The limit for each run of the harness.")
    ] = 120,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Where to save the receipt.")
    ] = None,
    force: options.Force = False,
    scope: Annotated[
        str | None,
        Option(metavar="NAME", help="Whose rules answer a plugin that asks the policy engine."),
    ] = None,
    output_format: options.Format = "text",
) -> None:
    """Ask the real harness to write into a protected folder by every route.

    It works in a copy, with a scripted model, and runs the project's plugins.
    """
    from threatmodel.canary.experiment import run_canary
    from threatmodel.canary.result import Canary
    from threatmodel.canary.view import describe

    if output and not force:
        refuse_existing(output)
    workspace = rules.open()
    warn(workspace.warnings)
    # Ending as if by Ctrl-C gives the canary the time to end what it started.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        receipt = run_canary(
            project,
            protect,
            workspace.scope_at(workspace.find_scope(scope)),
            include=include or (),
            environment=_variables(env or []),
            seconds=timeout,
            tell=say,
        )
    finally:
        signal.signal(signal.SIGTERM, before)
    result = Canary(receipt)
    show(output_format, result.to_json, lambda: describe(receipt), result.warnings)
    if file := output or _usual_place(project.resolve(), workspace.root):
        result.save(file, overwrite=force)
        say(f"The receipt is in {file}")
    else:
        say("No receipt is saved, since that would change the project. Name a file with -o.")
    raise Exit(0 if receipt.holds else 1)


def _variables(given: list[str]) -> dict[str, str]:
    variables: dict[str, str] = {}
    for each in given:
        name, equals, value = each.partition("=")
        if not name or not equals:
            raise InputError("--env takes NAME=VALUE.")
        if variables.setdefault(name, value) != value:
            raise InputError(f"--env gives {name} two values.")
    return variables


def _usual_place(project: Path, workspace: Path | None) -> Path | None:
    """A new file, so that no receipt that a workspace cites is replaced unasked."""
    folder = workspace / "receipts" if workspace else Path()
    if folder.resolve().is_relative_to(project):
        return None
    file, number = folder / f"{project.name}-canary.json", 1
    while file.exists():
        number += 1
        file = folder / f"{project.name}-canary-{number}.json"
    return file
