"""What traces show about the rules."""

from collections.abc import Iterator

from threatmodel.core.findings import Finding
from threatmodel.core.terms import PROVENANCES
from threatmodel.core.words import counted, share
from threatmodel.policy.columns.answers import CallColumns, TableFacts
from threatmodel.policy.columns.arrays import to_bits
from threatmodel.policy.evaluate import RuleSet, decide, decide_again
from threatmodel.policy.languages.interface import Subject
from threatmodel.policy.rules import Rule
from threatmodel.replays.decisions import Decisions
from threatmodel.replays.interruptions import blocked
from threatmodel.replays.native_calls import NativeCalls
from threatmodel.replays.partitions import partitions


def unused_rules(replay: Decisions, subjects: list[Subject]) -> Iterator[Finding]:
    # A language may turn one written rule into several.
    matched = set(map(_written, _matched(replay)))
    calls = counted(len(replay.traces), "recorded call")
    for subject in subjects:
        if _written(subject.rule) not in matched:
            yield subject.finding(
                "unused-rule",
                "low",
                f"{subject.rule.name} matches none of the {calls}.",
                "Remove it if nobody needs it, or check its spelling."
                if subject.rule.effect == "allow"
                else "That is fine for a rule against rare harm. Otherwise check its spelling.",
            )


def _written(rule: Rule) -> object:
    return (rule.id, rule.location) if rule.id and rule.location else rule


def blocked_calls(replay: Decisions) -> Iterator[Finding]:
    for group in blocked(replay) if replay.has_engine else ():
        yield Finding(
            "fails-closed",
            "low",
            f"{share(group.calls, len(replay.traces))} recorded calls are denied even in dry_run, "
            f"because {group.reason}.",
            (group.reason,),
            remedy="'threatmodel replay' shows examples.",
        )


def _matched(replay: Decisions) -> Iterator[Rule]:
    given = replay.placement.circumstances(replay.calls)
    rulesets = {
        place: RuleSet(
            tuple(r for r in each.rules if not r.fault), "dry_run", language=each.language
        )
        for place, each in enumerate(given.rulesets)
        if each
    }
    for part in partitions(replay.traces, given):
        rows = part.rows
        columns = CallColumns(part.tools, part.args)
        counts, untrusted = replay.calls.counted[rows], replay.taint.untrusted[rows]
        for place, rules in enumerate(given.natives):
            if rules:
                among_own = counts & (given.native[rows] == place)
                yield from NativeCalls(part.recorded).matched(rules, among_own)
        for provenance, side in zip(PROVENANCES, (~untrusted, untrusted), strict=True):
            facts = TableFacts(columns, provenance, to_bits(given.backend[rows]))
            for place, ruleset in rulesets.items():
                among = to_bits(counts & side & (given.ruleset[rows] == place))
                first = decide(ruleset, facts, among)
                twice = among & facts.decided_twice
                second = decide_again(ruleset, first, facts.second_calls(), twice)
                yield from (rule for rule, _ in (*first.matches, *second.matches))
