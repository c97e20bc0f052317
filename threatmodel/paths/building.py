"""Builds a workspace's graph. A changed workspace keeps the hops of every untouched session."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple
from weakref import WeakKeyDictionary

from threatmodel.core.terms import PROVENANCES, Provenance
from threatmodel.paths.alike_uses import AlikeUses
from threatmodel.paths.graph import Ends, Graph, Hop, Move, Node, Use
from threatmodel.paths.named_commands import with_commands
from threatmodel.paths.sessions import Callers, Session, Sessions, marks
from threatmodel.paths.steps import Step, StepKind
from threatmodel.policy.commands.table import Added
from threatmodel.workspace.departments.model import Tool, Write
from threatmodel.workspace.model import Family, Workspace
from threatmodel.workspace.scopes import Scope


class _Moves:
    """What one session can do, wherever it stands in a graph."""

    def __init__(self, session: Session, alike: AlikeUses) -> None:
        self.session, self._alike = session, alike
        backend = session.scope.origin == "backend"
        self.provenances: Sequence[Provenance] = ("trusted",) if backend else PROVENANCES
        self.nodes = [
            Node(kind, session.agent.name, session, provenance)
            for provenance in self.provenances
            for kind in ("received", "acting")
        ]
        self.uses: list[Use] = []
        self.reads: dict[Provenance, list[Move]] = {each: [] for each in self.provenances}
        self.writes: dict[Provenance, list[Move]] = {each: [] for each in self.provenances}
        self.delegations: dict[tuple[int, str], list[tuple[Move, Move]]] = {}
        """By the tool's identity and the child: each provenance's start and report."""
        for provenance in self.provenances:
            self._add_calls(provenance, alike.added)
        self._marked: dict[frozenset[str], frozenset[str]] = {}

    def marked(self, scope: Scope) -> frozenset[str]:
        """Those of its tools that mark the session."""
        if scope.taint_sources not in self._marked:
            names = (tool.engine_name for tool in self.session.tools if marks(scope, tool))
            self._marked[scope.taint_sources] = frozenset(names)
        return self._marked[scope.taint_sources]

    def _add_calls(self, provenance: Provenance, added: Added) -> None:
        for tool, like in self.session.abilities:
            for source in (like or tool).reads:
                use = self._use(tool, provenance, source, None, like)
                self.reads[provenance].append(_call("read", use, source=source))
            for write in (like or tool).writes:
                named = with_commands(tool, write, added)
                use = self._use(tool, provenance, write.sink, named, like)
                self.writes[provenance].append(_call("write", use, sink=write.sink))
        for tool, child, _ in self.session.children:
            use = self._use(tool, provenance, None, None, None)
            both = _call("delegate", use, child=child), _call("report", use, child=child)
            self.delegations.setdefault((id(tool), child), []).append(both)

    def _use(
        self,
        tool: Tool,
        provenance: Provenance,
        target: str | None,
        write: Write | None,
        like: Tool | None,
    ) -> Use:
        use = self._alike.use(self.session, tool, provenance, target, write, like)
        self.uses.append(use)
        return use


class _Place(NamedTuple):
    """A session in one graph."""

    moves: _Moves
    first: int
    """The number of its first node."""
    marked: frozenset[str]
    starts: tuple[Move, ...]
    """The calls that can start a session which does not run by itself."""

    def received(self, provenance: Provenance) -> int:
        return self.first + 2 * (provenance == "untrusted")

    def acting(self, provenance: Provenance) -> int:
        return self.received(provenance) + 1

    def after(self, use: Use) -> int:
        """Where the result of a call arrives."""
        return self.received("untrusted" if use.tool.engine_name in self.marked else use.provenance)


class _Plan(NamedTuple):
    """All that a session's hops depend on."""

    place: _Place
    callers: tuple[tuple[_Place, Tool], ...]


