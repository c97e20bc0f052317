"""Every way in which one workspace is looser than another, whether or not a trace shows it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any, Literal

from threatmodel.core.terms import MODES, Provenance
from threatmodel.core.words import listed
from threatmodel.paths.sessions import hosts_of
from threatmodel.policy.call import Call
from threatmodel.policy.conditions import OriginIs, ProvenanceIs, ToolFits
from threatmodel.policy.evaluate import Decision, RuleSet, decide_call
from threatmodel.policy.globs import escape
from threatmodel.policy.proofs.search import Wins, find_call, first_of
from threatmodel.policy.rules import Rule
from threatmodel.policy.wording import decision_json
from threatmodel.rules.diff.native import pairs
from threatmodel.rules.diff.proofs import Way, given, looser_ways, stopped_call
from threatmodel.rules.diff.setup import weaker_setup
from threatmodel.workspace.departments.abilities import callable_tools
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope, ScopeKey

LooseningKind = Literal["rule", "fail-closed", "mode", "taint-source", "tool", "setup"]


@dataclass(frozen=True)
class Loosening:
    kind: LooseningKind
    message: str
    witness: Call | None = None
    """A call that shows it in the first of `scopes`, as it would be made after the change."""
    before: Decision | None = None
    after: Decision | None = None
    certain: bool = True
    """False if it could be neither shown nor ruled out."""
    scopes: tuple[Scope, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "message": self.message,
            "certain": self.certain,
            "scopes": [scope.name for scope in self.scopes],
            "witness": self.witness and self.witness.to_json(),
            "before": self.before and decision_json(self.before),
            "after": self.after and decision_json(self.after),
        }


def loosenings(current: Workspace, changed: Workspace) -> tuple[Loosening, ...]:
    """Each loosening once, with the scopes that it affects. Uncertain ones come last."""
    found: dict[Hashable, Loosening] = {}
    known: dict[Hashable, list[Loosening]] = {}
    tools = _new_tools(current, changed)
    for key in changed.layers:
        old, new = current.scope_at(key), changed.scope_at(key)
        alike = tuple(
            (
                each.rulesets,
                *each.other_orders.values(),
                each.taint_sources,
                each.origin,
                each.context,
            )
            for each in (old, new)
        )
        if alike not in known:
            known[alike] = [*_of_engine(old, new), *_of_harnesses(old, new)]
        setup = (Loosening("setup", message) for message in weaker_setup(current, changed, key))
        for each in (*known[alike], *tools.get(key, ()), *setup):
            # Two rules may share an id, and so a message.
            rules = (decision and decision.rule for decision in (each.before, each.after))
            identity = (each.message, *rules) if each.kind == "rule" else each.message
            first = found.get(identity, each)
            if new not in first.scopes:
                found[identity] = replace(first, scopes=(*first.scopes, new))
    return tuple(sorted(found.values(), key=lambda each: not each.certain))


def _shown(
    kind: LooseningKind,
    message: str,
    old: RuleSet,
    new: RuleSet,
    call: Call | None,
    **formerly: Any,
) -> Loosening:
    """`formerly` has the provenance or origin that the call had before the change."""
    if call is None:
        return Loosening(kind, message, certain=False)
    before = decide_call(old, replace(call, **formerly))
    return Loosening(kind, message, call, before, decide_call(new, call))


def _of_engine(old: Scope, new: Scope) -> Iterator[Loosening]:
    if old.engine and new.engine:
        yield from (*_mode(old, new), *_rules(old, new), *_marks(old, new))
    elif old.engine and (old.documents or old.mode == "enforce"):
        yield Loosening("mode", "The engine's rules no longer apply.")


def _of_harnesses(old: Scope, new: Scope) -> Iterator[Loosening]:
    for pair in pairs(old, new):
        yield from (Loosening("setup", message) for message in pair.looser_settings())
        for cause, call in pair.looser_rules(new.context):
            each = _shown("rule", f"More gets through by {cause}.", pair.old, pair.new, call)
            if each.before and each.after:
                lifted = " outside the sandbox" * (each.after.effect == each.before.effect)
                effects = f"From {each.before.effect} to {each.after.effect}{lifted}"
                each = replace(each, message=f"{effects}, by {cause}.")
            yield each
    if new.native and (mode := new.context.permission_mode) != old.context.permission_mode:
        message = f"The permission mode becomes {mode or 'the one that each session chooses'}."
        yield Loosening("setup", message, certain=False)


def _mode(old: Scope, new: Scope) -> Iterator[Loosening]:
    if MODES.index(new.mode) >= MODES.index(old.mode):
        return
    message = f"The mode goes from {old.mode} to {new.mode}."
    if call := stopped_call(old.ruleset, new.ruleset).call:
        yield _shown("mode", message, old.ruleset, new.ruleset, call)
    else:
        yield Loosening("mode", message)


def _rules(old: Scope, new: Scope) -> Iterator[Loosening]:
    """Compares the rules in every order that the engine may load their documents in."""
    said = set()
    for last, after in {"": new.ruleset, **new.other_orders}.items():
        before = old.other_orders.get(last, old.ruleset)
        for way in looser_ways(before, after) if before != after else ():
            kind: LooseningKind = "fail-closed" if way.failed_closed else "rule"
            message = _change(way, before, after)
            if not last:
                said.add(message)
            elif message in said:
                continue
            order = f" That is if the engine happens to load {last} last." if last else ""
            yield _shown(kind, message + order, before, after, way.call)


def _change(way: Way, old: RuleSet, new: RuleSet) -> str:
    def by(rule: Rule | None, ruleset: RuleSet) -> str:
        return f"{rule.effect} by {rule.name}" if rule else f"{ruleset.default_effect} by default"

    if way.failed_closed:
        cause = way.old.name if way.old else "a broken policy"
        return f"Calls that fail closed because of {cause} are no longer denied outright."
    return f"From {by(way.old, old)} to {by(way.new, new)}."


def _marks(old: Scope, new: Scope) -> Iterator[Loosening]:
    """Changes of origin or taint sources. A new source can loosen too, if a rule rewards taint."""
    if "off" in (old.mode, new.mode):
        return
    if old.origin != new.origin:
        yield from _origin(old, new)
    before, after = (
        frozenset() if each.origin == "backend" else each.taint_sources for each in (old, new)
    )
    if dropped := sorted(before - after):
        message = f"A session stays trusted after {listed(dropped)}."
        yield from _provenance(message, new.ruleset, "untrusted", "trusted")
    if added := sorted(after - before):
        message = f"A session is untrusted after {listed(added)}, and some rule then allows more."
        yield from _provenance(message, new.ruleset, "trusted", "untrusted")


def _provenance(
    message: str, ruleset: RuleSet, before: Provenance, after: Provenance
) -> Iterator[Loosening]:
    ways = looser_ways(given(ruleset, ProvenanceIs(before)), given(ruleset, ProvenanceIs(after)))
    if way := _best(ways):
        call = way.call and replace(way.call, provenance=after)
        yield _shown("taint-source", message, ruleset, ruleset, call, provenance=before)


def _origin(old: Scope, new: Scope) -> Iterator[Loosening]:
    ruleset = new.ruleset
    ways = looser_ways(given(ruleset, OriginIs(old.origin)), given(ruleset, OriginIs(new.origin)))
    if way := _best(ways):
        message = f"The origin goes from {old.origin} to {new.origin}, where the rules allow more."
        call = way.call and replace(way.call, origin=new.origin)
        yield _shown("setup", message, ruleset, ruleset, call, origin=old.origin)


def _best(ways: Iterator[Way]) -> Way | None:
    """Prefers a way that has a witness, and then one about the user's own rule."""
    best: Way | None = None
    for way in ways:
        if best is None or _merits(way) > _merits(best):
            best = way
        if all(_merits(best)):
            break
    return best


