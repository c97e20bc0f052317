"""The report's section on flows: what outside text really steered in the scope's recorded work."""

from collections.abc import Mapping
from dataclasses import replace

from threatmodel.render.blocks import Block, Heading, Text
from threatmodel.verdict.case import Case


def flows_section(case: Case) -> tuple[Mapping[tuple[str, str], int], list[Block]]:
    """How often each source and sink were walked, for the picture, and the section itself."""
    if not (case.traffic and case.traffic.own.any()):
        return {}, []
    # These load polars, which a report without traces should not wait for.
    import polars as pl

    from threatmodel.flows.beside import MOST_CALLS, flows_if_few
    from threatmodel.flows.view import section

    traces, heading = case.traffic.traces, Heading("Flows from outside text")
    # Other scopes' calls stay as history, since a value may come from one of them.
    calls = traces.calls.with_columns(copied=pl.col("copied") | ~pl.Series(case.traffic.own))
    flows = flows_if_few(replace(traces, calls=calls), case.workspace)
    if flows is None:
        text = f"Not looked for in more than {MOST_CALLS:,} calls. Run 'threatmodel flows'."
        return {}, [heading, Text(text, "warn")]
    return flows.walked, [heading, *section(flows)]
