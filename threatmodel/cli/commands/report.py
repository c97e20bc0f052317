"""`threatmodel report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from threatmodel.cli import options, verdict
from threatmodel.cli.output import print_json, say, warn


def command(
    calls: options.Calls,
    rules: options.Rules,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The report as .html, or an export: .md, .sarif, .xlsx or .otm.json.",
        ),
    ],
    scope: verdict.Scope = None,
    date: verdict.Date = None,
    earlier: verdict.Earlier = None,
    force: options.Force = False,
    output_format: options.Format = "text",
) -> None:
    """Write the verdict and its evidence to one file, whatever the verdict is."""
    from threatmodel.verdict.files import writer_for

    writer_for(output)
    workspace = rules.open()
    result = verdict.run_check(workspace, calls, scope, date, earlier)
    result.save(output, overwrite=force)
    warn(each for each in result.findings if each.check == "skipped-lines")
    if output_format == "json":
        print_json(result.to_json())
    say(f"The verdict is {result.verdict}. The report is in {output}")
