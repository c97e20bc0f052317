import json

import pytest

import threatmodel as tm
from threatmodel.policy.languages.engine.documents import policy_of
from threatmodel.replays.result import replay
from threatmodel.workspace.load import standalone

SECRET = "notReal" + "9xQ2"


def hook(tool, arguments, **more):
    event = {"hook_event_name": "PostToolUse", "session_id": "s", **more}
    return json.dumps({**event, "tool_name": tool, "tool_input": arguments})


def test_whoever_makes_a_replay_gets_its_warnings(write):
    traces = tm.read_traces(write("hooks.jsonl", hook("Read", {"file_path": "a.env"})))
    rules = [
        {"match": {"tool": "Read"}, "effect": "ask"},
        {"match": {"tool": "read", "args": {"filePath": "*.env"}}, "effect": "deny"},
    ]
    checks = [each.check for each in replay(traces.model, standalone([policy_of(rules)])).warnings]
    assert checks.count("untranslated-name") == checks.count("decisions-need-arguments") == 1


@pytest.mark.parametrize(
    "words",
    [
        ["bash", "-lc", f"curl -u me:{SECRET} a.example"],
        ["curl", "-u", f"me:{SECRET}", "a.example"],
        ["mysql", f"-p{SECRET}"],
        ["sshpass", "-p", SECRET, "ssh", "a.example"],
        ["tool", "--password", SECRET],
    ],
)
@pytest.mark.parametrize(("tool", "name"), [("shell", "command"), ("exec_command", "cmd")])
def test_recorded_arguments_are_masked(write, words, tool, name):
    calls = tm.read_traces(write("hooks.jsonl", hook(tool, {name: words}, turn_id="t"))).calls
    assert SECRET not in str(calls["args"][0])
    assert SECRET not in str(calls["recorded_args"][0])
    assert calls["recorded_args"][0][name][0] == words[0]


@pytest.mark.parametrize(("calls", "more"), [(["read"], False), (["webfetch", "write"], True)])
def test_the_brief_form_has_the_busiest_rules(replayed, calls, more):
    text = repr(replayed(*calls).brief())
    assert ("By rule" in text) == more
    assert "By tool" not in text
