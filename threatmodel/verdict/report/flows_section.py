"""The report's section on flows: what outside text really steered in the scope's recorded work."""

from collections.abc import Mapping
from dataclasses import replace

from threatmodel.render.blocks import Block, Heading, Text
from threatmodel.verdict.case import Case

MOST_CALLS = 1_500_000
"""Larger traces are kept on disk to bound a command's memory, which flows would not do."""


def flows_section(case: Case) -> tuple[Mapping[tuple[str, str], int], list[Block]]:
    """How often each source and sink were walked, for the picture, and the section itself."""
    if not (case.traffic and case.traffic.own.any()):
        return {}, []
    # These load polars, which a report without traces should not wait for.
    import polars as pl

    from threatmodel.flows.result import find_flows
    from threatmodel.flows.view import section

    traces, heading = case.traffic.traces, Heading("Flows from outside text")
    # Other scopes' calls stay as history, since a value may come from one of them.
    calls = traces.calls.with_columns(copied=pl.col("copied") | ~pl.Series(case.traffic.own))
    own = replace(traces, calls=calls)
    if len(own) > MOST_CALLS:
        text = f"Not looked for in more than {MOST_CALLS:,} calls. Run 'threatmodel flows'."
        return {}, [heading, Text(text, "warn")]
    flows = find_flows(own, case.workspace)
    return flows.walked, [heading, *section(flows)]
