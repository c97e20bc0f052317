"""The benchmark's log must read as the calls that made it, and a miss must fail the run."""

import random

import pytest

from benchmarks import audit_log, workload
from benchmarks.audit_log import Reading, judge
from threatmodel.traces.formats import audit_log as reader
from threatmodel.traces.formats import audit_rows
from threatmodel.traces.read import read_traces


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("audit") / "audit.jsonl"
    workload.write_calls(path, audit_log.some_rows(900, random.Random(1)))
    return path


@pytest.mark.parametrize("shape", audit_log.SHAPES.values())
def test_each_decision_is_one_call(log, shape):
    reading = audit_log.read(shape(log))
    assert reading.calls == audit_log.decisions_in(log) > 300
    assert reading.peak > 10_000_000


@pytest.mark.parametrize(
    ("reading", "met"),
    [
        (Reading(7, 2, 1e9), True),
        (Reading(7, 9, 1e9), False),
        (Reading(7, 2, 5e9), False),
        (Reading(6, 2, 1e9), False),
    ],
)
def test_a_miss_fails(reading, met):
    assert judge(reading, 7, 1) is met


def test_a_shuffled_log_with_its_previews_on_disk_gives_the_same_calls(log, tmp_path, monkeypatch):
    expected = read_traces(log).calls.drop("file", "line")
    rows = list(workload.read_lines(log))
    rows += rows[::7]
    random.Random(2).shuffle(rows)
    workload.write_calls(tmp_path / "shuffled.jsonl", rows)
    monkeypatch.setattr(reader, "MAX_PREVIEW_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(reader, "BATCH_ROWS", 50)
    monkeypatch.setattr(audit_rows, "_ROWS_AT_ONCE", 128)
    traces = read_traces(tmp_path / "shuffled.jsonl")
    assert traces.calls.drop("file", "line").equals(expected)
    assert not traces.warnings
