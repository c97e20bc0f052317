"""Where a harness's own rules became looser. A proof is about one part of a call."""

from collections.abc import Iterator
from typing import NamedTuple

from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import RuleSet, decide_call
from threatmodel.policy.languages.native import NativeLanguage
from threatmodel.policy.languages.whose_rules import native_of
from threatmodel.rules.diff.proofs import Way, is_looser, looser_ways
from threatmodel.workspace.scopes import Scope


class Pair(NamedTuple):
    """One harness's rules, before and after."""

    language: NativeLanguage
    old: RuleSet
    new: RuleSet

    def looser_settings(self) -> Iterator[str]:
        before, after = native_of(self.old), native_of(self.new)
        if before and after:
            yield from after.looser_settings(before)

    def looser_ways(self, context: Context) -> Iterator[Way]:
        """Each has a whole call that shows it, or none if no such call was found."""
        for way in looser_ways(self.old, self.new) if self.old != self.new else ():
            call = way.call and self.language.whole_call(way.call, context)
            yield Way(way.old, way.new, call if self._shows(call) else None, way.failed_closed)

    def _shows(self, call: Call | None) -> bool:
        if call is None:
            return False
        before, after = decide_call(self.old, call), decide_call(self.new, call)
        return is_looser(before, after) or bool(before.sandboxed and after.sandboxed is False)


def pairs(old: Scope, new: Scope) -> Iterator[Pair]:
    """With no file, a harness still has its built-in rules."""
    before, after = ({own.name: rules for own, rules in each.native} for each in (old, new))
    for name, language in {own.name: own for own, _ in (*old.native, *new.native)}.items():
        bare = language.combine(())
        yield Pair(language, before.get(name, bare), after.get(name, bare))
