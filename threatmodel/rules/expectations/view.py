"""A test run: what failed, and which mistakes no test would notice."""

import json
from collections import Counter
from collections.abc import Sequence

from threatmodel.core.words import counted, share
from threatmodel.render.blocks import Block, Callout, Code, Heading, Table, Text
from threatmodel.rules.expectations.mutants import Mutant
from threatmodel.rules.expectations.outcomes import TestRun


def describe(run: TestRun) -> list[Block]:
    return brief(run) + _unnoticed(run.unnoticed)


def brief(run: TestRun) -> list[Block]:
    total, failed = len(run.results), run.failed
    answer = f"{total - len(failed):,} of {counted(total, 'test')} passed."
    if run.broken:
        answer += " The run fails, because a policy is broken."
    elif failed:
        answer = f"The rules do not do all that you expect of them. {answer}"
    blocks: list[Block] = [Callout(answer, "bad" if failed or run.broken else "good")]
    if failed:
        rows = [(str(e.expectation.location), e.expectation.name, e.message) for e in failed]
        blocks.append(Table(("Where", "Test", "Failure"), rows, limit=None))
    return blocks if run.mutants is None else blocks + _mutants(run.mutants)


def _mutants(mutants: Sequence[Mutant]) -> list[Block]:
    counts = Counter(each.fate for each in mutants)
    noticed = share(counts["noticed"], len(mutants) - counts["equivalent"])
    answer = (
        f"The tests notice {noticed} mutants. "
        f"Another {counts['equivalent']:,} are proved to change no decision."
    )
    return [Heading("Mutants"), Callout(answer, "bad" if counts["unnoticed"] else "good")]


def _unnoticed(unnoticed: Sequence[Mutant]) -> list[Block]:
    blocks: list[Block] = []
    if unnoticed:
        rows = [(each.rule.id, str(each.rule.location or ""), each.change) for each in unnoticed]
        blocks.append(Table(("Rule", "Written at", "Change"), rows, "No test notices", limit=None))
    tests = dict.fromkeys(
        f"- {json.dumps(each.missing.to_json())}" for each in unnoticed if each.missing
    )
    if tests:
        blocks += [Text("These 'decisions' would notice them:"), Code("\n".join(tests))]
    return blocks
