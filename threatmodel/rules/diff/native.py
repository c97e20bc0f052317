"""Where a harness's own rules became looser. A proof is about one part of a call."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import RuleSet, decide_call
from threatmodel.policy.languages.native import NativeLanguage
from threatmodel.policy.languages.whose_rules import native_of
from threatmodel.rules.diff.proofs import Way, is_looser, looser_ways
from threatmodel.workspace.scopes import Scope


class Looser(NamedTuple):
    cause: str
    call: Call | None
    """A whole call that shows it. None if none was found, though none was ruled out."""


class Pair(NamedTuple):
    """One harness's rules, before and after."""

    language: NativeLanguage
    old: RuleSet
    new: RuleSet

    def looser_settings(self) -> Iterator[str]:
        before, after = native_of(self.old), native_of(self.new)
        if before and after:
            yield from after.looser_settings(before)

    def looser_rules(self, context: Context) -> list[Looser]:
        """One for each rule that was added, removed or moved and may let more through.

        Most pairs of rules that could meet on a part meet on no real call, so pairs are not told.
        """
        found: dict[str, Call | None] = {}
        if self.old == self.new:
            return []
        old, new = ((native_of(r) or self.language).for_proofs(r, context) for r in self[1:])
        kept = {(rule.effect, rule.steps) for rule in new.rules}
        for way in looser_ways(old, new):
            if found.get(cause := _cause(way, kept)) is None:
                languages = filter(None, map(native_of, (self.old, self.new)))
                calls: Iterable[Call | None] = (
                    way.call and each.whole_call(way.call, context) for each in languages
                )
                calls = chain(calls, self._outside(way, context))
                found[cause] = next(filter(self._shows, calls), None)
        return [Looser(cause, call) for cause, call in found.items()]

    def _outside(self, way: Way, context: Context) -> Iterator[Call]:
        """A rule for any file may change nothing in the project, where a proof's part falls."""
        for tool in ("read", "edit"):
            call = self.language.own_call(Call(tool, {"filePath": "/etc/example"}, context=context))
            call = replace(call, context=replace(context, harness=self.language.name))
            rule = decide_call(self.new, call).rule
            if rule and way.new and rule.name == way.new.name:
                yield call

    def _shows(self, call: Call | None) -> bool:
        if call is None:
            return False
        before, after = decide_call(self.old, call), decide_call(self.new, call)
        return is_looser(before, after) or bool(before.sandboxed and after.sandboxed is False)


def _cause(way: Way, kept: Collection[object]) -> str:
    if way.failed_closed:
        return "mending a broken file"
    if way.old and (way.old.effect, way.old.steps) not in kept:
        return f"removing the {way.old.effect} {way.old.name}"
    if way.new and (way.new.location or not way.old):
        return f"the {way.new.effect} {way.new.name}"
    return f"the change to {way.old.name if way.old else 'the default'}"


def pairs(old: Scope, new: Scope) -> Iterator[Pair]:
    """With no file, a harness still has its built-in rules."""
    before, after = ({own.name: rules for own, rules in each.native} for each in (old, new))
    for name, language in {own.name: own for own, _ in (*old.native, *new.native)}.items():
        bare = language.combine(())
        yield Pair(language, before.get(name, bare), after.get(name, bare))
