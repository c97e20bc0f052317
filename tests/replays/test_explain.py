import json
import re

import pytest

import threatmodel as tm
from tests.small_policies import office, rule, trace
from threatmodel.policy.languages.lookup import read_policy
from threatmodel.replays.explain.call import explain
from threatmodel.replays.explain.session import timeline
from threatmodel.workspace.load import standalone

RULES = [
    rule("ask", "ask", "send"),
    rule("known", "allow", "send", args={"to": "*@company.example"}),
    rule("copies", "deny", "send", args={"cc": "*"}),
    rule("shout", "deny", "SEND"),
    rule("other", "deny", "post"),
]
SESSION = [("look_up", {}), ("read_inbox", {}), ("send", {"to": "a@company.example"})]


@pytest.fixture
def workspace(write):
    write("policies/mail.json", "[\n" + ",\n".join(map(json.dumps, RULES)) + "\n]")
    trace(write, [("post", {})], SESSION, name="traces/calls.jsonl")
    top = {"policies": ["mail.json"], "taint_sources": ["read_inbox"]}
    return office(write, top, mode="enforce")


def test_a_typed_call_names_the_winner_the_overridden_and_the_near_misses(cli, workspace):
    typed = ("explain", "--tool", "send", "--arg", "to=a@company.example", "--agent", "clerk")
    data = cli(*typed, "--format", "json").json
    assert (data["effect"], data["rule"]) == ("allow", "known")
    assert data["location"].endswith("mail.json:3")
    assert [each["rule"] for each in data["overridden"]] == ["ask"]
    misses = {each["rule"]: each["why"] for each in data["near_misses"]}
    assert misses.keys() == {"copies", "shout"}
    assert "cc fits '*'" in misses["copies"]
    assert "case matters" in misses["shout"]
    assert data["mode_from"].startswith("department office")
    assert "allow, by known" in cli(*typed).out


def test_a_recorded_call_names_the_call_that_tainted_its_session(cli, workspace):
    data = cli("explain", "--session", "s1", "--call", "3", "--format", "json").json
    assert data["call"]["provenance"] == "untrusted"
    assert (data["tainted_by"]["call"], data["tainted_by"]["tool"]) == (2, "read_inbox")
    assert cli("explain", "--at", "calls.jsonl:4", "--format", "json").json == data
    assert "tainted by call 2" in cli("explain", "--at", "traces/calls.jsonl:4").out
    assert cli("explain", "--at", "calls.jsonl:3", "--format", "json").json["tainted_by"] is None


def test_a_recorded_call_that_names_no_agent_is_decided_as_the_one_given(cli, workspace, write):
    write("bare.jsonl", '{"session": "s", "tool": "send", "args": {}}')
    done = cli(
        "explain", "bare.jsonl", "--at", "bare.jsonl:1", "--agent", "clerk", "--format", "json"
    )
    assert done.json["scope"] == "clerk"


def test_a_timeline_shows_where_the_session_turns(cli, workspace):
    moments = cli("explain", "--session", "s1", "--format", "json").json
    assert [(each["provenance"], each["taints"]) for each in moments] == [
        ("trusted", False),
        ("trusted", True),
        ("untrusted", False),
    ]
    told = cli("explain", "--session", "s1").out
    assert "The agent took 3 actions." in told
    assert "From call 3 the rules know that it has read outside text." in told


def test_failing_closed_is_traced_to_its_rule_and_cause():
    result = explain(standalone(), "bash", {"command": "cat <<'E'\na\nE"})
    assert result.to_json()["failed_on"]["rule"] == "baseline:rm-rf-root"
    assert "here-document" in repr(result)


def test_mode_off_tries_no_rule(workspace):
    result = explain(workspace.with_mode("off"), "post")
    assert (result.decision.effect, result.trials) == ("allow", ())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "one of --tool"),
        (("--tool", "send", "--agent", "clark"), "Did you mean 'clerk'"),
        (("--tool", "send", "--args", "[1]"), "JSON object"),
        (("--tool", "send", "--args", "{to"), "not JSON"),
        (("--session", "s1", "--call", "4"), "has 3 calls"),
        (("--session", "s1", "--provenance", "untrusted"), "go with --tool"),
        (("--session", "nobody"), "no session"),
        (("--at", "calls.jsonl:99"), "no call was read"),
    ],
)
def test_bad_input_names_its_cause(cli, workspace, arguments, message):
    run = cli("explain", *arguments)
    assert run.code == 2
    assert message in run.err


def test_a_policy_displays_as_the_engine_reads_it(write):
    text = "```policy\n- {id: <b>, match: {tools: send}, effect: deny}\n```"
    page = read_policy(write("company.md", text))._repr_html_()
    assert "every call" in page
    assert "ignores the key" in page
    assert "<b>" not in page


def test_the_bench_is_reached_from_a_loaded_workspace(workspace, write):
    loaded = tm.load(workspace.root)
    write("tests/t.yaml", "decisions: [{tool: post, expect: deny}]")
    change = {"remove_rules": ["other"]}
    results = {
        "The rules would refuse this.": loaded.explain("post"),
        "From deny by other": loaded.diff(change),
        "tool-case": loaded.lint(),
        "1 of 1 test passed": loaded.test(),
        "FABAGENT_TAINT_SOURCES=read_inbox": loaded.export(),
        "Protection against interruptions": loaded.suggest(),
        "marks the session": timeline(loaded.replay(), "s1"),
    }
    for words, result in results.items():
        assert words in re.sub("<[^>]+>", "", result._repr_html_())
    assert loaded.diff(change).table.calls.tolist() == [1]
    assert "tool-case" in loaded.lint().table.check.tolist()
    assert timeline(loaded.replay(), "s1").table.loc[2, "taints"]
