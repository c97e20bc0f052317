"""Turns guards into wishes for rules, each at a chosen level of strictness."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from enum import IntEnum

from threatmodel.advice.candidate import Edits, ScopeEdit
from threatmodel.advice.suggest.guards import Guard
from threatmodel.advice.suggest.learned_values import Lesson
from threatmodel.advice.suggest.links import new_links
from threatmodel.advice.suggest.spellings import NOBODY
from threatmodel.core.terms import Effect
from threatmodel.core.words import listed
from threatmodel.policy.globs import Globs, escape
from threatmodel.policy.rules import is_particular
from threatmodel.policy.wishes import ArgumentGlobs, Restated, Wish
from threatmodel.workspace.scopes import ScopeKey


class Level(IntEnum):
    """How far a guard is weakened. Each level allows more, and from MILD on paths are given up."""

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


_Staged = tuple[_Stage, Wish]
Levels = Mapping[Guard, Level]
_GIVEN_UP = "Given up to meet the budget"


def as_edits(marks: Edits, lessons: Mapping[Guard, Lesson], levels: Levels) -> Edits:
    """The marks, and each agent's rules. An agent's scope comes last, so nothing overrides them."""
    by_agent: dict[ScopeKey, dict[Guard, Level]] = defaultdict(dict)
    for guard, level in levels.items():
        by_agent["agent", guard.scope.name][guard] = level
    edits = dict(marks)
    for key, own in by_agent.items():
        if wishes := _wishes(lessons, own):
            edits[key] = replace(marks.get(key, ScopeEdit()), wishes=wishes)
    return edits


def _wishes(lessons: Mapping[Guard, Lesson], levels: Levels) -> tuple[Wish | Restated, ...]:
    """One agent's wishes in order. Those that differ only in their tool become one."""
    tools: dict[_Staged, list[str]] = defaultdict(list)
    again: list[tuple[_Stage, Wish | Restated]] = []
    for guard, level in levels.items():
        relaxing = list(_relaxing(guard, lessons[guard], level))
        own = [*_closing(guard, lessons[guard], level, bool(relaxing)), *relaxing]
        for staged in own:
            tools[staged].append(guard.tool)
        overridden = _overridden(guard, {wish.effect for _, wish in own})
        again += [(_last_stage(each.effect), each) for each in overridden]
    new = [(stage, replace(wish, tools=tuple(names))) for (stage, wish), names in tools.items()]
    return tuple(wish for _, wish in sorted([*new, *again], key=lambda each: each[0]))


def _last_stage(effect: Effect) -> _Stage:
    return _Stage.NARROW_DENY if effect == "deny" else _Stage.NARROW_ASK


def _closing(guard: Guard, lesson: Lesson, level: Level, relaxed: bool) -> Iterator[_Staged]:
    """The wishes that stop the guard's harms. Their tools are filled in later."""
    if not all(each.stopped for each in guard.broad) and not _lets_most_through(lesson, level):
        only_tainted = "trusted" not in guard.provenances
        if guard.effect == "deny":
            name, reason = "deny-harmful-tools", "An agent must not do this."
        elif only_tainted:
            name, reason = "ask-after-outside-text", "This session has read outside text."
        else:
            name = "ask-always"
            reason = "Outside text can reach this agent without marking the session."
        yield _Stage.GUARD, Wish(guard.effect, (), (), only_tainted, name, reason)
    for each in guard.narrow:
        if each.needs and (relaxed or not each.stopped):
            effect = "deny" if guard.effect == "deny" else each.needs
            name, reason = f"protect-{each.sink.short_name}", each.sink.outcome
            if each.cover != each.write.when:
                names = [g.removeprefix("*/") for _, globs in each.write.when for g in globs]
                files = listed(names, len(names))
                reason = f"{reason.rstrip('.')}. These globs fit {files} however they are spelt."
            yield _last_stage(effect), Wish(effect, (), each.cover, id=name, reason=reason)


def _lets_most_through(lesson: Lesson, level: Level) -> bool:
    return level == Level.OPEN or (level >= Level.MILD and lesson.values is None)


def _relaxing(guard: Guard, lesson: Lesson, level: Level) -> Iterator[_Staged]:
    """The wishes that let honest calls through again. Their tools are filled in later."""

    def wish(name: str, effect: Effect, reason: str, arguments: ArgumentGlobs = ()) -> Wish:
        return Wish(effect, (), arguments, not guard.relaxes_trusted, name, reason)

    if level == Level.OPEN:
        yield _Stage.GIVEN_UP, wish("given-up", "allow", f"{_GIVEN_UP}.")
        return
    if _lets_most_through(lesson, level):
        yield _Stage.GIVEN_UP, wish("allow-text", "allow", f"{_GIVEN_UP}, apart from new links.")
        reason = f"It carries a link{lesson.but_known_sites}."
        yield _Stage.LINK, wish("ask-new-links", "ask", reason, (("*", new_links(lesson.sites)),))
        if level == Level.KNOWN_LINKS and lesson.hosts:
            hosts = tuple(f"*{escape(host)}*" for host in lesson.hosts)
            reason = f"{_GIVEN_UP}, for text that names a site seen in honest work."
            yield _Stage.KNOWN_LINK, wish("allow-known-links", "allow", reason, (("*", hosts),))
    elif level >= Level.MILD and lesson.values and all(lesson.values.values()):
        seen = tuple(_exactly(name, values) for name, values in lesson.values.items())
        reason = f"{_GIVEN_UP}, for the values seen in honest work."
        yield _Stage.GIVEN_UP, wish(f"allow-seen-{guard.tool}", "allow", reason, seen)
    if level >= Level.EXCEPTIONS and lesson.spelt:
        first, *further = lesson.arguments
        reason = "A guess: these destinations were seen in work taken to be honest. Confirm each."
        known: ArgumentGlobs = (_exactly(first, lesson.spelt),)
        yield _Stage.EXCEPTION, wish(f"allow-known-{guard.tool}", "allow", reason, known)
        # No rule can say "absent or known". So each further argument is stopped, and then allowed.
        for name in further:
            about, why = f"{name}-of-{guard.tool}", f"'{name}' is a destination too."
            given = ((escape(name), "*"),)
            yield _Stage.EXCEPTION, wish(f"{guard.effect}-{about}", guard.effect, why, given)
            known = (*known, _exactly(name, (*NOBODY, *lesson.spelt)))
            yield _Stage.EXCEPTION, wish(f"allow-known-{about}", "allow", reason, known)


def _exactly(argument: str, texts: Iterable[str]) -> tuple[str, Globs]:
    return escape(argument), tuple(map(escape, texts))


def _overridden(guard: Guard, effects: set[Effect]) -> Iterator[Restated]:
    """Today's denies, and asks about particular arguments, that the new rules would undo."""
    for rule in guard.rules:
        particular = is_particular(rule)
        if rule.effect == "deny" and effects - {"deny"} and (particular or guard.effect == "ask"):
            yield Restated(rule, guard.tool, "deny")
        if rule.effect == "ask" and "allow" in effects and particular:
            yield Restated(rule, guard.tool, guard.effect)
