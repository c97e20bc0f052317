"""`threatmodel check`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from threatmodel.cli import options, verdict
from threatmodel.core.errors import InputError, Location


def command(
    calls: options.Calls,
    rules: options.Rules,
    scope: verdict.Scope = None,
    date: verdict.Date = None,
    earlier: verdict.Earlier = None,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the result as .json, for --earlier.")
    ] = None,
    force: options.Force = False,
    output_format: verdict.Format = "text",
) -> None:
    """Say whether the policy may be enforced. Exits 0 only for ready."""
    from threatmodel.verdict.exports.sarif import check_sarif
    from threatmodel.verdict.view import describe

    if save and save.suffix.lower() != ".json":
        raise InputError("a saved result's name must end in .json.", Location(str(save)))
    workspace = rules.open()
    result = verdict.run_check(workspace, calls, scope, date, earlier)
    if save:
        result.save(save, overwrite=force)
    verdict.show_findings(
        output_format, result.to_json, lambda: check_sarif(result), lambda: describe(result)
    )
    if result.verdict != "ready":
        raise Exit(1)
