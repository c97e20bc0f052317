import json
from collections import Counter

from threatmodel.traces.read import read_traces


def test_other_peoples_traces_give_their_known_counts(shared):
    entries = json.loads((shared / "data/trace-counts.json").read_text("utf-8"))
    entries = [e for e in entries if e["files"][0].startswith(("claude-code", "agentic"))]
    assert entries
    for entry in entries:
        traces = read_traces(shared / "data/traces" / name for name in entry["files"])
        counted = Counter(traces.calls.filter(copied=False)["tool"])
        assert (counted, traces.skipped) == (entry["calls_per_tool"], ()), entry["files"]
