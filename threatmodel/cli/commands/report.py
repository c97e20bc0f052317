"""`threatmodel report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from threatmodel.cli import options, verdict
from threatmodel.cli.output import print_json, say


def command(
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The report as .html, or an export: .md, .sarif, .xlsx or .otm.json.",
        ),
    ],
    traces: options.TracePaths = None,
    scope: verdict.Scope = None,
    date: verdict.Date = None,
    earlier: verdict.Earlier = None,
    force: options.Force = False,
    output_format: options.Format = "text",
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
    """Write the verdict and its evidence to one file, whatever the verdict is."""
    from threatmodel.api.check import writer_for

    writer_for(output)
    rules = options.open_workspace(folder, policies, taint_sources, candidate, replaces, add, mode)
    calls = {"agent": agent, "since": since, "until": until}
    result = verdict.run_check(rules, traces, scope, date, earlier, **calls)
    result.save(output, overwrite=force)
    if output_format == "json":
        print_json(result.to_json())
    say(f"The verdict is {result.verdict}. The report is in {output}")
