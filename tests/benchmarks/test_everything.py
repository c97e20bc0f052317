"""The benchmark of all commands must fail where a target is missed."""

import pytest

from benchmarks import everything


@pytest.mark.parametrize(("seconds", "passes"), [(11.9, True), (12.1, False)])
def test_a_target_is_a_ratio_within_the_run(monkeypatch, seconds, passes):
    monkeypatch.setattr(everything, "timed", lambda job: (None, job()))
    jobs = [(everything.AS_JSON, lambda: 10), ("mechanisms", lambda: seconds)]
    assert everything.show("traffic", iter(jobs), 4) is passes


def test_each_command_with_a_target_is_timed():
    named = {name for targets in everything.TARGETS.values() for name in targets}
    assert {name for name in named if ":" not in name} <= set(everything.COMMANDS)
