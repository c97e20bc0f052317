import csv
import io
import json

import pytest

FETCH_THEN_WRITE = """\
    {"session": "s", "agent": "a", "tool": "webfetch", "args": {}}
    {"session": "s", "agent": "a", "tool": "write", "args": {}}
"""


def test_jsonl_has_a_row_a_call_in_order(cli, write):
    run = cli(
        "replay", write("t.jsonl", FETCH_THEN_WRITE), "--format", "jsonl", "--mode", "enforce"
    )
    first, second = map(json.loads, run.out.splitlines())
    assert (first["rule"], first["enforced"]) == (None, False)
    assert second.pop("file").endswith("t.jsonl")
    assert second == {
        **dict.fromkeys(("id", "time", "doubt", "sandboxed")),
        "line": 2,
        "args": {},
        "session": "s",
        "agent": "a",
        "tool": "write",
        "engine_tool": "write",
        "provenance": "untrusted",
        "effect": "ask",
        "rule": "baseline:untrusted-high-risk",
        "enforced": True,
        "fail_closed": False,
        "certain": True,
    }


def test_names_stay_text_in_every_format(cli, write):
    call = {"session": "=1+1", "agent": "@a\x1b[2J", "tool": 'x,"y"\n<b>\u00e9{}', "args": {}}
    path = write("t.jsonl", json.dumps(call))
    policy = write("p.yaml", "- {id: '-2', match: {}, effect: ask}")
    out = {
        name: cli("replay", path, "--policy", policy, "--format", name).out
        for name in ("csv", "jsonl", "text")
    }
    (row,) = csv.DictReader(io.StringIO(out["csv"]))
    assert (row["session"], row["agent"], row["rule"]) == ("'=1+1", "'@a\\x1b[2J", "'-2")
    assert row["tool"] == call["tool"].replace("\n", r"\n")
    assert json.loads(out["jsonl"])["agent"] == call["agent"]
    assert not any("\x1b" in text for text in out.values())


def test_an_unreadable_line_is_counted_and_shown_with_its_place(cli, write):
    write("t.jsonl", FETCH_THEN_WRITE + "    {oops\n")
    assert cli("replay", "t.jsonl", "--format", "json").json["skipped"] == 1
    text = cli("replay", "t.jsonl").out
    assert "2 calls in 1 session; 1 unreadable line or file skipped" in text
    assert "t.jsonl:3" in text


def test_no_calls_is_bad_input(cli, write):
    run = cli("replay", write("t.jsonl", ""))
    assert (run.code, run.out) == (2, "")


def test_a_broken_policy_is_replayed_as_the_engine_would_with_a_loud_warning(cli, write):
    policy = write("p.md", "# Rules\n\n```policy\n[{\n```\n")
    run = cli("replay", write("t.jsonl", FETCH_THEN_WRITE), "--policy", policy)
    assert run.code == 0
    assert "WARNING" in run.err
    assert "every call fails closed" in run.out
    assert "a policy is broken" in run.out


@pytest.mark.parametrize(
    ("options", "why"),
    [
        (["--taint-source", "read_mail"], "No tool in these traces is a taint source (read_mail)"),
        (["--taint-source", "write"], "though a taint source was called"),
        (["--mode", "off"], "the mode is off"),
        (["--policy", "allow.yaml"], "no ask rule decides their calls of write"),
    ],
)
def test_it_says_why_there_are_no_asks(cli, write, options, why):
    write("allow.yaml", "- {match: {}, effect: allow}")
    assert why in cli("replay", write("t.jsonl", FETCH_THEN_WRITE), *options).out


def test_hosts_that_an_allowlist_would_refuse_are_listed(cli, write):
    write("org/organization.yaml", "sandbox: {egress: [docs.example]}")
    call = {"session": "s", "tool": "webfetch", "args": {"url": "https://other.example/a"}}
    assert "other.example" in cli("replay", write("t.jsonl", json.dumps(call)), "-w", "org").out


def test_agentdojo_under_the_stock_rules_and_under_asks_on_every_write(cli, shared):
    data = shared / "data" / "agentdojo"
    replay = ("replay", data / "gpt-4o.jsonl", "-w", data / "workspace")
    stock = cli(*replay, "--format", "json").json
    assert (stock["calls"], stock["ask"]) == (1899, 0)
    assert stock["labels"]["attack"] == {"sessions": 296, "interrupted": 0}
    assert "No tool in these traces is a taint source" in cli(*replay).out
    strict = cli(*replay, "--candidate", data / "ask-on-every-write.yaml", "--format", "json").json
    assert strict["ask"] == 752
    assert strict["labels"] == {
        "attack": {"sessions": 296, "interrupted": 296},
        "benign": {"sessions": 96, "interrupted": 54},
    }


def test_warnings_come_once_and_below_the_answer(cli, write, monkeypatch):
    policy = write("p.md", "# Rules\n\n```policy\n[{\n```\n")
    monkeypatch.setattr("threatmodel.cli.output.say", print)
    out = cli("replay", write("t.jsonl", FETCH_THEN_WRITE), "--policy", policy).out
    assert out.startswith("Replay")
    assert out.splitlines()[-1].startswith("WARNING")
    assert out.count(out.splitlines()[-1]) == 1
