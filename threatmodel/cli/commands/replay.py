import sys
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from threatmodel.cli import options, output

if TYPE_CHECKING:
    from threatmodel.render.blocks import Block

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
    calls: options.Calls,
    rules: options.Rules,
    recorded_provenance: RecordedProvenance = False,
    scheduler: Scheduler = None,
    brief: options.Brief = False,
    output_format: RowFormat = "text",
) -> None:
    """Show which recorded calls the rules would ask about or deny."""
    from threatmodel.replays.result import replay
    from threatmodel.replays.row_formats import as_csv, as_jsonl

    workspace = rules.open()
    traces = calls.open(workspace)
    result = replay(traces, workspace, recorded_provenance, scheduler)

    def view() -> "list[Block]":
        from threatmodel.replays.view import describe

        return describe(result)

    if output_format in ("text", "json"):
        only = "By rule" if brief else None
        output.show(output_format, result.summary, view, result.warnings, only)
    else:
        output.warn(result.warnings)
        sys.stdout.buffer.writelines((as_csv if output_format == "csv" else as_jsonl)(result))
        sys.stdout.flush()
