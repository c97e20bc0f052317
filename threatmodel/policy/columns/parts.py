"""Decides a table of calls part by part, for a language that splits calls."""

import json

import numpy as np
import polars as pl

from threatmodel.policy.call import Call
from threatmodel.policy.columns.answers import CallColumns, TableFacts
from threatmodel.policy.columns.arrays import Mask, marked, to_bits, to_mask
from threatmodel.policy.evaluate import Decision, Outcome, RuleSet, Splitter, decide, strictest


def decide_table(ruleset: RuleSet, facts: TableFacts, among: int) -> Outcome:
    """What `decide_call` gives for each of the calls `among`. Equal calls are split only once."""
    if type(ruleset.language).split is Splitter.split or not among:
        return decide(ruleset, facts, among)
    size = facts.columns.size
    calls = facts.columns.as_frame().with_columns(backend=to_mask(facts.backend, size))
    distinct = (
        calls.with_row_index()
        .filter(to_mask(among, size))
        .group_by(calls.columns, maintain_order=True)
        .agg("index")
    )
    parts: list[Call | Decision] = []
    starts = []
    for tool, args, backend, _ in distinct.iter_rows():
        starts.append(len(parts))
        call = Call(
            tool,
            json.loads(args or "{}"),
            facts.provenance,
            "backend" if backend else "workstation",
        )
        parts += ruleset.language.split(call)
    outcome = _decide_parts(ruleset, parts, facts)
    decided = {at: part for at, part in enumerate(parts) if isinstance(part, Decision)}
    for decision, bits in outcome.decisions:
        decided |= dict.fromkeys(np.flatnonzero(to_mask(bits, len(parts))).tolist(), decision)
    spans = map(range, starts, [*starts[1:], len(parts)])
    winners = [strictest(decided[at] for at in span) for span in spans]

    def rows(chosen: list[bool] | Mask) -> int:
        """The rows of the table that hold the chosen distinct calls."""
        return to_bits(marked(distinct.filter(chosen)["index"].explode().to_numpy(), size))

    return Outcome(
        tuple((each, rows([w == each for w in winners])) for each in dict.fromkeys(winners)),
        tuple(
            (rule, rows(np.logical_or.reduceat(to_mask(bits, len(parts)), starts)))
            for rule, bits in outcome.matches
        ),
    )


def _decide_parts(ruleset: RuleSet, parts: list[Call | Decision], whole: TableFacts) -> Outcome:
    """One bit a part. A part that is a decision already gets an empty row, which is not tried."""
    calls = [part if isinstance(part, Call) else Call("") for part in parts]
    columns = CallColumns(
        pl.Series([call.tool for call in calls]),
        pl.Series([json.dumps(dict(call.args)) for call in calls]),
    )
    backend = to_bits(np.array([call.origin == "backend" for call in calls]))
    undecided = to_bits(np.array([isinstance(part, Call) for part in parts]))
    return decide(ruleset, TableFacts(columns, whole.provenance, backend), undecided)
