"""The report's section on flows: what outside text really steered in the scope's recorded work."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from threatmodel.render.blocks import Block, Heading, Text
from threatmodel.verdict.case import Case
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.second_process import is_worth_it, meanwhile, to_send

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces

MOST_CALLS = 1_500_000
"""Larger traces are kept on disk to bound a command's memory, which flows would not do."""
_HEADING = Heading("Flows from outside text")


class FlowsSection(NamedTuple):
    walked: Mapping[tuple[str, str], int]
    """How often each source and sink were walked, for the picture."""
    blocks: list[Block]


def flows_section(case: Case, other_work: Callable[[], object] | None = None) -> FlowsSection:
    """In a large company, the flows are found while `other_work` is done."""
    work = other_work or tuple
    if not (case.traces and case.own_calls.any()):
        work()
        return FlowsSection({}, [])
    if why := _not_looked_for(case.traces):
        work()
        return FlowsSection({}, [_HEADING, Text(why, "warn")])
    # This loads polars, which a report without traces should not wait for.
    import polars as pl

    # Other scopes' calls stay as history, since a value may come from one of them.
    calls = case.traces.calls.with_columns(copied=pl.col("copied") | ~pl.Series(case.own_calls))
    own = replace(case.traces, calls=calls)
    apart = other_work is not None and is_worth_it(case.workspace, own)

    def tasks() -> Iterator[tuple["Traces", Workspace]]:
        yield own, to_send(case.workspace) if apart else case.workspace
        work()

    return meanwhile(_section, tasks(), apart)[0]


def _not_looked_for(traces: "Traces") -> str | None:
    if not any(file.may_have_text for file in traces.files):
        return "We cannot tell what outside text steered: the traces hold no prompts or results."
    if len(traces) > MOST_CALLS:
        return f"Not looked for in more than {MOST_CALLS:,} calls. Run 'threatmodel flows'."
    return None


def _section(given: tuple["Traces", Workspace]) -> FlowsSection:
    from threatmodel.flows.result import find_flows
    from threatmodel.flows.view import section

    flows = find_flows(*given)
    return FlowsSection(dict(flows.walked), [_HEADING, *section(flows)])
