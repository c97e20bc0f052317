"""The commands under "The three answers": inventory, replay and paths."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from threatmodel.cli import options
from threatmodel.cli.output import say, show
from threatmodel.core.errors import InputError
from threatmodel.core.memory import collector_paused
from threatmodel.paths.assumptions import ASSUMPTIONS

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
        help="Read and decide on this Dask cluster, which is sent calls' arguments unmasked.",
    ),
]


def inventory(
    rules: options.Inventory,
    brief: options.Brief = False,
    output_format: options.Format = "text",
) -> None:
    """List what agents read, which tools mark a session, what they can change, and the gaps."""
    show(rules.open().inventory(), output_format, brief=brief)


def replay(
    calls: options.Calls,
    rules: options.Rules,
    recorded_provenance: RecordedProvenance = False,
    scheduler: Scheduler = None,
    brief: options.Brief = False,
    output_format: RowFormat = "text",
) -> None:
    """Show which recorded calls the rules would ask about or deny."""
    result = rules.open().replay(
        calls.traces,
        **calls.selection,
        recorded_provenance=recorded_provenance,
        scheduler=scheduler,
    )
    show(result, output_format, brief=brief)


@collector_paused()
def paths(
    rules: options.Rules,
    scope: Annotated[
        str | None,
        Option(metavar="NAME", help="Enforce only this department or agent, besides today's."),
    ] = None,
    assume: Annotated[
        list[str] | None,
        Option(metavar="FAILURE", help=f"One of {', '.join(ASSUMPTIONS)}. Repeatable."),
    ] = None,
    everything: Annotated[bool, Option("--all", help="Tell every path step by step.")] = False,
    ladder: Annotated[
        bool,
        Option("--ladder", help="List the sinks guarded less than their tier, in any session."),
    ] = False,
    output: Annotated[Path | None, options.output("Save the picture, as .html or .svg.")] = None,
    focus: Annotated[
        str | None, Option(metavar="NAME", help="The department or sink that the picture shows.")
    ] = None,
    force: options.Force = False,
    brief: options.Brief = False,
    output_format: options.Format = "text",
) -> None:
    """Show the worst that a stranger's text can cause, and what stands in the way."""
    if focus and not output:
        raise InputError("--focus chooses what the picture shows, so it needs -o FILE.")
    workspace = rules.open()
    sinks = workspace.ladder(scope, assume or ()) if ladder else None
    found = sinks.paths if sinks else workspace.paths(scope, assume or ())
    if output:
        found.save(output, focus, overwrite=force)
    if sinks:
        show(sinks, output_format)
    else:
        show(found, output_format, brief=brief, everything=everything)
    if output:
        say(f"The picture is in {output}")
