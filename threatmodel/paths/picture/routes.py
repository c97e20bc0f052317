"""A path as the boxes that it runs through."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from threatmodel.core.words import counted, listed
from threatmodel.paths.gate_order import NEEDS, STRENGTH, Gate, is_open
from threatmodel.paths.model import Path
from threatmodel.paths.picture.changes import Change
from threatmodel.paths.picture.places import Place
from threatmodel.paths.picture.style import GATE_STYLES, gate_label
from threatmodel.paths.steps import Step
from threatmodel.workspace.departments.unbound import is_stand_in, spoken

BoxKind = Literal["source", "tool", "prompt", "agent", "hop", "gate", "feed", "sink", "outcome"]


class Node(NamedTuple):
    """What a box says. Its text is masked when it is lettered."""

    kind: BoxKind
    place: Place
    """What a click on it asks about."""
    title: str
    caption: str
    hint: str
    grade: str = ""
    """A gate's strength, or an outcome's severity."""
    remark: str = ""


@dataclass(frozen=True)
class Route:
    nodes: tuple[Node, ...]
    """From the source to the outcome."""
    path: Path
    gate: Gate
    """How its line is drawn."""
    walked: int = 0


def route_of(path: Path, change: Change | None = None, remark: str = "", walked: int = 0) -> Route:
    """`remark` goes under the outcome. `walked` counts the recorded flows between its ends."""
    steps = list(_carrying(path.steps))
    harm = max(at for at, step in enumerate(steps) if step.kind in ("write", "answer"))
    gate = _gate(path, steps[harm], change)
    if walked:
        remarks = filter(None, (gate.remark, f"walked {counted(walked, 'time')}"))
        gate = gate._replace(remark="\n".join(remarks))
    need = "" if path.tier == "automatic" else f" · needs {NEEDS[path.tier]}"
    sink, severity = _owned("sink", path.sink), path.severity
    nodes = (
        _owned("source", path.source, f", written by a {path.start.written_by}"),
        _reader(steps[0]),
        *_agents(steps[:harm]),
        gate,
        *_feeds([step.sink or "" for step in steps[harm + 1 :]]),
        sink,
        Node("outcome", sink.place, path.outcome, severity.upper() + need, "", severity, remark),
    )
    is_gone = change and change.direction == "gone"
    return Route(nodes, path, "deny" if is_gone else path.gate, walked)


def _carrying(steps: Sequence[Step]) -> Iterator[Step]:
    """Leaves out a call that only starts the agent which the text then reaches another way."""
    for step, following in pairwise(steps):
        if step.kind != "delegate" or following.kind not in ("read", "prompt", "report"):
            yield step
    yield steps[-1]


def _owned(kind: BoxKind, name: str, remark: str = "") -> Node:
    department, _, short_name = name.partition(".")
    return Node(kind, Place("data", name), short_name, department, name + remark)


def _reader(step: Step) -> Node:
    if step.tool is None:
        hint = "The text arrives in the prompt, where nothing can mark it."
        return Node("prompt", Place("data", step.source or ""), "the prompt", "no tool", hint)
    name = spoken(step.engine_tool or step.tool)
    return Node("tool", Place("tool", step.tool), name, "", spoken(step.tool))


def _agent(name: str, own_sub_agent: bool = False) -> Node:
    caption = "a sub-agent of" if own_sub_agent else "agent"
    return Node("agent", Place("agent", name), spoken(name), caption, f"{caption} {spoken(name)}")


def _agents(steps: Sequence[Step]) -> list[Node]:
    """The first and the last agent that hold the text, and how it gets from one to the other."""
    agents, hops = [_agent(steps[0].agent or "")], []
    for step in steps[1:]:
        if step.kind not in ("read", "prompt", "delegate", "report"):
            continue
        own = step.child == step.agent
        if step.kind == "report" and own:
            agents[-1] = _agent(agents[-1].place.name, own_sub_agent=True)
        handed = step.kind == "delegate"
        agents.append(_agent((step.child if handed else step.agent) or "", handed and own))
        hops.append(_hop(step))
    if len(hops) > 1:
        between = [agent.hint for agent in agents[1:-1]]
        hint = f"{hops[0].hint} It goes on through {listed(between)}."
        hops = [hops[0]._replace(hint=hint, remark=_then(between, "agent"))]
    return [agents[0], *hops, agents[-1]] if hops else agents


def _hop(step: Step) -> Node:
    if step.source:
        hint = f"The text is left in {step.source}."
        return _owned("hop", step.source)._replace(caption="via", hint=hint)
    caption = "answers via" if step.kind == "report" else "via"
    hint = f"The text is passed on by {step.tool}."
    return Node("hop", Place("tool", step.tool or ""), step.engine_tool or "", caption, hint)


def _feeds(sinks: list[str]) -> Iterator[Node]:
    """The sink that is written, if the outcome's own sink only follows from it."""
    if sinks:
        more = _then([name.partition(".")[2] for name in sinks[1:]], "sink")
        hint = f"With no agent in between, the harm goes on through {listed(sinks)}."
        yield _owned("feed", sinks[0])._replace(caption="via", hint=hint, remark=more)


def _then(names: list[str], noun: str) -> str:
    """What comes between a box and the next, and has no box of its own."""
    if len(names) > 1:
        return f"then {counted(len(names), noun)}"
    return f"then {names[0]}" if names else ""


def _gate(path: Path, harm: Step, change: Change | None) -> Node:
    title, call = spoken(harm.engine_tool or "its answer"), harm
    deciding = path.deciding_step
    earlier = deciding is not harm and not (deciding and is_stand_in(deciding.tool))
    if path.gate in ("deny", "unknown") and deciding and earlier:
        title, call = f"earlier, at {deciding.engine_tool}", deciding
    place = Place("tool", call.tool) if call.tool else Place("data", harm.sink or "")
    if change and change.direction == "gone":
        hint = "This path no longer exists."
        return Node("gate", place, title, "GONE", hint, "deny", f"was {gate_label(path.gate)}")
    remarks = [_earlier(change)] if change else []
    if not is_open(path.gate) and STRENGTH[path.gate_now] < STRENGTH[path.gate]:
        remarks.append(f"{path.gate_now} today")
    how = spoken(harm.engine_tool or "An answer")
    hint = f"{how} into {harm.sink}: {GATE_STYLES[path.gate].meaning}"
    return Node("gate", place, title, gate_label(path.gate), hint, path.gate, "\n".join(remarks))


def _earlier(change: Change) -> str:
    if change.before is None:
        return "a new path"
    if change.before.gate != change.shown.gate:
        return f"was {gate_label(change.before.gate)}"
    return f"was {change.before.gate_now} today"
