"""Guards as short rules, each at a chosen level."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from threatmodel.advice.suggest.guards import Guard, Marks
from threatmodel.advice.suggest.learned_values import Lesson
from threatmodel.advice.suggest.links import new_links
from threatmodel.advice.suggest.spellings import NOBODY
from threatmodel.core.terms import Effect
from threatmodel.core.words import listed
from threatmodel.policy.globs import escape
from threatmodel.policy.overlap import restated
from threatmodel.policy.rules import is_particular


class Level(IntEnum):
    """Each lets through all that the one before does. From MILD on, paths are given up."""

    CLOSED = 0
    EXCEPTIONS = 1
    MILD = 2
    KNOWN_LINKS = 3
    OPEN = 4


class _Stage(IntEnum):
    """The order of an agent's rules."""

    GUARD = 0
    GIVEN_UP = 1
    LINK = 2
    KNOWN_LINK = 3
    EXCEPTION = 4
    NARROW_ASK = 5
    NARROW_DENY = 6


class _Draft(NamedTuple):
    stage: _Stage
    id: str
    effect: Effect
    reason: str
    args: Mapping[str, Any] | None = None


def as_changes(
    marks: Marks, lessons: Mapping[Guard, Lesson], levels: Mapping[Guard, Level]
) -> dict[str, Any]:
    """A candidate. An agent's scope comes last in the engine, so nothing overrides its rules."""
    agents: dict[str, dict[str, Any]] = {a: {"taint_sources": tools} for a, tools in marks.items()}
    guards = defaultdict(list)
    for guard in levels:
        guards[guard.scope.name].append(guard)
    for agent, own in guards.items():
        if rules := _rules_of([(guard, lessons[guard], levels[guard]) for guard in own]):
            agents.setdefault(agent, {})["rules"] = rules
    return {"agents": dict(sorted(agents.items()))}


def _rules_of(guards: list[tuple[Guard, Lesson, Level]]) -> list[dict[str, Any]]:
    """Rules that differ in their tool alone become one."""
    merged: dict[str, tuple[_Stage, dict[str, Any]]] = {}
    again: list[dict[str, Any]] = []
    for guard, lesson, level in guards:
        relaxing = list(_relaxing(guard, lesson, level))
        drafts = [*_closing(guard, lesson, level, bool(relaxing)), *relaxing]
        for draft in drafts:
            rule = _rule(guard, draft)
            _, first = merged.setdefault(json.dumps(rule), (draft.stage, rule))
            first["match"]["tool"].append(escape(guard.tool))
        again += _overridden(guard, {draft.effect for draft in drafts})
    staged = [*merged.values()]
    staged += [
        (_Stage.NARROW_DENY if r["effect"] == "deny" else _Stage.NARROW_ASK, r) for r in again
    ]
    return _distinct_ids([rule for _, rule in sorted(staged, key=lambda each: each[0])])


def _rule(guard: Guard, draft: _Draft) -> dict[str, Any]:
    match: dict[str, Any] = {"tool": []}
    closing = draft.stage == _Stage.GUARD
    everywhere = "trusted" in guard.provenances if closing else guard.relaxes_trusted
    if not everywhere and draft.stage < _Stage.NARROW_ASK:
        match["provenance"] = "untrusted"
    if draft.args:
        match["args"] = draft.args
    return {"id": draft.id, "match": match, "effect": draft.effect, "reason": draft.reason}


def _closing(guard: Guard, lesson: Lesson, level: Level, relaxed: bool) -> Iterator[_Draft]:
    if not all(each.stopped for each in guard.broad) and not _lets_most_through(lesson, level):
        if guard.effect == "deny":
            yield _Draft(_Stage.GUARD, "deny-harmful-tools", "deny", "An agent must not do this.")
        elif "trusted" in guard.provenances:
            reason = "Outside text can reach this agent without marking the session."
            yield _Draft(_Stage.GUARD, "ask-always", "ask", reason)
        else:
            reason = "This session has read outside text."
            yield _Draft(_Stage.GUARD, "ask-after-outside-text", "ask", reason)
    for each in guard.narrow:
        if each.needs and (relaxed or not each.stopped):
            effect = "deny" if guard.effect == "deny" else each.needs
            stage = _Stage.NARROW_DENY if effect == "deny" else _Stage.NARROW_ASK
            args = {name: list(globs) for name, globs in each.cover}
            reason = each.sink.outcome
            if each.cover != each.write.when:
                names = [g.removeprefix("*/") for _, globs in each.write.when for g in globs]
                files = listed(names, len(names))
                reason = f"{reason.rstrip('.')}. These globs fit {files} however they are spelt."
            yield _Draft(stage, f"protect-{each.sink.short_name}", effect, reason, args)