class _Builder:
    def __init__(self, workspace: Workspace) -> None:
        self._ends = Ends(workspace.inventory)
        self._sessions = Sessions()
        self._alike = AlikeUses(workspace.inventory, workspace.commands)
        self._moves: dict[Session, _Moves] = {}
        self._plans: dict[Session, _Plan] = {}
        self._hops: dict[Session, dict[Provenance, list[Hop]]] = {}
        self._graph: Graph | None = None

    def graph(self, workspaces: Sequence[Workspace]) -> Graph:
        callers = self._sessions.of(workspaces)
        places = self._places(callers, workspaces[0])
        plans = {
            session: _Plan(place, tuple((places[each], tool) for each, tool in callers[session]))
            for session, place in places.items()
        }
        if self._graph and plans == self._plans:
            return self._graph
        self._hops = {
            session: self._hops[session] if plan == self._plans.get(session) else self._of(plan)
            for session, plan in plans.items()
        }
        # Of two equally short ways the earlier wins, so the plainest kinds of hop come first.
        hops = (own.get(each, ()) for each in PROVENANCES for own in self._hops.values())
        self._plans = plans
        self._graph = Graph(
            self._ends,
            callers,
            [*self._ends.nodes, *chain.from_iterable(e.moves.nodes for e in places.values())],
            [*self._ends.feeds, *chain.from_iterable(hops)],
            {session: place.moves.uses for session, place in places.items()},
        )
        return self._graph

    def _places(self, callers: Callers, workspace: Workspace) -> Mapping[Session, _Place]:
        for session in (each for each in callers if each not in self._moves):
            self._moves[session] = _Moves(session, self._alike)
        moves = {each: self._moves[each] for each in callers}
        places, first = {}, len(self._ends.nodes)
        for session, own in moves.items():
            starts = tuple(
                start
                for caller, tool in (callers[session] if session.borrowed else ())
                for start, _ in moves[caller].delegations[id(tool), session.agent.name]
            )
            marked = own.marked(workspace.shared_scope(session.host.name))
            places[session] = _Place(own, first, marked, starts)
            first += len(own.nodes)
        return places

    def _of(self, plan: _Plan) -> dict[Provenance, list[Hop]]:
        return {each: list(self._hops_of(plan, each)) for each in plan.place.moves.provenances}

    def _hops_of(self, plan: _Plan, provenance: Provenance) -> Iterator[Hop]:
        """What enters and leaves a session while it has this provenance."""
        place, sources, sinks = plan.place, self._ends.sources, self._ends.sinks
        moves, session = place.moves, place.moves.session
        received, here = place.received(provenance), place.acting(provenance)
        for step, use in moves.reads[provenance]:
            yield Hop(sources[use.target or ""], place.after(use), step, use, place.starts)
        for source in self._prompt_reads(session) if provenance == "trusted" else ():
            step = _step("prompt", session, source=source)
            yield Hop(sources[source], received, step, None, place.starts)
        yield Hop(received, here, None)
        for sink in session.agent.answer_reaches:
            yield Hop(here, sinks.get(sink), _step("answer", session, sink=sink))
        for step, use in moves.writes[provenance]:
            yield Hop(here, sinks.get(use.target or ""), step, use)
        for caller, tool in plan.callers:
            for start, (step, use) in caller.moves.delegations[id(tool), session.agent.name]:
                if provenance == "trusted":
                    yield Hop(caller.acting(use.provenance), here, start.step, use)
                yield Hop(received, caller.after(use), step, use, caller.starts)
        if provenance == "trusted" and "untrusted" in moves.provenances:
            yield Hop(here, place.acting("untrusted"), _step("taint", session))

    def _prompt_reads(self, session: Session) -> Iterable[str]:
        """In some harnesses, a file that the user mentions arrives without a call of `read`."""
        sources = self._ends.inventory.sources
        mentions = session.scope.control.misses.mentioned_files and not session.borrowed
        readers = (tool for tool in session.tools if mentions and tool.engine_name == "read")
        files = (name for tool in readers for name in tool.reads if sources[name].outside)
        return dict.fromkeys((*session.agent.prompt_reads, *files))


_BUILDERS: WeakKeyDictionary[Family, _Builder] = WeakKeyDictionary()


def graph_of(workspace: Workspace, *in_other_modes: Workspace) -> Graph:
    if workspace.family not in _BUILDERS:
        _BUILDERS[workspace.family] = _Builder(workspace)
    return _BUILDERS[workspace.family].graph([workspace, *in_other_modes])


def _under(session: Session) -> str | None:
    return None if session.host.name == session.agent.name else session.host.name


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
) -> Move:
    session = use.session
    step = Step(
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
    return Move(step, use)
