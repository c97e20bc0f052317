"""The middle of the report: the paths, the load and the inventories of the scope in question."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from threatmodel.core.words import counted, listed, share
from threatmodel.inventory.reach import readings, writings
from threatmodel.paths.model import Controlled, Harnessed
from threatmodel.paths.picture.svg import still_picture
from threatmodel.paths.view import GATE_TONES, controls_tables
from threatmodel.render.blocks import TONES, Block, Cell, Heading, Table, Text
from threatmodel.render.charts import columns_chart
from threatmodel.replays.prompts import Prompts
from threatmodel.verdict.case import Case
from threatmodel.verdict.check import Check
from threatmodel.verdict.flows_section import flows_section
from threatmodel.workspace.departments.unbound import spoken

if TYPE_CHECKING:
    from threatmodel.verdict.traffic import Traffic

_Group = TypeVar("_Group", Controlled, Harnessed)
_MOST_ROWS = 300
_MOST_WEEKS = 52


def evidence(check: Check) -> Iterator[Block]:
    case = check.case
    walked, flows = check.flows or flows_section(case)
    if case.paths:
        yield Heading("The paths")
        yield still_picture(replace(case.paths, find_walked=lambda: walked))
        yield from (_outcomes(case), Text(case.paths.use.explanation, "muted"))
    yield from flows
    if case.traffic and check.load.sessions:
        yield from (Heading("The load"), *_load(check, case.traffic))
        from threatmodel.replays.overview.permissions import recorded_permissions

        yield from recorded_permissions(case.traffic.traces, case.traffic.own).blocks()
    if case.paths is not None:
        yield Heading("The inventories")
        yield from _inventories(case)
        controls, harnesses = _own(case, case.paths.controls), _own(case, case.paths.harnesses)
        yield from controls_tables(replace(case.paths, controls=controls, harnesses=harnesses))


def _own(case: Case, groups: Iterable[_Group]) -> tuple[_Group, ...]:
    """The groups, cut down to the agents that the check is about."""
    involved = set(case.involved)
    return tuple(
        replace(each, agents=agents)
        for each in groups
        if (agents := tuple(name for name in each.agents if name in involved))
    )


def _outcomes(case: Case) -> Table:
    names = np.array([source.name for source in case.columns.sources], object)[case.columns.source]
    rows = [
        (
            path.outcome,
            Text(path.severity, TONES[path.severity]),
            listed(names[alike], 3),
            path.tier,
            Text(path.gate, "plain" if path.meets_tier else GATE_TONES[path.gate]),
            path.gate_now + " (by a sandbox)" * bool(case.sandboxed[alike[0]]),
        )
        for alike in case.alike
        for path in [case.pairs[alike[0]]]
    ]
    gates = ("Enforced", "Without the switch") if case.has_engine else ("Gate", "Today")
    columns = ("Outcome", "Severity", "From", "Tier", *gates)
    return Table(columns, rows, "Every outcome that outside text can reach", _MOST_ROWS)


def _load(check: Check, traffic: "Traffic") -> Iterator[Block]:
    calls, asks = int(traffic.switched.sum()), int(traffic.asked.sum())
    yield Text(
        f"These rules decided {counted(calls, 'recorded call')} again, and "
        f"{share(asks, calls)} would be asks. The counts of asks include attacked sessions."
    )
    if weeks := traffic.by_week().tail(_MOST_WEEKS).rows():
        labels, asked, denied = zip(*weeks, strict=True)
        series = {"Asks": asked, "Denies": denied}
        yield columns_chart("Asks and denies per week", list(map(str, labels)), series)
    days = check.load.days
    approvers = [
        (name or Text("nobody is named", "warn"), count, count * 7 / days if days >= 7 else None)
        for name, count in traffic.asks_by_approver().most_common()
    ]
    if approvers:
        yield Table(("Approver", "Asks", "A week"), approvers, "By approver", _MOST_ROWS)
    loads = {spoken(name): traffic.load([name]) for name in check.case.switched[:_MOST_ROWS]}
    if per_call := [_prompts(name, load.prompts) for name, load in loads.items() if load.prompts]:
        columns = ("Agent", "Calls", "Per 100 calls", "Per 100 shell calls", "A session", "Median")
        yield Table(columns, per_call, "Prompts (asks and refusals) by agent", _MOST_ROWS)
    if agents := [(name, load.briefly()) for name, load in loads.items() if not load.prompts]:
        title = "Honest sessions interrupted (95% interval)"
        yield Table(("Agent", title), agents, "By agent", _MOST_ROWS)


def _prompts(agent: str, load: Prompts) -> tuple[Cell, ...]:
    rates = (load.per_100_calls, load.per_100_shell_calls, load.per_session)
    return (agent, load.calls, *rates, load.median_per_session)


def _inventories(case: Case) -> Iterator[Table]:
    inventory = case.workspace.inventory
    own = {layer.department for layer in case.within}
    on_paths = {end.name for end in case.ends}
    readers: dict[str, dict[str, bool]] = defaultdict(dict)
    writers: dict[str, dict[str, None]] = defaultdict(dict)
    for read in readings(case.workspace):
        way = spoken(inventory.tools[read.tool].short_name) if read.tool else "the prompt"
        readers[read.source][way] = readers[read.source].get(way, True) and read.marked
    for write in writings(case.workspace):
        writers[write.sink][
            spoken(inventory.tools[write.tool].short_name) if write.tool else "an answer"
        ] = None
    sources = [
        (
            name,
            source.written_by + ", sensitive" * source.sensitive,
            listed(way for way, marks in readers[name].items() if marks) or None,
            Text(unmarked, "bad" if source.outside else "plain") if unmarked else None,
        )
        for name, source in inventory.sources.items()
        if source.department in own or name in on_paths
        for unmarked in [listed(way for way, marks in readers[name].items() if not marks)]
    ]
    sinks = [
        (name, Text(sink.severity, TONES[sink.severity]), sink.tier, sink.approver, tools or None)
        for name, sink in inventory.sinks.items()
        if sink.department in own or name in on_paths
        for tools in [listed(writers[name])]
    ]
    agents = [
        (
            spoken(agent.name),
            agent.department,
            case.workspace.scope(agent.name).mode,
            agent.attended,
            listed((t.short_name for t in inventory.tools_of(agent) if not t.unbound), 30) or None,
        )
        for agent in map(inventory.agents.__getitem__, case.involved)
    ]
    columns: tuple[str, ...] = ("Source", "Written by", "Read with a mark", "Read without one")
    if case.has_engine:
        yield Table(columns, sources, "What the agents read", _MOST_ROWS)
    else:  # Nothing marks a session.
        plain = [(name, writer, listed(readers[name]) or None) for name, writer, *_ in sources]
        yield Table((*columns[:2], "Read with"), plain, "What the agents read", _MOST_ROWS)
    columns = ("Sink", "Severity", "Tier", "Approver", "Changed with")
    yield Table(columns, sinks, "What they can change", _MOST_ROWS)
    yield Table(("Agent", "Department", "Mode", "Attended", "Tools"), agents, "Agents", _MOST_ROWS)
