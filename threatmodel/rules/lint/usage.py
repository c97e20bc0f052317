"""What traces show about the rules."""

from collections.abc import Iterator

from threatmodel.core.findings import Finding
from threatmodel.core.terms import PROVENANCES
from threatmodel.core.words import counted, share
from threatmodel.policy.columns.answers import CallColumns, TableFacts
from threatmodel.policy.columns.arrays import to_bits
from threatmodel.policy.columns.parts import decide_table
from threatmodel.policy.evaluate import RuleSet, decide_again
from threatmodel.policy.languages.interface import Subject
from threatmodel.policy.rules import Rule
from threatmodel.replays.decisions import Decisions
from threatmodel.replays.interruptions import blocked
from threatmodel.traces.stored import slices


def unused_rules(replay: Decisions, subjects: list[Subject]) -> Iterator[Finding]:
    matched = set(_matched(replay))
    calls = counted(len(replay.traces), "recorded call")
    for subject in subjects:
        if subject.rule not in matched:
            yield subject.finding(
                "unused-rule",
                "low",
                f"{subject.rule.name} matches none of the {calls}.",
                "That is fine for a rule against rare harm. Otherwise check its spelling.",
            )


def blocked_calls(replay: Decisions) -> Iterator[Finding]:
    for group in blocked(replay):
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
    rulesets = [
        RuleSet(tuple(r for r in each.rules if not r.fault), "dry_run", language=each.language)
        for each in given.rulesets
    ]
    for part in slices(replay.traces):
        rows = part["row"].to_numpy()
        columns = CallColumns(part["engine_tool"], part["args"])
        counts, untrusted = replay.calls.counted[rows], replay.taint.untrusted[rows]
        for provenance, side in zip(PROVENANCES, (~untrusted, untrusted), strict=True):
            facts = TableFacts(columns, provenance, to_bits(given.backend[rows]))
            for place, ruleset in enumerate(rulesets):
                among = to_bits(counts & side & (given.ruleset[rows] == place))
                first = decide_table(ruleset, facts, among)
                twice = among & facts.decided_twice
                second = decide_again(ruleset, first, facts.second_calls(), twice)
                yield from (rule for rule, _ in (*first.matches, *second.matches))
