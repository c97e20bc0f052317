import sys
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from threatmodel.cli import options, output

if TYPE_CHECKING:
    from threatmodel.views.blocks import Block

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
Scheduler = Annotated[
    str | None,
    Option(
        "--scheduler",
        metavar="ADDRESS",
        help="Decide the calls on this Dask cluster, which is sent their arguments unmasked.",
    ),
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
    agent: options.Agent = None,
    since: options.Since = None,
    until: options.Until = None,
    recorded_provenance: RecordedProvenance = False,
    scheduler: Scheduler = None,
    output_format: RowFormat = "text",
) -> None:
    """Show which recorded calls the rules would ask about or deny."""
    from threatmodel.replay.export import as_csv, as_jsonl
    from threatmodel.replay.run import replay

    rules = options.open_workspace(folder, policies, taint_sources, candidate, replaces, add, mode)
    calls = options.open_traces(traces, rules, agent, since, until)
    result = replay(calls, rules, recorded_provenance, scheduler)

    def view() -> "list[Block]":
        from threatmodel.views.replay import describe

        return describe(result)

    if output_format in ("text", "json"):
        output.show(output_format, result.summary, view, result.warnings)
    else:
        output.warn(result.warnings)
        sys.stdout.buffer.writelines((as_csv if output_format == "csv" else as_jsonl)(result))
        sys.stdout.flush()
