"""A path as the boxes that it runs through, and what to say about it on a click."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from threatmodel.core.json_text import masked_json
from threatmodel.core.words import counted, listed
from threatmodel.paths.gate_order import NEEDS, STRENGTH, Gate, is_open
from threatmodel.paths.model import Path
from threatmodel.paths.picture.lettering import plain
from threatmodel.paths.picture.style import GATE_STYLES
from threatmodel.paths.steps import Step, for_ruling

BoxKind = Literal["source", "tool", "prompt", "agent", "hop", "gate", "sink", "outcome"]

COLUMNS = ("Source", "Tool that reads", "Agent", "Gate and tool", "Sink", "Outcome")
_COLUMN_OF: dict[BoxKind, int] = {
    "source": 0,
    "tool": 1,
    "prompt": 1,
    "agent": 2,
    "hop": 2,
    "gate": 3,
    "sink": 4,
    "outcome": 5,
}
# Longer chains are drawn as their two ends, with a count between them.
_LONGEST_CHAIN = 5
_LONGEST_FACT = 900


class Node(NamedTuple):
    """A box. Equal nodes are drawn once. Its text is masked; `name` is what a click reports."""

    kind: BoxKind
    name: str
    title: str
    caption: str
    hint: str
    grade: str = ""
    """A gate's strength, or an outcome's severity."""

    @property
    def column(self) -> int:
        return _COLUMN_OF[self.kind]


@dataclass(frozen=True)
class Route:
    nodes: tuple[Node, ...]
    path: Path

    @property
    def gate(self) -> Gate:
        return self.path.gate

    @property
    def sentence(self) -> str:
        return plain(self.path.sentence, _LONGEST_FACT)

    @property
    def facts(self) -> tuple[tuple[str, str], ...]:
        return tuple((name, plain(text, _LONGEST_FACT)) for name, text in _facts(self.path))


def route_of(path: Path) -> Route:
    harm = max(at for at, step in enumerate(path.steps) if step.kind in ("write", "answer"))
    sinks = [path.steps[harm].sink, *(step.feeds for step in path.steps[harm + 1 :])]
    sink_nodes = [_owned("sink", name or "") for name in sinks]
    if len(sink_nodes) > _LONGEST_CHAIN:
        del sink_nodes[1:-1]
    nodes = (
        _owned("source", path.source, f", written by a {path.start.written_by}"),
        _reader(path.steps[0]),
        *_agents(path.steps[:harm]),
        _gate(path, path.steps[harm]),
        *sink_nodes,
        _outcome(path),
    )
    return Route(nodes, path)


def _node(kind: BoxKind, name: str, title: str, caption: str, hint: str, grade: str = "") -> Node:
    return Node(kind, plain(name), plain(title), plain(caption), plain(hint), grade)


def _owned(kind: BoxKind, name: str, remark: str = "") -> Node:
    department, _, short_name = name.partition(".")
    return _node(kind, name, short_name, department, name + remark)


def _reader(step: Step) -> Node:
    if step.tool is None:
        hint = "The text arrives in the prompt, where nothing can mark it."
        return _node("prompt", step.agent or "", "the prompt", "no tool", hint)
    return _node("tool", step.tool, step.engine_tool or step.tool, "", step.tool)


def _agents(steps: Sequence[Step]) -> list[Node]:
    """The agents that the text passes through, and how each hands it to the next."""
    holder = steps[0].agent or ""
    chain = [_node("agent", holder, holder, "", holder)]
    for step in steps[1:]:
        if step.kind in ("read", "prompt", "delegate", "report"):
            taker = (step.child if step.kind == "delegate" else step.agent) or ""
            way = step.source.partition(".")[2] if step.source else step.engine_tool
            title = "answers back" if step.kind == "report" else f"via {way}"
            hint = f"From {holder} to {taker}, by {step.source or step.tool}"
            chain += [_node("hop", taker, title, "", hint), _node("agent", taker, taker, "", taker)]
            holder = taker
    if len(chain) > _LONGEST_CHAIN:
        between = [node.title for node in chain[2:-1:2]]
        title = f"via {counted(len(between), 'more agent')}"
        hint = f"From {chain[0].title} to {holder}, through {listed(between)}"
        chain[1:-1] = [_node("hop", holder, title, "", hint)]
    return chain


def _gate(path: Path, harm: Step) -> Node:
    title = harm.engine_tool or "its answer"
    deciding = path.deciding_step
    if path.gate in ("deny", "unknown") and deciding and deciding is not harm:
        title = f"earlier, at {deciding.engine_tool}"
    style = GATE_STYLES[path.gate]
    caption = f"{style.mark} {path.gate.upper()}"
    if not is_open(path.gate) and STRENGTH[path.gate_now] < STRENGTH[path.gate]:
        caption += f" · {path.gate_now} today"
    hint = f"{harm.engine_tool or 'An answer'} into {harm.sink}: {style.meaning}"
    return _node("gate", harm.sink or "", title, caption, hint, path.gate)


def _outcome(path: Path) -> Node:
    need = "" if path.tier == "automatic" else f" · needs {NEEDS[path.tier]}"
    caption = path.severity.upper() + need
    return _node("outcome", path.sink, path.outcome, caption, path.outcome, path.severity)


def _facts(path: Path) -> Iterator[tuple[str, str]]:
    step = path.deciding_step
    if step and step.ruling:
        yield "Rule", f"{step.engine_tool}, {step.provenance}: {for_ruling(step.ruling)}"
        if step.witness is not None:
            arguments = masked_json(step.witness, ensure_ascii=False)
            yield "Witness", f"{step.engine_tool} {arguments if step.witness else '(any call)'}"
    else:
        yield "Rule", "none applies, since no tool is called"
    if path.gate_now != path.gate:
        yield "In today's modes", path.gate_now
    if path.named_destinations:
        yield "Trusts", listed(path.named_destinations)
    if path.would_not_survive:
        yield "Would not survive", listed(path.would_not_survive)
    if path.can_leave:
        yield "Can leave with it", listed(path.can_leave)
    if len(path.steps) > 2:
        yield "Steps", " ".join(each.sentence for each in path.steps)
