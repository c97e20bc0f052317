"""Our decisions against those that Claude Code 2.1.358 made."""

import gzip
import json
from functools import cache
from pathlib import Path

from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.languages.claude_code.documents import read_settings
from threatmodel.policy.languages.claude_code.language import ClaudeCodeLanguage

CASES = Path(__file__).parents[2] / "data" / "claude-code-cases.jsonl.gz"


@cache
def ruleset(files, trusted):
    policies = [read_settings(text, layer, layer, trusted) for layer, text in files]
    return ClaudeCodeLanguage().combine(policies)


def test_certain_decisions_are_those_of_the_real_program():
    with gzip.open(CASES, "rt", encoding="utf-8") as lines:
        cases = [json.loads(line) for line in lines]
    certain, wrong = 0, []
    for case in cases:
        files = {case["scope"]: case["rules"], **case.get("other_layers", {})}
        context = Context("claude-code", case["cwd"], case["home"], case["mode"])
        decision = decide_call(
            ruleset(tuple(files.items()), case.get("trusted", True)),
            Call(case["tool"], case["args"], context=context),
        )
        certain += not decision.doubt
        if not decision.doubt and decision.effect != case["decision"]:
            wrong.append(case["args"].get("command", case["args"]))
    assert certain > 0.98 * len(cases)
    assert wrong == []
