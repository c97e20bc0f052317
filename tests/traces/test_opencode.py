import json
import sqlite3
from contextlib import closing

import pytest

from threatmodel.core.errors import InputError
from threatmodel.traces.read import read_traces

NOW = 1_800_000_000_000


def part(tool="bash", status="completed", start=NOW, call_id="c", **state):
    state = {"status": status, "input": {"a": 1}, "time": {"start": start}, **state}
    return {"type": "tool", "tool": tool, "callID": call_id, "state": state}


def export(*messages, session="ses_a", **info):
    return {
        "info": {"id": session, "directory": "/project", **info},
        "messages": [{"info": {"agent": "buyer"}, "parts": parts} for parts in messages],
    }


def test_parts_are_counted_whatever_their_ids_and_a_message_is_a_turn(read, column):
    traces = read(export([part("webfetch"), part()], [part(), {"type": "step-start"}, part()]))
    assert column(traces, "turn") == [1, 1, 2, 3]
    assert set(column(traces, "agent", "project")) == {("buyer", "/project")}


def test_a_failing_command_has_finished_but_an_error_has_not(read, column):
    traces = read(export([part(metadata={"exit": 1}), part(status="error")]))
    assert column(traces, "ok") == [True, False]


def test_a_child_is_linked_to_its_parent_and_missed_if_absent(read, column):
    parent = export([part("task", metadata={"sessionId": "ses_b"})])
    assert [warning.check for warning in read(parent).warnings] == ["sub-agent-missing"]
    assert read(parent, export(session="ses_b")).warnings == ()
    both = read(parent, export([part()], session="ses_b", parentID="ses_a"))
    assert column(both, "parent_session", "agent") == [(None, "buyer"), ("ses_a", None)]


def test_a_forks_history_counts_once_with_or_without_its_origin(read, column):
    own = part(start=NOW + 9, call_id="d")
    fork = export([part()], [own], session="ses_b", time={"created": NOW + 5})
    assert column(read(fork, export([part()])), "copied") == [True, False, False]
    assert len(read(fork)) == 2


def test_sessions_whose_ids_were_scrubbed_stay_apart(read):
    assert read(*[export([part()], session="REDACTED")] * 2).calls["session"].n_unique() == 2


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("gap", ["", "\n"])
def test_a_status_message_before_the_export_is_passed_over(write, indent, gap):
    text = f"Exporting session: ses_a{gap}{json.dumps(export([part()]), indent=indent)}"
    traces = read_traces(write("export.json", text.encode()))
    assert (len(traces), traces.skipped) == (1, ())


@pytest.mark.parametrize("indent", [None, 2])
def test_an_export_cut_off_by_a_pipe_keeps_its_whole_messages(write, indent):
    text = json.dumps(export(*[[part(output="x" * 10_000)]] * 9), indent=indent)[:65_536]
    traces = read_traces(write("export.json", text.encode()))
    assert len(traces) == 6
    assert ["cut off" in problem.message for problem in traces.skipped] == [True]


def event(part, message="m"):
    return {"type": "tool_use", "sessionID": "ses_a", "part": {**part, "messageID": message}}


def test_run_events_are_put_back_in_the_order_issued(read, column):
    traces = read(event(part(start=NOW + 1)), event(part("webfetch")), event(part("read"), "n"))
    assert column(traces, "tool", "turn") == [("webfetch", 1), ("bash", 1), ("read", 2)]


@pytest.fixture
def store(tmp_path):
    with closing(sqlite3.connect(tmp_path / "opencode.db", isolation_level=None)) as database:
        database.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE session (id, parent_id, directory);
            CREATE TABLE message (id, session_id, time_created, data);
            CREATE TABLE part (id, message_id, session_id, time_created, data);
            CREATE TABLE credential (secret);
            INSERT INTO session VALUES ('a', NULL, '/project'), ('b', 'a', '/project');
            INSERT INTO message VALUES ('m1', 'a', 2, '{"agent": "buyer"}'), ('m2', 'b', 1, '{}');
        """)
        parts = [
            ("p2", "m1", "a", part()),
            ("p1", "m1", "a", part("task")),
            ("p3", "m2", "b", part()),
        ]
        rows = [(*ids, json.dumps(data)) for *ids, data in parts]
        database.executemany("INSERT INTO part VALUES (?, ?, ?, 1, ?)", rows)
        yield database


STORED = [
    ("b", "a", None, "bash", 1),
    ("a", None, "buyer", "task", 1),
    ("a", None, "buyer", "bash", 1),
]


def test_a_database_in_use_is_read_with_its_pending_writes(store, column, tmp_path):
    traces = read_traces(tmp_path)
    assert column(traces, "session", "parent_session", "agent", "tool", "turn") == STORED
    assert traces.skipped == ()


def test_reading_a_database_changes_nothing_and_touches_three_tables(store, tmp_path, monkeypatch):
    store.close()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    touched, connect = set(), sqlite3.connect

    def watch(action, table, *_):
        touched.add(table if action == sqlite3.SQLITE_READ else None)
        return sqlite3.SQLITE_OK

    def watched(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_authorizer(watch)
        return database

    monkeypatch.setattr(sqlite3, "connect", watched)
    assert len(read_traces(tmp_path / "opencode.db")) == 3
    assert touched == {None, "sqlite_master", "session", "message", "part"}
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_another_programs_database_is_no_trace(store, tmp_path):
    store.execute("DROP TABLE part")
    with pytest.raises(InputError, match="is not a trace"):
        read_traces(tmp_path / "opencode.db")


def test_a_damaged_database_is_bad_input(write):
    with pytest.raises(InputError, match="cannot be read as a database"):
        read_traces(write("opencode.db", b"SQLite format 3\0" + b"x" * 999))
