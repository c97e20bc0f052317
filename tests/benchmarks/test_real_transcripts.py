"""The synthetic transcripts must be read whole, or their times mean nothing."""

import os

import pytest

from benchmarks import real_transcripts
from benchmarks.replay import Report
from threatmodel.traces.read import read_traces


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transcripts")
    real_transcripts.write_transcripts(folder, 300)
    return folder


def test_every_synthetic_call_is_read(folder):
    traces = read_traces(folder)
    assert (len(traces), traces.skipped, traces.warnings) == (300, (), ())
    assert set(traces.calls["harness"]) == {"claude-code", "codex"}
    assert 7_000 < real_transcripts.parse_lines(folder) / 300 < 14_000


@pytest.mark.skipif(os.name != "posix", reason="the benchmark measures memory with wait4")
def test_a_missed_target_fails_the_benchmark(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(real_transcripts, "MOST_FOR_REPLAY", 0)
    monkeypatch.setattr(real_transcripts, "MOST_FOR_FLOWS", 1e9)
    report = Report()
    real_transcripts.measure(report, folder, tmp_path)
    printed = capsys.readouterr().out
    assert (report.passed, printed.count("MISSED"), printed.count("met:")) == (False, 5, 1)
