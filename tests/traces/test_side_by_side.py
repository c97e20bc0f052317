"""Files that are read apart must give what one reader gives for all of them together."""

import random

import pytest

import threatmodel as tm
from benchmarks.real_transcripts import write_transcripts
from threatmodel.flows.origins import trace_values
from threatmodel.traces import read, reread, side_by_side
from threatmodel.traces.read import read_traces
from threatmodel.workspace.load import standalone


def assert_same(one, other):
    def by_session(traces):
        return traces.calls.sort("session", maintain_order=True)

    def told(traces):
        return {each.message: set(each.places) or each.location for each in traces.warnings}

    assert by_session(one).equals(by_session(other))
    assert (one.skipped, one.files) == (other.skipped, other.files)
    assert told(one) == told(other)


def claude_records(chance):
    for _ in range(chance.randrange(1, 5)):
        call = f"call{chance.randrange(12)}"
        kind, block = chance.choice(
            [
                ("assistant", {"type": "tool_use", "id": call, "name": "Bash", "input": {}}),
                ("user", {"type": "tool_result", "tool_use_id": call, "is_error": True}),
            ]
        )
        yield {
            "type": kind,
            "sessionId": f"s{chance.randrange(14)}",
            "uuid": f"u{chance.randrange(40)}",
            "parentUuid": f"u{chance.randrange(40)}",
            "cwd": f"/project{chance.randrange(3)}",
            "timestamp": f"2027-01-01T10:00:{chance.randrange(60):02}Z",
            "message": {"id": call, "content": [block]},
            **chance.choice(
                [{}, {"isSidechain": True, "agentId": "a"}, {"permissionMode": "plan"}]
            ),
        }


def codex_records(chance):
    for _ in range(chance.randrange(1, 3)):
        own, other = (f"s{chance.randrange(14)}" for _ in range(2))
        link = chance.choice(
            [{}, {"forked_from_id": other}, {"history_base": {"thread_id": other}}]
        )
        yield {"type": "session_meta", "payload": {"id": own, **link}}
        for _ in range(chance.randrange(3)):
            kind = chance.choice(["function_call", "function_call_output"])
            item = {"type": kind, "call_id": f"c{chance.randrange(3)}", "name": "shell"}
            yield {"type": "response_item", "payload": item | {"arguments": "{}"}}


@pytest.mark.parametrize("records", [claude_records, codex_records])
@pytest.mark.parametrize("seed", range(25))
def test_files_that_bear_on_each_other_are_read_together(records, seed, jsonl, monkeypatch):
    chance = random.Random(seed)
    files = [jsonl(*records(chance), name=f"{number}.jsonl") for number in range(6)]
    apart = read_traces(files)
    monkeypatch.setattr(read, "read_side_by_side", lambda *_: {})
    assert_same(apart, read_traces(files))


def test_processes_give_the_same_calls_and_flows(tmp_path, monkeypatch):
    files = write_transcripts(tmp_path, 400)
    with files[0].open("ab") as damaged:
        damaged.write(b'{"type": "user", "cwd": "\xff"}\n{"cut off\n')
    alone = read_traces(tmp_path)
    values = trace_values(alone, standalone())
    monkeypatch.setattr(side_by_side, "SHARE_BYTES", 1)
    monkeypatch.setattr("threatmodel.policy.shell.workers._cores", lambda: 2)
    monkeypatch.setattr("threatmodel.policy.shell.workers._take_over", lambda *_: False)
    shared = read_traces(tmp_path)
    assert shared.calls.equals(alone.calls)
    assert (shared.skipped, shared.warnings) == (alone.skipped, alone.warnings)
    assert len(shared.skipped) == 2
    assert trace_values(shared, standalone()) == values != []
    some = {each.row for each in values[:3]}
    assert trace_values(shared, standalone(), some) == [e for e in values if e.row in some]
    assert trace_values(shared, standalone(), set()) == []


def test_one_large_file_is_followed_in_several_processes(cli, tmp_path, monkeypatch):
    cli("init", "org")
    workspace = tm.load("org").model
    traces = read_traces(tmp_path / "org/traces")
    alone = trace_values(traces, workspace)
    monkeypatch.setattr(reread, "_CALLS_WORTH_A_PROCESS", 10)
    monkeypatch.setattr("threatmodel.policy.shell.workers._cores", lambda: 2)
    assert len(reread.rereadings(traces, list(range(traces.calls.height)))) == 2
    assert trace_values(traces, workspace) == alone
    assert "outside" in {each.origin for each in alone}


def test_a_file_past_a_limit_is_refused_by_name(jsonl, monkeypatch):
    monkeypatch.setattr("threatmodel.traces.notes.MAX_SKIPPED", 2)
    file = jsonl(*claude_records(random.Random(1)), *["{"] * 3)
    monkeypatch.setattr("threatmodel.traces.detect._RECORDS_TRIED_FOR_KIN", 1)
    with pytest.raises(tm.InputError, match=r"trace\.jsonl.*more unreadable lines"):
        read_traces(file)
