import json
from xml.etree import ElementTree

import pytest

from tests.small_policies import office, rule
from threatmodel.rules.expectations.outcomes import run_tests

RULES = [
    rule("ask", "ask", ["send", "post"], provenance="untrusted"),
    rule("known", "allow", "send", args={"to": "['a@company.example']"}),
    rule("keys", "deny", "rotate"),
]


@pytest.fixture
def workspace(write):
    rules = json.loads(json.dumps(RULES).replace("['a", "[[]'a"))
    return office(write, {"rules": rules, "taint_sources": ["read_inbox"]})


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("decisions: [{tool: send, provenance: Untrusted, expect: ask, rule: ask}]", True),
        ("decisions: [{tool: send, provenance: untrusted, expect: ask, rule: keys}]", False),
        ("decisions: [{tool: send, expect: [ask, deny]}]", False),
        (
            "decisions: [{tool: send, args: {to: [a@company.example]}, expect: allow,rule: known}]",
            True,
        ),
        ("decisions: [{tool: bash, args: {command: 'time ls'}, expect: deny}]", False),
        ("decisions: [{tool: bash, args: {command: 'time ls'}, expect: fail_closed}]", True),
        ("gates: [{source: office.inbox, sink: office.chat, expect: ask}]", True),
        ("gates: [{sink: office.notes, expect: [ask, deny, no_path]}]", False),
        ("gates: [{source: office.staff, sink: office.notes, expect: no_path}]", True),
    ],
)
def test_an_expectation_passes_only_if_it_holds(workspace, write, text, passes):
    assert run_tests(workspace, write("t.yaml", text)).passed == passes


def test_arguments_keep_their_types(write):
    workspace = office(write, {"rules": [rule("flag", "deny", args={"x": ["True", "[[]5]"]})]})
    lines = [("true", "deny"), ("'true'", "allow"), ("[5]", "deny"), ("['5']", "allow")]
    text = "".join(f"- {{tool: a, args: {{x: {x}}}, expect: {effect}}}\n" for x, effect in lines)
    assert run_tests(workspace, write("t.yaml", f"decisions:\n{text}")).passed


def test_a_gate_that_holds_only_because_the_policy_is_broken_fails_the_run(write):
    workspace = office(write, {"rules": [{"match": {}}]})
    run = run_tests(workspace, write("t.yaml", "gates: [{sink: office.mail, expect: deny}]"))
    assert not run.passed
    assert ElementTree.fromstring(run.to_junit()).get("failures") == "1"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no 'decisions'"),
        ("decisions:\n- {tool: send}", "t.yaml:2"),
        ("decisions:\n- {tool: send, expect: asc}", "Did you mean 'ask'"),
        ("decisions:\n- {tool: send, arg: {}, expect: ask}", "Did you mean 'args'"),
        ("decisions:\n- {tool: send, agent: clark, expect: ask}", "Did you mean 'clerk'"),
        ("gates:\n- {sink: office.male, expect: no_path}", "Did you mean 'office.mail'"),
    ],
)
def test_a_mistake_in_a_test_is_bad_input(cli, workspace, write, text, message):
    run = cli("test", write("t.yaml", text))
    assert run.code == 2
    assert message in run.err


def test_having_no_tests_does_not_pass(cli, workspace):
    assert cli("test").code == 2


def test_junit_has_a_case_for_each_test_and_the_same_exit_code(cli, workspace, write):
    write(
        "tests/mail.yaml",
        r"""
        decisions:
          - {name: "<é> & \x01", tool: send, expect: deny}
          - {tool: rotate, expect: deny}
        """,
    )
    run = cli("test", "--format", "junit")
    failed, passed = ElementTree.fromstring(run.out).iter("testcase")
    assert failed.get("name").startswith("<é> &")
    assert failed.find("failure").get("message") == "expected deny, got allow by no rule"
    assert passed.find("failure") is None
    assert run.code == cli("test").code == cli("test", "--format", "json").code == 1


def test_mutants_that_no_test_notices_come_with_tests_that_would(cli, workspace, write):
    decisions = [{"tool": "rotate", "expect": "deny"}]
    write("tests/t.yaml", json.dumps({"decisions": decisions}))
    run = cli("test", "--mutate", "--format", "json")
    unnoticed = {(each["rule"], each["change"]) for each in run.json["unnoticed"]}
    assert run.code == 1
    assert unnoticed >= {
        ("ask", "deleted"),
        ("ask", "allow in place of ask"),
        ("ask", "without the tool 'post'"),
        ("known", "moved to the top"),
        ("known", "whatever 'to' is"),
    }
    # Its deletion is noticed, and its place makes no difference.
    assert "keys" not in {name for name, _ in unnoticed}
    assert "would notice them" in cli("test", "--mutate").out

    decisions += [each["missing_test"] for each in run.json["unnoticed"]]
    write("tests/t.yaml", json.dumps({"decisions": decisions}))
    assert cli("test", "--mutate").code == 0


def test_a_gate_test_notices_mutants_too(workspace, write):
    file = write("t.yaml", "gates: [{sink: office.keys, expect: deny}]")
    fates = {
        m.change: m.fate
        for m in run_tests(workspace, file, mutate=True).mutants
        if m.rule.id == "keys"
    }
    assert (fates["deleted"], fates["moved to the top"]) == ("noticed", "equivalent")
