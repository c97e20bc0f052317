"""The changes that could cut a path: mark a tool, add a rule, or take a tool away."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from threatmodel.advice.candidate import Edits, ScopeEdit, rules_about
from threatmodel.advice.needs import Stop
from threatmodel.core.terms import Provenance
from threatmodel.core.words import listed
from threatmodel.paths.harms import Cover, cover_of
from threatmodel.paths.steps import Step, StepKind
from threatmodel.policy.wishes import Restated, Wish
from threatmodel.workspace.departments.abilities import callable_tools
from threatmodel.workspace.departments.unbound import is_stand_in
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import ScopeKey, chain

ChangeKind = Literal["mark", "ask", "deny", "remove"]

_DISRUPTION: dict[ChangeKind, int] = {"mark": 0, "ask": 2, "deny": 4, "remove": 6}
_BREADTH = {"agent": 0, "department": 1, "organization": 2}


class Change(NamedTuple):
    kind: ChangeKind
    scope: ScopeKey
    tool: str
    """The name that rules see. For a removal, the name in the inventory, with its department."""
    only_tainted: bool = False
    when: Cover = ()
    """The arguments that a rule is limited to, in every spelling."""
    meant: Cover = ()
    """The same arguments as the inventory describes them, which is easier to read."""

    @property
    def cost(self) -> int:
        """Fewer changes always win. Among as many, the gentler and then the narrower do."""
        disruption = _DISRUPTION[self.kind] - self.only_tainted
        return 1_000_000 + 10 * disruption + _BREADTH[self.scope[0]]

    def covers(self, other: "Change") -> bool:
        """Whether both are rules, and this one stops all the other's calls at least as firmly."""
        return (
            (self.kind, other.kind) in (("deny", "deny"), ("deny", "ask"), ("ask", "ask"))
            and (self.scope, self.tool) == (other.scope, other.tool)
            and self.only_tainted <= other.only_tainted
            and self.when in ((), other.when)
        )

    @property
    def sentence(self) -> str:
        kind, name = self.scope
        scope = f"{kind} {name}" if name else "every agent"
        if self.kind == "remove":
            return f"Take {self.tool} away from {scope}."
        if self.kind == "mark":
            return f"Mark {self.tool} as a taint source for {scope}."
        verb = "Ask before" if self.kind == "ask" else "Deny"
        described = self.meant if self.when else ()
        fitting = [f"{argument} fits {listed(globs, last='or')}" for argument, globs in described]
        where = f" where {listed(fitting)}" if fitting else ""
        where += " in any spelling" * (described != self.when)
        sessions = " in untrusted sessions" if self.only_tainted else ""
        return f"{verb} {self.tool}{where}{sessions}, for {scope}."


class Move(NamedTuple):
    """What tells a path's step from others, whatever the rules make of it."""

    kind: StepKind
    agent: str | None
    under: str | None
    tool: str | None
    sink: str | None
    engine_tool: str | None
    provenance: Provenance | None


_as_move = attrgetter(*Move._fields)


class Options:
    """Numbers the changes that it comes upon. Many paths share a step, and so its changes."""

    def __init__(self, workspace: Workspace) -> None:
        self.changes: list[Change] = []
        self._numbers: dict[Change, int] = {}
        self._workspace = workspace
        self._at = cache(self._numbered)

    def for_path(self, steps: tuple[Step, ...], needed: Stop) -> frozenset[int]:
        """Changes that might bring one path up to the gate `needed`. The search tests them."""
        moves = [_as_move(step) for step in steps if step.kind != "feed"]
        harm = Move(*moves[-1])
        found = [self._at(_on_the_way, move, needed, bool(harm.tool)) for move in moves]
        if harm.tool:
            found.append(self._at(_rules, harm, needed))
            # Only the call that brought the text into the last session can mark it.
            if harm.provenance == "trusted":
                found.append(self._at(_marks, moves[-2]))
        return frozenset().union(*found)

    def named(self, numbers: Iterable[int]) -> frozenset[Change]:
        return frozenset(map(self.changes.__getitem__, numbers))

    def _numbered(
        self, find: Callable[..., Iterator[Change]], move: tuple[Any, ...], *more: object
    ) -> list[int]:
        changes = list(filter(_is_real, find(self._workspace, Move(*move), *more)))
        for change in changes:
            if self._numbers.setdefault(change, len(self.changes)) == len(self.changes):
                self.changes.append(change)
        return [self._numbers[change] for change in changes]


def _is_real(change: Change) -> bool:
    """Nobody can change a stand-in."""
    return not (is_stand_in(change.tool) or is_stand_in(change.scope[1]))


def _marks(workspace: Workspace, step: Move) -> Iterator[Change]:
    for scope in _scopes(workspace, step) if step.kind in ("read", "report") else ():
        yield Change("mark", scope, str(step.engine_tool))


