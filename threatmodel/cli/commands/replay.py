import sys
from typing import Annotated, Literal

from typer import Option

from threatmodel.cli import options, output

RowFormat = Annotated[
    Literal["text", "json", "jsonl", "csv"],
    Option(
        "--format", help="json gives the totals; jsonl and csv a row a call.", case_sensitive=False
    ),
]
RecordedProvenance = Annotated[
    bool,
    Option("--recorded-provenance", help="Use the provenance that the live system recorded."),
]


def command(
    traces: options.TracePaths = None,
    folder: options.WorkspaceDir = None,
    policies: options.Policies = None,
    taint_sources: options.TaintSources = None,
    candidate: options.Candidate = None,
    replaces: options.Replaces = None,
    add: options.Add = False,
    mode: options.Mode = None,
    recorded_provenance: RecordedProvenance = False,
    output_format: RowFormat = "text",
) -> None:
    """Show which recorded calls the rules would ask about or deny."""
    from threatmodel.replay.export import as_csv, as_jsonl
    from threatmodel.replay.run import replay
    from threatmodel.views.replay import describe

    rules = options.open_workspace(folder, policies, taint_sources, candidate, replaces, add, mode)
    result = replay(options.open_traces(traces, rules), rules, recorded_provenance)
    if output_format in ("text", "json"):
        output.show(output_format, result.summary, lambda: describe(result), result.warnings)
        return
    output.warn(result.warnings)
    sys.stdout.buffer.writelines((as_csv if output_format == "csv" else as_jsonl)(result))
    sys.stdout.flush()
