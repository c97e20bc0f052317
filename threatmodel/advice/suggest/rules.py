"""Turns guards into wishes for rules, each at a chosen level of strictness."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum

from threatmodel.advice.candidate import Edits, ScopeEdit
from threatmodel.advice.suggest.amounts import under
from threatmodel.advice.suggest.guards import Guard
from threatmodel.advice.suggest.learned_values import Lesson
from threatmodel.core.terms import Effect
from threatmodel.core.words import listed
from threatmodel.policy.globs import escape
from threatmodel.policy.rules import is_particular
from threatmodel.policy.wishes import ArgumentGlobs, Restated, Wish
from threatmodel.workspace.scopes import ScopeKey


class Level(IntEnum):
    """How far a guard is weakened. Each level allows more, and from MILD on paths are given up."""

    CLOSED = 0
    EXCEPTIONS = 1
    MILD = 2
    WIDER = 3
    OPEN = 4


class _Stage(IntEnum):
    """The order of an agent's rules."""

    GUARD = 0
    GIVEN_UP = 1
    LINK = 2
    EXCEPTION = 3
    NARROW_ASK = 4
    NARROW_DENY = 5


_Staged = tuple[_Stage, Wish]
Levels = Mapping[Guard, Level]
_LINKS = ("*://*", "*[Ww][Ww][Ww].*", "*.[a-z][a-z]/*", "*.[a-z][a-z][a-z]/*")


@dataclass(frozen=True)
class Step:
    """What a weakened guard lets through. With no limit and no check of links, every call."""

    limits: Mapping[str, int] = field(default_factory=dict)
    but_links: bool = False

    @property
    def allows(self) -> str:
        amounts = listed(f"{name} under {limit:,}" for name, limit in self.limits.items())
        return amounts or ("text with no link" if self.but_links else "every call")


def step_at(guard: Guard, lesson: Lesson, level: Level) -> Step | None:
    """None if this level gives up nothing of this tool."""
    if level < Level.MILD or not guard.can_be_weakened:
        return None
    if level == Level.OPEN:
        return Step()
    if lesson.usual_limits:
        return Step(lesson.usual_limits if level == Level.MILD else lesson.widest_limits)
    # Where text can leave or be sent to anyone, it does its harm without a link.
    stays = not any(each.write.destination or each.sink.sends_out for each in guard.broad)
    return Step(but_links=True) if lesson.takes_prose and stays else None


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
        step = step_at(guard, lessons[guard], level)
        relaxing = list(_giving_up(guard, step)) if step else []
        if level >= Level.EXCEPTIONS and step != Step():
            relaxing += _exceptions(guard, lessons[guard])
        own = [*_closing(guard, step, bool(relaxing)), *relaxing]
        for staged in own:
            tools[staged].append(guard.tool)
        overridden = _overridden(guard, {wish.effect for _, wish in own})
        again += [(_last_stage(each.effect), each) for each in overridden]
    new = [(stage, replace(wish, tools=tuple(names))) for (stage, wish), names in tools.items()]
    return tuple(wish for _, wish in sorted([*new, *again], key=lambda each: each[0]))


def _last_stage(effect: Effect) -> _Stage:
    return _Stage.NARROW_DENY if effect == "deny" else _Stage.NARROW_ASK


def _closing(guard: Guard, step: Step | None, relaxed: bool) -> Iterator[_Staged]:
    """The wishes that stop the guard's harms. Their tools are filled in later."""
    if not all(each.stopped for each in guard.broad) and (not step or step.limits):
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


def _wish(guard: Guard, name: str, effect: Effect, why: str, args: ArgumentGlobs = ()) -> Wish:
    return Wish(effect, (), args, not guard.relaxes_trusted, name, why)


def small_amounts(guard: Guard, step: Step) -> Wish:
    small = tuple((escape(name), under(limit)) for name, limit in step.limits.items())
    reason = f"Given up for {step.allows}. Only plain digits fit, with at most two decimals."
    return _wish(guard, "allow-small-amounts", "allow", reason, small)


def _giving_up(guard: Guard, step: Step) -> Iterator[_Staged]:
    if step.limits:
        yield _Stage.GIVEN_UP, small_amounts(guard, step)
    elif guard.is_stopped_today:
        yield _Stage.GIVEN_UP, _wish(guard, "given-up", "allow", "Given up to meet the budget.")
    if step.but_links:
        reason = "It carries a link. Text with none passes, to meet the budget."
        yield _Stage.LINK, _wish(guard, "ask-about-links", "ask", reason, (("*", _LINKS),))


def _exceptions(guard: Guard, lesson: Lesson) -> Iterator[_Staged]:
    """No rule can say "absent or known". So each further argument is stopped, and then allowed."""
    known: ArgumentGlobs = ()
    reason = "Regular destinations of honest work, each written in full. Check every one."
    if any("[" in text for texts in lesson.allowed.values() for text in texts):
        reason += " A list starts with [[], which is the glob for [."
    anyone = "*@*" if guard.destination and guard.destination.kind == "email" else "*"
    for name, texts in sorted(lesson.allowed.items(), key=lambda each: not each[1]):
        if known:
            why, given = f"Whoever is in {name} gets it too.", ((escape(name), anyone),)
            stop = _wish(guard, f"{guard.effect}-{name}-of-{guard.tool}", guard.effect, why, given)
            yield _Stage.EXCEPTION, stop
        if texts:
            about = f"{name}-of-{guard.tool}" if known else guard.tool
            known = (*known, (escape(name), tuple(map(escape, texts))))
            yield _Stage.EXCEPTION, _wish(guard, f"allow-known-{about}", "allow", reason, known)


def _overridden(guard: Guard, effects: set[Effect]) -> Iterator[Restated]:
    """Today's denies, and asks about particular arguments, that the new rules would undo."""
    for rule in guard.rules:
        particular = is_particular(rule)
        if rule.effect == "deny" and effects - {"deny"} and (particular or guard.effect == "ask"):
            yield Restated(rule, guard.tool, "deny")
        if rule.effect == "ask" and "allow" in effects and particular:
            yield Restated(rule, guard.tool, guard.effect)
