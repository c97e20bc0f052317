"""The backend leaves out `_` arguments, and decides calls to its MCP server a second time."""

import json
import random

import pytest

import threatmodel as tm
from tests import plain_engine
from tests.small_policies import alone, office, rule
from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import final_decision
from threatmodel.workspace.candidates import candidate_of

TOOLS = ["query", "fabagent_query", "fabagent_bash", "fabagent_org_policies", "fabagent_", "bash"]
NAMES = ["to", "_to", "__", "t_"]
NO_QUERY = rule("no-query", "deny", "query")
RIVAL = rule("rival", "deny", args={"*": "*@rival.example"})


def plainly(rules, call, mode, default):
    """Each request as the engine builds it, put to the plain evaluator."""

    def ask(request):
        if request["origin"] == "backend":
            seen = {name: value for name, value in request["args"].items() if name[0] != "_"}
            request = {**request, "args": seen}
        return plain_engine.decide(rules, request, mode, default)

    first = ask(call)
    served = {"fabagent_query": "query", "fabagent_bash": "bash"}.get(call["tool"])
    if first["enforced"] or call["origin"] == "backend" or not served:
        return first
    second = ask({**call, "tool": served, "provenance": "trusted", "origin": "backend"})
    return max(
        first,
        second,
        key=lambda each: ["allow", "ask", "deny"].index(each["effect"]) + each["enforced"],
    )


def some_rule(chance, number):
    match = {
        "tool": chance.choice([*TOOLS, "*query", "org_policies", "*"]),
        "provenance": chance.choice(["trusted", "untrusted"]),
        "source": chance.choice(["workstation", "backend"]),
        "args": {chance.choice([*NAMES, "*", "_*", "?to"]): chance.choice("ab*")},
    }
    kept = {key: value for key, value in match.items() if chance.random() < 0.5}
    return {"id": f"r{number}", "match": kept, "effect": chance.choice(["allow", "ask", "deny"])}


def some_call(chance):
    args = {name: chance.choice("ab") for name in chance.sample(NAMES, 2)}
    origin = chance.choice(["workstation", "workstation", "backend"])
    return {
        "tool": chance.choice(TOOLS),
        "args": args | {"command": chance.choice(["ls", "ls", "mkfs a", "X=1"])},
        "origin": origin,
        "provenance": "trusted" if origin == "backend" else chance.choice(["trusted", "untrusted"]),
    }


def test_replay_and_single_calls_agree_with_the_plain_engine(trace):
    chance = random.Random(12)
    calls = [some_call(chance) for _ in range(120)]
    lines = [
        {"tool": each["tool"], "args": each["args"], "origin": each["origin"]}
        | {"session": f"s{number}", "recorded_provenance": each["provenance"]}
        for number, each in enumerate(calls)
    ]
    traces, overruled = tm.read_traces(trace(*lines)), 0
    for _ in range(40):
        rules = [some_rule(chance, number) for number in range(4)]
        mode, default = chance.choice(["dry_run", "enforce"]), chance.choice(["allow", "ask"])
        settings = candidate_of({"mode": mode, "default_effect": default})
        workspace = alone(*rules).with_candidate(settings)
        expected = [plainly(rules, call, mode, default) for call in calls]
        table = tm.replay(traces, workspace, recorded_provenance=True).rows
        assert table.select("effect", "rule", "enforced", "fail_closed").to_dicts() == expected
        single = [final_decision(workspace.scope().ruleset, Call(**call)) for call in calls]
        assert [(each.effect, each.rule_id, each.enforced) for each in single] == [
            (each["effect"], each["rule"], each["enforced"]) for each in expected
        ]
        overruled += sum(each.second for each in single)
    assert overruled > 100


def test_a_backend_agents_hidden_argument_gets_past_a_rule(replayed, write):
    workspace = office(write, {"rules": [RIVAL]}, {"origin": "backend"})
    calls = [
        {"tool": "send", "agent": "clerk", "args": {n: "a@rival.example"}} for n in ("_cc", "cc")
    ]
    assert list(replayed(*calls, rules=workspace).rows["effect"]) == ["allow", "deny"]


def test_the_backends_refusal_is_a_result_and_so_marks_the_session(replayed):
    def provenance(refused):
        workspace = alone(rule("no", "deny", refused)).with_taint_sources(["fabagent_query"])
        table = replayed("fabagent_query", "write", rules=workspace.with_mode("enforce")).rows
        assert table["enforced"][0]
        return table["provenance"][1]

    assert (provenance("query"), provenance("fabagent_query")) == ("untrusted", "trusted")


@pytest.mark.parametrize(
    ("call", "argument", "certain"),
    [
        ({"tool": "fabagent_query"}, "sql", False),
        ({"tool": "fabagent_query"}, "_sql", True),
        ({"tool": "query", "origin": "backend"}, "_sql", True),
        ({"tool": "query"}, "_sql", False),
    ],
)
def test_unrecorded_arguments_matter_only_if_a_rule_could_see_them(
    replayed, call, argument, certain
):
    rules = [rule("drop", "deny", "query", args={argument: "drop *"})]
    assert replayed({**call, "args": None}, rules=rules).rows["certain"][0] == certain


def test_explain_shows_the_second_decision_and_the_hidden_argument(cli, write):
    policy = write("p.json", json.dumps([RIVAL, NO_QUERY]))
    twice = ("explain", "--policy", policy, "--tool", "fabagent_query")
    told = cli(*twice, "--format", "json").json
    assert (told["effect"], told["rule"], told["second_decision"]) == ("deny", "no-query", True)
    assert "decides it again as query" in " ".join(cli(*twice).out.split())

    hidden = ("--tool", "send", "--origin", "backend", "--arg", "_cc=a@rival.example")
    told = cli("explain", "--policy", policy, *hidden, "--format", "json").json
    assert told["effect"] == "allow"
    assert "the backend leaves out _cc" in told["near_misses"][0]["why"]


def test_expectations_are_held_to_both(cli, write):
    office(write, {"rules": [RIVAL, NO_QUERY]})
    tests = [
        {"tool": "fabagent_query", "expect": "deny", "rule": "no-query"},
        {
            "tool": "send",
            "origin": "backend",
            "args": {"_cc": "a@rival.example"},
            "expect": "allow",
        },
    ]
    write("tests/backend.yaml", json.dumps({"decisions": tests}))
    run = cli("test")
    assert run.code == 0, run.out + run.err
