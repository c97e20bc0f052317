"""Whether exported rules, read back from their file, are anywhere looser than their source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile

from threatmodel.core.terms import PROVENANCES
from threatmodel.policy.call import Call
from threatmodel.policy.conditions import ArgumentFits, RulePart, ToolFits
from threatmodel.policy.evaluate import Decision, RuleSet, strictest
from threatmodel.policy.globs import Globs, fits
from threatmodel.policy.languages.evasions import spellings
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.languages.whose_rules import decided_by, in_engine_names, native_of
from threatmodel.policy.overlap import around
from threatmodel.policy.proofs.search import Found, Wins, find_call, first_of
from threatmodel.policy.rules import Rule, tool_globs
from threatmodel.policy.wishes import Wish, as_tuple
from threatmodel.policy.wording import call_words, decider
from threatmodel.rules.diff.native import Pair
from threatmodel.rules.diff.proofs import weaker
from threatmodel.rules.export.probes import probes
from threatmodel.rules.export.wishes import is_left_behind, wishes_of
from threatmodel.workspace.scopes import Scope


@dataclass(frozen=True)
class Gap:
    message: str
    witness: Call | None = None
    """A call that the export lets off more lightly. None for a setting."""
    certain: bool = True


def gaps(source: Scope, target: RuleSet, tools: Sequence[str]) -> list[Gap]:
    """One for each of the source's rules that the target does not keep."""
    language = native_of(target)
    found: dict[str, Gap] = {}
    others = []
    for ruleset in source.rulesets:
        if language and (own := native_of(ruleset)) and own.name == language.name:
            pair = Pair(language, ruleset, target)
            found |= {message: Gap(message) for message in pair.looser_settings()}
            tries = [(each.cause, each.call) for each in pair.looser_rules(source.context)]
            others += [(cause, call, True) for cause, call in tries]
        else:
            others += _tries(ruleset, target, tools)
            others += (("", call, False) for call in probes(ruleset, target, source.context))
    doubted = {}
    for name, call, is_suspect in others:
        if call and (gap := _shown(source, target, call)):
            found.setdefault(*gap)
        elif is_suspect:
            message = f"No looser call was found for {name}, and no proof that there is none."
            doubted[name] = Gap(message, certain=False)
    return [*found.values(), *(gap for name, gap in doubted.items() if name not in found)]


def _tries(
    source: RuleSet, target: RuleSet, tools: Sequence[str]
) -> Iterator[tuple[str, Call | None, bool]]:
    """Both sets are put in the engine's language, where every call that differs can be found.

    That leaves out how a harness splits a line, so each rule's own example is respelt too.
    """
    old, new = (_as_engine_rules(each, tools) for each in (source, target))
    for decides in (*old.rules, None):
        if not (found := _milder(old, decides, new)).proved:
            yield decides.name if decides else "the default", found.call, True
    for rule in (each for each in old.rules if each.effect != "allow"):
        if call := find_call(Wins(around(old, rule), rule)).call:
            yield rule.name, call, False
            command = call.args.get("command")
            for line in _respelt(command) if isinstance(command, str) and command else ():
                yield rule.name, replace(call, args={**call.args, "command": line}), False


def _milder(old: RuleSet, rule: Rule | None, new: RuleSet) -> Found:
    """A call that a rule decides, and to which `new` gives a weaker effect.

    A rule never decides where a later one fits all the same calls, which spares most searches.
    """
    effect = rule.effect if rule else old.default_effect
    steps = rule.steps if rule else ()
    before, after = around(old, rule), around(new, rule)
    later = list(takewhile(lambda each: each is not rule, reversed(before.rules)))

    def searches() -> Iterator[Found]:
        for other in reversed(after.rules):
            both = (*steps, *other.steps)
            if weaker(effect, other.effect) and not any(_covers(each, both) for each in later):
                yield find_call(Wins(before, rule), Wins(after, other))
            if _covers(other, steps):
                return
            later.append(other)
        if weaker(effect, after.default_effect):
            yield find_call(Wins(before, rule), Wins(after, None))

    return Found(proved=True) if effect == "allow" else first_of(searches())


def _covers(wide: Rule, steps: Sequence[RulePart]) -> bool:
    """Whether the rule plainly fits every call that meets these conditions."""

    def implied(step: RulePart) -> bool:
        if not isinstance(step, ArgumentFits):
            return step in steps
        alike = (s for s in steps if isinstance(s, ArgumentFits) and s.key == step.key)
        return any(_within(each.globs, step.globs) for each in alike)

    return all(map(implied, wide.steps))


@lru_cache(maxsize=1 << 16)
def _within(narrow: Globs, wide: Globs) -> bool:
    """A glob with only stars that fits another's text fits all that the other does."""
    starred = tuple(glob for glob in wide if not {*glob} & {*"?["})
    return all(glob in wide or ("[" not in glob and fits(starred, glob)) for glob in narrow)


def _respelt(command: str) -> Iterator[str]:
    yield from (*spellings(command), f"/usr/bin/{command}", f"sudo {command}")


def _as_engine_rules(ruleset: RuleSet, tools: Sequence[str]) -> RuleSet:
    if not native_of(ruleset):
        rules = (_for_known(rule, tools) for rule in ruleset.rules if not is_left_behind(rule))
        return replace(ruleset, rules=tuple(rules), mode="enforce")
    return RuleSet(tuple(ENGINE.add(_one_tool_each(wishes_of([ruleset], tools).wishes))))


def _for_known(rule: Rule, tools: Sequence[str]) -> Rule:
    """The engine's built-in rules also list tools that nobody has."""
    if rule not in ENGINE.built_in:
        return rule
    known = ToolFits(tuple(name for name in tool_globs(rule) if name in tools))
    return replace(rule, steps=(known, *rule.steps[1:]))


def _one_tool_each(wishes: Sequence[Wish]) -> Iterator[Wish]:
    for wish in wishes:
        names = as_tuple(wish.tools)
        yield from (replace(wish, tools=name) for name in names)


def _shown(source: Scope, target: RuleSet, call: Call) -> tuple[str, Gap] | None:
    call = replace(call, context=replace(source.context, harness=call.context.harness))
    language = native_of(target)
    if language and not call.context.harness:
        call = language.own_call(call)
        call = replace(call, context=replace(source.context, harness=language.name))
    decisions = (
        _by_source(each, replace(call, provenance=provenance))
        for each in source.rulesets
        for provenance in PROVENANCES
    )
    before = strictest([Decision("allow"), *(each for each in decisions if not each.fail_closed)])
    after = decided_by(target, call)
    if not weaker(before.effect, after.effect) or (before.rule and is_left_behind(before.rule)):
        return None
    name = decider(before) if before.rule else "the default"
    shown = call_words(call, provenance=False)
    message = f"{shown} gets {after.effect}, where {name} gives {before.effect}."
    return name, Gap(message, replace(call, provenance="trusted"))


def _by_source(ruleset: RuleSet, call: Call) -> Decision:
    if native_of(ruleset):
        return decided_by(ruleset, call)
    return decided_by(replace(ruleset, mode="enforce"), in_engine_names(call))