def _merits(way: Way) -> tuple[bool, bool]:
    return bool(way.call), bool(way.old and way.old.location)


def _new_tools(current: Workspace, changed: Workspace) -> dict[ScopeKey, list[Loosening]]:
    """Each tool that an agent gains, under every set of rules that can decide its calls."""
    found: dict[ScopeKey, list[Loosening]] = defaultdict(list)
    if changed.inventory is current.inventory:
        return found
    for name, hosts in hosts_of(changed.inventory).items():
        had = {
            each.name for each in callable_tools(current.inventory, current.inventory.agents[name])
        }
        tools = callable_tools(changed.inventory, changed.inventory.agents[name])
        for tool, host in product((each for each in tools if each.name not in had), hosts):
            under = "" if host == name else f" to {name}, which {host} can run under its own rules"
            message, scope = f"The tool {tool.name} is added{under}.", changed.scope(host)
            if not scope.engine:
                found["agent", host].append(Loosening("tool", message))
                continue
            orders = (scope.engine, *scope.other_orders.values())
            passes = (
                each for o in orders for each in _new_tool(scope, o, message, tool.engine_name)
            )
            found["agent", host] += islice(passes, 1)
    return found


def _new_tool(scope: Scope, ruleset: RuleSet, message: str, tool: str) -> Iterator[Loosening]:
    """A tool that is denied and blocked, whatever its arguments, adds nothing."""
    call = Call(tool, origin=scope.origin)
    if (decision := decide_call(ruleset, call)).effect != "deny" or not decision.enforced:
        yield Loosening("tool", message, call, after=decision)
        return
    passing: list[Rule | None] = [None] * (ruleset.default_effect != "deny")
    passing += [rule for rule in ruleset.rules if rule.effect != "deny"]
    fixed = (ToolFits((escape(tool),)), OriginIs(scope.origin))
    found = first_of(find_call(Wins(ruleset, rule), fixed=fixed) for rule in passing)
    if not found.proved:
        after = decide_call(ruleset, found.call) if found.call else None
        yield Loosening("tool", message, found.call, after=after, certain=bool(found.call))
