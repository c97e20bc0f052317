"""Paths put together step by step, so that a test of the picture chooses exactly what is drawn."""

from itertools import pairwise

import numpy as np

from threatmodel.core.errors import Location
from threatmodel.paths.model import Path, Paths
from threatmodel.paths.steps import Ruling, Step
from threatmodel.workspace.departments.model import Sink, Source


def _owned(name):
    return {"name": name, "department": name.partition(".")[0], "location": Location("test.yaml")}


def call(kind, agent, tool, gate="open", witness=None, **ends):
    rule = None if gate == "open" else f"{gate}-{tool}"
    ruling = Ruling(gate, rule, (witness or {}) if gate == "open" else None)
    return Step(kind, agent, f"shop.{tool}", tool, "trusted", ruling=ruling, **ends)


def path(
    source="shop.mail",
    sink="shop.payments",
    agents=("clerk",),
    gate="open",
    severity="high",
    outcome="Money goes to a stranger",
    reader="read_mail",
    writer="pay",
    witness=None,
    feeds=(),
):
    """Each of `agents` delegates to the next. `feeds` are the sinks on the way to `sink`."""
    sinks = [*feeds, sink]
    steps = [
        call("read", agents[0], reader, source=source)
        if reader
        else Step("prompt", agents[0], source=source),
        *(call("delegate", a, "hand_over", child=b) for a, b in pairwise(agents)),
        call("write", agents[-1], writer, gate, witness, sink=sinks[0])
        if writer
        else Step("answer", agents[-1], sink=sinks[0]),
        *(Step("feed", sink=a, feeds=b) for a, b in pairwise(sinks)),
    ]
    start = Source(**_owned(source), written_by="stranger")
    end = Sink(**_owned(sink), outcome=outcome, severity=severity, tier="confirm")
    return Path(start, end, gate, "open", tuple(steps))


def paths(*pairs):
    def crossing(name, columns):
        starts, ends = ([e.department == name for e in s] for s in (columns.sources, columns.sinks))
        return np.array(starts, bool)[columns.source] | np.array(ends, bool)[columns.sink]

    return Paths(tuple(sorted(pairs, key=Path.rank)), crossing)
