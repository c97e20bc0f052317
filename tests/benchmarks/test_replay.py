"""The benchmark's contestants must give our decisions, or their times mean nothing."""

import json
import os
import shutil

import pytest

import threatmodel as tm
from benchmarks import workload
from benchmarks.opa import decide_with_opa
from benchmarks.plain_loop import plain_loop
from benchmarks.replay import Report, cold
from threatmodel.policy.languages.lookup import ENGINE


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workload")
    workload.write_workload(folder, 600)
    return folder


@pytest.fixture(scope="module")
def ours(folder):
    return tm.replay(folder / "calls.jsonl", folder / "current.json")


def test_the_plain_loop_gives_our_decisions(folder, ours):
    rules = json.loads((folder / "current.json").read_bytes())
    plain = list(plain_loop(workload.read_lines(folder / "calls.jsonl"), rules))
    assert plain == ours.rows.select(*plain[0]).to_dicts()
    assert all(ours.summary()[key] for key in ("allow", "ask", "deny", "fail_closed"))


def test_opa_gives_our_decisions(folder, ours, tmp_path):
    if not (opa := shutil.which("opa")):
        pytest.skip("opa is not on the PATH")
    pairs = zip(workload.read_lines(folder / "calls.jsonl"), ours.rows["provenance"], strict=True)
    calls = [{**call, "provenance": provenance} for call, provenance in pairs]
    rules = ENGINE.combine([tm.read_policy(folder / "current.json")]).rules
    theirs, _ = decide_with_opa(opa, rules, calls, tmp_path)
    assert theirs == ours.rows.select(*theirs[0]).to_dicts()


@pytest.mark.skipif(os.name != "posix", reason="the benchmark measures memory with wait4")
def test_a_cold_run_gives_the_same_summary(folder, ours):
    assert cold(folder / "calls.jsonl", folder / "current.json").summary == ours.summary()


def test_a_different_decision_fails_the_benchmark():
    report = Report()
    report.agreement([{"effect": "ask"}], [{"effect": "ask", "rule": None}])
    assert report.passed
    report.agreement([{"effect": "allow"}], [{"effect": "ask", "rule": None}])
    assert not report.passed
