"""Against what Codex 0.177.4 itself decided."""

import gzip
import json
from itertools import groupby
from pathlib import Path

from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import decide_call

CASES = Path(__file__).parents[3] / "data" / "codex-cases.jsonl.gz"
OTHER_PROJECT = '\n[projects."/elsewhere"]\ntrust_level = "trusted"\n'


def files_of(case):
    config = case.get("config", "") + ("" if case.get("trusted", True) else OTHER_PROJECT)
    return {case["scope"]: case["rules"], **case.get("other_layers", {}), "config": config}


def assert_agreement(codex, file):
    with gzip.open(file) as lines:
        cases = list(map(json.loads, lines))
    certain = 0
    for files, group in groupby(cases, files_of):
        ruleset = codex(**files)
        for case in group:
            context = Context("codex", case["cwd"], case["home"], case["mode"])
            decision = decide_call(ruleset, Call(case["tool"], case["args"], context=context))
            assert decision.effect == case["decision"], case
            assert case.get("note", {}).get("sandboxed") in (None, decision.sandboxed), case
            certain += decision.doubt is None
    assert certain > 0.99 * len(cases) > 1000


def test_awkward_shapes_modes_and_layers(codex):
    assert_agreement(codex, CASES)


def test_with_real_agents_commands(codex, shared):
    assert_agreement(codex, shared / "data" / "native-cases" / "codex.jsonl.gz")