def _lets_most_through(lesson: Lesson, level: Level) -> bool:
    return level == Level.OPEN or (level >= Level.MILD and lesson.values is None)


def _relaxing(guard: Guard, lesson: Lesson, level: Level) -> Iterator[_Draft]:
    given_up = "Given up to meet the budget"
    if level == Level.OPEN:
        yield _Draft(_Stage.GIVEN_UP, "given-up", "allow", f"{given_up}.")
        return
    if _lets_most_through(lesson, level):
        yield _Draft(_Stage.GIVEN_UP, "allow-text", "allow", f"{given_up}, apart from new links.")
        reason = f"It carries a link{lesson.but_known_sites}."
        yield _Draft(_Stage.LINK, "ask-new-links", "ask", reason, {"*": new_links(lesson.sites)})
        if level == Level.KNOWN_LINKS and lesson.hosts:
            hosts = {"*": [f"*{escape(host)}*" for host in lesson.hosts]}
            reason = f"{given_up}, for text that names a site seen in honest work."
            yield _Draft(_Stage.KNOWN_LINK, "allow-known-links", "allow", reason, hosts)
    elif level >= Level.MILD and lesson.values and all(lesson.values.values()):
        seen = {escape(name): _spelt(values) for name, values in lesson.values.items()}
        reason = f"{given_up}, for the values seen in honest work."
        yield _Draft(_Stage.GIVEN_UP, f"allow-seen-{guard.tool}", "allow", reason, seen)
    if level >= Level.EXCEPTIONS and lesson.spelt:
        yield from _exceptions(guard, lesson)


def _exceptions(guard: Guard, lesson: Lesson) -> Iterator[_Draft]:
    """No rule can say "absent or known". So each further argument is stopped, and then allowed."""
    first, *further = lesson.arguments
    reason = "A guess: these destinations were seen in work taken to be honest. Confirm each."
    args = {escape(first): _spelt(lesson.spelt)}
    yield _Draft(_Stage.EXCEPTION, f"allow-known-{guard.tool}", "allow", reason, args)
    for name in further:
        stop = f"{guard.effect}-{name}-of-{guard.tool}"
        why = f"'{name}' is a destination too."
        yield _Draft(_Stage.EXCEPTION, stop, guard.effect, why, {escape(name): "*"})
        args = {**args, escape(name): _spelt((*NOBODY, *lesson.spelt))}
        yield _Draft(_Stage.EXCEPTION, f"allow-known-{name}-of-{guard.tool}", "allow", reason, args)


def _overridden(guard: Guard, effects: set[Effect]) -> Iterator[dict[str, Any]]:
    """Today's denies, and its asks about particular arguments, that the new rules would undo."""
    for rule in guard.rules:
        particular = is_particular(rule)
        if rule.effect == "deny" and effects - {"deny"} and (particular or guard.effect == "ask"):
            yield restated(rule, guard.tool)
        if rule.effect == "ask" and "allow" in effects and particular:
            yield restated(rule, guard.tool) | {"effect": guard.effect}


def _spelt(texts: Iterable[str]) -> list[str]:
    return [escape(text) for text in texts]


def _distinct_ids(rules: list[dict[str, Any]]) -> list[dict[str, Any]]:
    seen: dict[str, int] = defaultdict(int)
    for rule in rules:
        if "id" in rule:
            seen[name := rule["id"]] += 1
            rule["id"] = name if seen[name] == 1 else f"{name}-{seen[name]}"
    return rules
