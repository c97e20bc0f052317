import json
import re
from collections import Counter

from threatmodel.traces.read import read_traces


def test_all_the_records_of_one_run_count_its_calls_once(shared):
    runs = sorted((shared / "data/recorded").glob("*/*/"))
    assert runs
    for run in runs:
        fullest = read_traces([*run.glob("export*.json"), *run.glob("session.jsonl")])
        events = read_traces(run / "events.jsonl")
        assert read_traces(run).calls["tool"].equals(fullest.calls["tool"]), run
        assert Counter(events.calls["engine_tool"]) <= Counter(fullest.calls["engine_tool"]), run


def test_other_peoples_traces_give_their_known_counts(shared):
    entries = json.loads((shared / "data/trace-counts.json").read_text("utf-8"))
    assert entries
    for entry in entries:
        traces = read_traces(shared / "data/traces" / name for name in entry["files"])
        counted = Counter(traces.calls.filter(copied=False)["tool"])
        # The counts join an MCP server and its tool with "::". We join them as Codex's hooks do.
        known = {re.sub("::_*", "__", tool): n for tool, n in entry["calls_per_tool"].items()}
        assert (counted, traces.skipped) == (known, ()), entry["files"]