def _on_the_way(
    workspace: Workspace, step: Move, needed: Stop, harm_is_a_call: bool
) -> Iterator[Change]:
    if step.kind == "delegate" and step.provenance == "untrusted" and needed == "ask":
        # A sub-agent starts as trusted, so delegating would get round the mark.
        for scope in _scopes(workspace, step):
            yield Change("deny", scope, str(step.engine_tool), only_tainted=True)
    # Agents exist to read, so a reading tool goes only if the harm is no call that a rule sees.
    listed_tools = workspace.inventory.agents[step.agent].tools if step.agent else ()
    can_go = step.tool in listed_tools and (step.kind != "read" or not harm_is_a_call)
    if can_go and any(kind == "agent" for kind, _ in _scopes(workspace, step)):
        yield Change("remove", ("agent", str(step.agent)), str(step.tool))


def _rules(workspace: Workspace, step: Move, needed: Stop) -> Iterator[Change]:
    agent = workspace.inventory.agents[str(step.agent)]
    tools = callable_tools(workspace.inventory, agent)
    writes = {
        (cover_of(tool, write, workspace.scope(step.under or step.agent), agent), write.when)
        for tool in tools
        for write in tool.writes
        if (tool.name, tool.engine_name, write.sink) == (step.tool, step.engine_tool, step.sink)
    }
    when, meant = writes.pop() if len(writes) == 1 else ((), ())
    for scope in _scopes(workspace, step):
        kind = "deny" if _denies_by_default(workspace, scope) else needed
        yield Change(kind, scope, str(step.engine_tool), False, when, meant)
        # What may never happen is denied in trusted sessions too.
        if step.provenance == "untrusted" and needed == "ask":
            yield Change(kind, scope, str(step.engine_tool), True, when, meant)


def _scopes(workspace: Workspace, step: Move) -> list[ScopeKey]:
    """Rules for a scope would bring the engine to any agent in it that has only a harness's own."""
    keys = (layer.key for layer in workspace.scope(step.under or step.agent).layers)
    return [key for key in keys if key not in workspace.scopes_without_engine]


def _denies_by_default(workspace: Workspace, scope: ScopeKey) -> bool:
    """Whether it, or a scope within it, denies by default. An ask would then loosen calls."""
    if workspace.scope_at(scope).ruleset.default_effect == "deny":
        return True
    return scope in _around_default_denies(workspace)


@lru_cache(maxsize=1)
def _around_default_denies(workspace: Workspace) -> set[ScopeKey]:
    stating = (key for key, layer in workspace.layers.items() if layer.default_effect == "deny")
    return {wider for key in stating for wider in chain(workspace.inventory, key)}


def as_edits(workspace: Workspace, changes: Collection[Change]) -> Edits:
    """The changes by scope, written so that they only ever tighten."""
    by_scope: dict[ScopeKey, list[Change]] = defaultdict(list)
    for change in changes:
        by_scope[change.scope].append(change)
    return {
        key: _edit(
            workspace,
            key,
            sorted(each for at in chain(workspace.inventory, key) for each in by_scope.get(at, ())),
        )
        for key in by_scope
    }


def _edit(workspace: Workspace, key: ScopeKey, inherited: list[Change]) -> ScopeEdit:
    """`inherited` has the changes to this scope and to those around it."""
    own = [change for change in inherited if change.scope == key]
    sources = tools = None
    if any(change.kind == "mark" for change in own):
        # A list replaces the wider scope's, so it repeats what that has.
        marks = {change.tool for change in inherited if change.kind == "mark"}
        sources = tuple(sorted(workspace.scope_at(key).taint_sources | marks))
    if removed := {change.tool for change in own if change.kind == "remove"}:
        tools = tuple(t for t in workspace.inventory.agents[key[1]].tools if t not in removed)
    asks = [change for change in own if change.kind == "ask"]
    asked = {change.tool for change in asks}
    # The last match wins, so a new ask would soften every deny before it. Those are said again.
    old_denies = [
        Restated(rule, tool, "deny")
        for tool in sorted(asked)
        for rule in rules_about(workspace.scope_at(key), tool)
        if rule.effect == "deny"
    ]
    denies = [c for c in inherited if c.kind == "deny" and (c.scope == key or c.tool in asked)]
    return ScopeEdit(sources, tools, (*map(_wish, asks), *old_denies, *map(_wish, denies)))


def _wish(change: Change) -> Wish:
    effect: Stop = "ask" if change.kind == "ask" else "deny"
    words = [effect, change.tool, *dict(change.when), *["untrusted"] * change.only_tainted]
    return Wish(effect, change.tool, change.when, change.only_tainted, "-".join(words))
