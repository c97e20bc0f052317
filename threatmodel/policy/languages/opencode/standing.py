"""The rules on one key, for one agent in one place, as plain globs to reason about."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from threatmodel.core.terms import EFFECTS, Effect
from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import Decision, RuleSet, decide_call
from threatmodel.policy.globs import Globs
from threatmodel.policy.languages.opencode.entries import OUTSIDE, as_globs, entry_of, with_home
from threatmodel.policy.languages.opencode.places import Place, place_of
from threatmodel.policy.languages.opencode.requests import SUBMITS
from threatmodel.policy.rules import Rule


class Step(NamedTuple):
    globs: Globs
    rule: Rule


class Way(NamedTuple):
    """The values that fit one of `yes` and none of `no`."""

    yes: Globs = ("*",)
    no: Globs = ()


@dataclass(frozen=True)
class Standing:
    ruleset: RuleSet
    agent: str
    place: Place

    @classmethod
    def at(cls, ruleset: RuleSet, agent: str, context: Context) -> "Standing":
        """Whatever the context does not say is filled in, so that witnesses are certain."""
        guess = place_of(context)
        known = Context("opencode", guess.cwd, guess.home, agent, guess.top)
        return cls(ruleset, agent, replace(guess, known=known))

    def steps(self, key: str) -> list[Step]:
        """In order, from the last rule that takes every value."""
        steps: list[Step] = []
        for rule in self.ruleset.index.for_tool(key):
            if (entry := entry_of(rule)).agent in (None, self.agent):
                steps = [] if entry.is_blanket else steps
                steps.append(Step(self.globs(rule), rule))
        return steps

    def globs(self, rule: Rule) -> Globs:
        pattern = entry_of(rule).pattern
        return as_globs("*" if pattern is None else with_home(pattern, self.place.home))

    def call(self, tool: str, **args: object) -> Call:
        return Call(tool, args, context=self.place.known)

    def decide(self, call: Call) -> Decision:
        return decide_call(self.ruleset, call)

    def submitting(self, key: str, value: str) -> Call:
        """A call that is meant to submit this value."""
        if key == OUTSIDE:
            return self.call("read", filePath=posixpath.join(value.removesuffix("*"), "notes.txt"))
        if key in ("read", "edit"):
            path = self.place.absolute(value, self.place.top)
            return self.call("write" if key == "edit" else key, filePath=path)
        return self.call(key, **({SUBMITS[key]: value} if key in SUBMITS else {}))


def ways_to(steps: Sequence[Step], effect: Effect) -> Iterator[Way]:
    """Together, all the values that get this effect or a weaker one."""
    stricter: Globs = ()
    for globs, rule in reversed(steps):
        if is_stricter(rule.effect, effect):
            stricter += globs
        else:
            yield Way(globs, stricter)


def is_stricter(one: Effect, other: Effect) -> bool:
    return EFFECTS.index(one) > EFFECTS.index(other)
