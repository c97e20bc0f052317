"""Where text can go, whatever the rules say. The rules only decide which of these hops are open.

A node is a place that holds the text: a source, a sink that feeds others, or a session with its
provenance. A session has two nodes for each provenance, because only a child that came by the text
itself can bring it to a parent that lacked it. One that was handed the text answers a parent that
has it already, taint and all.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple

from threatmodel.core.terms import PROVENANCES, Provenance
from threatmodel.paths.named_commands import with_commands
from threatmodel.paths.sessions import Session, marks
from threatmodel.paths.steps import Step, StepKind
from threatmodel.policy.commands.table import Added
from threatmodel.workspace.departments.model import Inventory, Tool, Write


class Node(NamedTuple):
    kind: Literal["source", "sink", "received", "acting"]
    name: str
    session: Session | None = None
    provenance: Provenance | None = None


# Uses and hops are never changed, but a frozen class takes three times as long to build.
@dataclass(slots=True, eq=False)
class Use:
    """A session's call of a tool, for one purpose."""

    session: Session
    tool: Tool
    provenance: Provenance
    target: str | None = None
    """The source that it reads or the sink that it writes."""
    write: Write | None = None
    in_place_of: Tool | None = None


@dataclass(slots=True, eq=False)
class Hop:
    start: int
    end: int | None
    """None for a sink that passes nothing on."""
    step: Step | None
    """The step to show, with no ruling yet. None for a link inside one session."""
    use: Use | None = None
    needs: tuple["Hop", ...] = ()
    """If this hop enters a sub-agent: the calls that can start it. One must get through."""


