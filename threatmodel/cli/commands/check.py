"""`threatmodel check`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from threatmodel.cli import options, verdict
from threatmodel.core.errors import InputError, Location


def command(
    traces: options.TracePaths = None,
    scope: verdict.Scope = None,
    date: verdict.Date = None,
    earlier: verdict.Earlier = None,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the result as .json, for --earlier.")
    ] = None,
    force: options.Force = False,
    output_format: verdict.Format = "text",
    folder: options.WorkspaceDir = None,
    policies: options.Policies = None,
    taint_sources: options.TaintSources = None,
    candidate: options.Candidate = None,
    replaces: options.Replaces = None,
    add: options.Add = False,
    mode: options.Mode = None,
    agent: options.Agent = None,
    since: options.Since = None,
    until: options.Until = None,
) -> None:
    """Say whether the policy may be enforced. Exits 0 only for ready."""
    from threatmodel.views.exports.sarif import check_sarif
    from threatmodel.views.verdict import describe

    if save and save.suffix.lower() != ".json":
        raise InputError("a saved result's name must end in .json.", Location(str(save)))
    rules = options.open_workspace(folder, policies, taint_sources, candidate, replaces, add, mode)
    calls = {"agent": agent, "since": since, "until": until}
    result = verdict.run_check(rules, traces, scope, date, earlier, **calls)
    if save:
        result.save(save, overwrite=force)
    verdict.show_findings(
        output_format, result.to_json, lambda: check_sarif(result), lambda: describe(result)
    )
    if result.verdict != "ready":
        raise Exit(1)
