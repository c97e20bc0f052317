"""Equally severe paths are ranked by what the traces show."""

import os

import pytest

import threatmodel as tm
from threatmodel.flows import recorded_use


def sink(name, **keys):
    return {"outcome": f"{name} happens", "severity": "high", "tier": "confirm", **keys}


@pytest.fixture
def three(co):
    co.top["rules"] = []
    co.calls.clear()
    co.sales["sinks"] = {name: sink(name) for name in "abc"}
    co.sales["tools"] = {"read_mail": {"reads": ["inbox"]}} | {n: {"writes": [n]} for n in "abc"}
    co.sales["agents"]["seller"]["tools"] = list(co.sales["tools"])
    return co


def order(paths):
    return "".join(path.sink[-1] for path in paths)


def test_a_read_and_then_a_write_beats_any_number_of_writes(three):
    three.work(1, "read_mail", "c")
    three.work(9, "b", "read_mail")
    workspace = tm.load(three.save())
    assert order(workspace.paths()) == order(workspace.simulator().paths) == "cba"
    assert "later wrote the sink" in " ".join(repr(workspace.paths()).split())
    result = three.check()
    assert order(result.path_of[each.id] for each in result.reasons[:3]) == "cba"
    assert repr(result).index("c happens") < repr(result).index("a happens")


def test_severity_comes_before_use(three):
    three.work(5, "read_mail", "c")
    three.sales["sinks"]["b"]["severity"] = "critical"
    assert order(tm.load(three.save()).paths()) == "bca"


@pytest.mark.parametrize(("text", "why"), [(None, "no traces"), ("nonsense", "cannot be read")])
def test_without_evidence_the_order_says_so(three, text, why):
    if text:
        three.write("traces/calls.jsonl", text)
    paths = tm.load(three.save()).paths()
    assert order(paths) == "abc"
    assert why in paths.use.explanation


def test_a_shell_counts_for_what_its_commands_do_and_a_file_tool_for_its_files(three):
    harms = {"a": "cloud", "b": "releases", "c": "repository"}
    three.sales["sinks"] = {n: sink(n, harm=harm) for n, harm in harms.items()} | {"d": sink("d")}
    three.sales["tools"] = {
        "bash": {"reads": ["inbox"], "writes": list(harms)},
        "edit": {"writes": [{"sink": "d", "when": {"filePath": "*/ci/*"}}]},
    }
    three.sales["agents"]["seller"]["tools"] = ["bash", "edit"]
    for sessions, first, tool, last in (
        (3, "gh issue view 1", "bash", "git add . && git push"),
        (2, "gh issue view 1", "edit", "ci/run"),
        (1, "curl https://example.com", "bash", "npm publish"),
        (7, "ls", "bash", "kubectl apply -f a"),
        (7, "gh issue view 1", "edit", "src/a"),
    ):
        for _ in range(sessions):
            three.work(1, "bash", tool, args={"command": first})
            three.calls[-1]["args"] = {"command" if tool == "bash" else "filePath": last}
    paths = tm.load(three.save()).paths()
    assert (order(paths), [path.seen.in_order for path in paths]) == ("cdba", [3, 2, 1, 0])


def test_of_many_calls_the_latest_sessions_count(three, monkeypatch):
    monkeypatch.setattr(recorded_use, "MOST_CALLS", 4)
    three.work(1, "read_mail", "c", time="2027-03-09T09:00:00Z")
    three.work(5, "read_mail", "b", days=2)
    three.work(1, "read_mail", "c", time="2027-03-08T09:00:00Z")
    paths = tm.load(three.save()).paths()
    assert (order(paths), paths.use.basis) == ("cab", "the latest 4 calls")


def test_paths_reads_only_the_newest_of_large_traces(three, monkeypatch):
    three.work(9, "read_mail", "b")
    os.utime(three.save() / "traces/calls.jsonl", (0, 0))
    calls = (
        f'{{"session": "new", "agent": "seller", "tool": "{t}"}}\n' for t in ("read_mail", "c")
    )
    three.write("traces/new.jsonl", "".join(calls))
    monkeypatch.setattr(recorded_use, "MOST_BYTES", 500)
    monkeypatch.setattr(recorded_use, "SAMPLE_BYTES", 500)
    paths = tm.load(three.root).paths()
    assert (order(paths), paths.use.basis) == ("cab", "2 calls from the newest 1 of 2 files")
    monkeypatch.setattr(recorded_use, "SAMPLE_BYTES", 5)
    assert "too large" in tm.load(three.root).paths().use.explanation
