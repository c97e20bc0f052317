import json

import pytest

import threatmodel as tm


@pytest.fixture
def record(write):
    """Writes a trace from (session, tool, arguments) and gives its file."""

    def record(name, *calls, **facts):
        rows = (
            {
                "session": session,
                "tool": tool,
                "args": args,
                "time": f"2030-01-07T10:{n // 60:02}:{n % 60:02}",
                **facts,
            }
            for n, (session, tool, args) in enumerate(calls)
        )
        return write(name, "".join(f"{json.dumps(row)}\n" for row in rows))

    return record


@pytest.fixture
def simulate(write, record, tmp_path, monkeypatch):
    """A simulator of one loose file of rules, open on the table of calls."""
    monkeypatch.chdir(tmp_path)

    def simulate(name, rules, *calls):
        policy = write(name, rules if isinstance(rules, str) else json.dumps(rules, indent=2))
        return tm.from_policies(policy).simulator(record("calls.jsonl", *calls))

    return simulate