class Graph:
    def __init__(self, inventory: Inventory, sessions: Sequence[Session], added: Added) -> None:
        self.inventory = inventory
        self._added = added
        self.sessions = sessions
        self.nodes: list[Node] = []
        self._numbers: dict[Node, int] = {}
        self.sources = {name: self._node(Node("source", name)) for name in inventory.sources}
        """The node of each source. Its number is also the source's bit in a set of sources."""
        self.outside = sum(
            1 << n for name, n in self.sources.items() if inventory.sources[name].outside
        )
        self._starts = {session: self._starts_of(session) for session in sessions}
        self.hops = list(self._feeds())
        # Of two equally short ways the earlier wins, so the plainest kinds of hop come first.
        for provenance in PROVENANCES:
            for session in sessions:
                if provenance in _provenances(session):
                    self.hops += self._hops_of(session, provenance)
        uses = (hop.use for hop in chain(self.hops, *self._starts.values()) if hop.use)
        self.uses = sorted(uses, key=lambda use: use.session.host.department)
        """Sorted by department, so that alike questions reach the prover's caches together."""
        self.harms = self._harms()
        """For each sink, the numbers of the hops that harm it and the feeds that lead on to it."""

    def acting_nodes(self, session: Session) -> list[int]:
        return [self._acting(session, provenance) for provenance in _provenances(session)]

    def _acting(self, session: Session, provenance: Provenance) -> int:
        return self._node(Node("acting", session.agent.name, session, provenance))

    def _received(self, session: Session, provenance: Provenance) -> int:
        return self._node(Node("received", session.agent.name, session, provenance))

    def _sink(self, name: str) -> int | None:
        sink = self.inventory.sinks[name]
        return self._node(Node("sink", name)) if sink.feeds_sources or sink.feeds_sinks else None

    def _node(self, node: Node) -> int:
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
        return self._numbers[node]

    def _feeds(self) -> Iterator[Hop]:
        for name, sink in self.inventory.sinks.items():
            if (start := self._sink(name)) is not None:
                for fed in sink.feeds_sources:
                    yield Hop(start, self.sources[fed], Step("feed", sink=name, feeds=fed))
                for fed in sink.feeds_sinks:
                    yield Hop(start, self._sink(fed), Step("feed", sink=name, feeds=fed))

    def _hops_of(self, session: Session, provenance: Provenance) -> Iterator[Hop]:
        """What enters and leaves a session while it has this provenance."""
        here = self._acting(session, provenance)
        yield from self._entries(session, provenance)
        yield Hop(self._received(session, provenance), here, None)
        for sink in session.agent.answer_reaches:
            yield Hop(here, self._sink(sink), _step("answer", session, sink=sink))
        for tool, like in session.abilities:
            for write in (like or tool).writes:
                named = with_commands(tool, write, self._added)
                use = Use(session, tool, provenance, write.sink, named, like)
                yield Hop(here, self._sink(write.sink), _call("write", use, sink=write.sink), use)
        for caller, tool in session.callers:
            yield from self._delegations(caller, tool, session, provenance)
        if provenance == "trusted" and "untrusted" in _provenances(session):
            yield Hop(here, self._acting(session, "untrusted"), _step("taint", session))

    def _entries(self, session: Session, provenance: Provenance) -> Iterator[Hop]:
        needs = self._starts[session]
        for tool, like in session.abilities:
            after = self._received(session, _after(session, tool, provenance))
            for source in (like or tool).reads:
                use = Use(session, tool, provenance, source, in_place_of=like)
                yield Hop(
                    self.sources[source], after, _call("read", use, source=source), use, needs
                )
        if provenance == "trusted":
            for source in self._prompt_reads(session):
                step = _step("prompt", session, source=source)
                yield Hop(
                    self.sources[source], self._received(session, provenance), step, None, needs
                )

    def _prompt_reads(self, session: Session) -> Iterable[str]:
        """In some harnesses, a file that the user mentions arrives without a call of `read`."""
        mentions = session.scope.control.misses.mentioned_files and not session.borrowed
        readers = (tool for tool in session.tools if mentions and tool.engine_name == "read")
        files = (name for t in readers for name in t.reads if self.inventory.sources[name].outside)
        return dict.fromkeys((*session.agent.prompt_reads, *files))

    def _delegations(
        self, caller: Session, tool: Tool, child: Session, provenance: Provenance
    ) -> Iterator[Hop]:
        for before in _provenances(caller):
            use = Use(caller, tool, before)
            if provenance == "trusted":
                step = _call("delegate", use, child=child.agent.name)
                yield Hop(self._acting(caller, before), self._acting(child, provenance), step, use)
            step = _call("report", use, child=child.agent.name)
            after = self._received(caller, _after(caller, tool, before))
            yield Hop(self._received(child, provenance), after, step, use, self._starts[caller])

    def _starts_of(self, session: Session) -> tuple[Hop, ...]:
        """The calls that can start a session which does not run by itself."""
        uses = (
            Use(caller, tool, before)
            for caller, tool in (session.callers if session.borrowed else ())
            for before in _provenances(caller)
        )
        name = session.agent.name
        return tuple(
            Hop(self._acting(u.session, u.provenance), None, _call("delegate", u, child=name), u)
            for u in uses
        )

    def _harms(self) -> dict[str, list[tuple[int, tuple[Step, ...]]]]:
        follows = {name: self._follows(name) for name in self.inventory.sinks}
        harms = defaultdict(list)
        for number, hop in enumerate(self.hops):
            if hop.step and hop.step.sink and hop.step.kind != "feed":
                for sink, feeds in follows[hop.step.sink]:
                    harms[sink].append((number, feeds))
        return dict(harms)

    def _follows(self, first: str) -> list[tuple[str, tuple[Step, ...]]]:
        """A sink and the sinks that follow from it with no agent, each by its shortest chain."""
        chains: list[tuple[str, tuple[Step, ...]]] = [(first, ())]
        seen = {first}
        for name, feeds in chains:
            for fed in self.inventory.sinks[name].feeds_sinks:
                if fed not in seen:
                    seen.add(fed)
                    chains.append((fed, (*feeds, Step("feed", sink=name, feeds=fed))))
        return chains


def _provenances(session: Session) -> tuple[Provenance, ...]:
    return ("trusted",) if session.scope.origin == "backend" else PROVENANCES


def _after(session: Session, tool: Tool, before: Provenance) -> Provenance:
    return "untrusted" if marks(session.scope, tool) else before


def _under(session: Session) -> str | None:
    return None if session.host is session.agent else session.host.name


def _step(
    kind: StepKind, session: Session, source: str | None = None, sink: str | None = None
) -> Step:
    under = _under(session)
    return Step(kind, session.agent.name, source=source, sink=sink, under=under)


def _call(
    kind: StepKind,
    use: Use,
    source: str | None = None,
    sink: str | None = None,
    child: str | None = None,
) -> Step:
    session = use.session
    return Step(
        kind,
        session.agent.name,
        use.tool.name,
        use.tool.engine_name,
        use.provenance,
        source,
        sink,
        child,
        in_place_of=use.in_place_of.name if use.in_place_of else None,
        under=_under(session),
    )
