from hypothesis import given, settings
from hypothesis import strategies as st

from tests import plain_engine, strategies
from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.languages.engine.documents import parse_markdown, policy_of
from threatmodel.policy.languages.lookup import ENGINE


def answer(ruleset, call):
    decision = decide_call(ruleset, Call(**call))
    return {
        "effect": decision.effect,
        "rule": decision.rule_id,
        "enforced": decision.enforced,
        "fail_closed": decision.fail_closed,
    }


def test_every_recorded_answer_of_the_real_engine_is_reproduced():
    checked = 0
    for case in plain_engine.engine_cases():
        policy = parse_markdown(case["policy"])
        settings = case["mode"], case["default_effect"]
        ruleset = ENGINE.combine([policy], *settings)
        for call in case["calls"]:
            expected = call.pop("expect")
            assert answer(ruleset, call) == expected, (case["name"], call)
            if not policy.problems:
                raw = [rule.raw for rule in policy.rules]
                assert plain_engine.decide(raw, call, *settings) == expected, (case["name"], call)
            checked += 1
    assert checked > 5000


@settings(max_examples=200)
@given(
    strategies.rules, st.lists(strategies.calls, min_size=3), strategies.modes, strategies.effects
)
def test_it_agrees_with_the_plain_evaluator(rules, calls, mode, default_effect):
    ruleset = ENGINE.combine([policy_of(rules)], mode, default_effect)
    for call in calls:
        assert answer(ruleset, call) == plain_engine.decide(rules, call, mode, default_effect)


def test_a_later_allow_does_not_rescue_a_call_that_failed_closed():
    rules = [
        {"id": "limit", "match": {"tool": "pay", "args": {"amount": 100}}, "effect": "ask"},
        {"match": {}, "effect": "allow"},
    ]
    ruleset = ENGINE.combine([policy_of(rules)])
    decision = decide_call(ruleset, Call("pay"))
    assert (decision.effect, decision.enforced, decision.rule) == ("deny", True, None)
    assert "limit is malformed: 'amount' must be quoted text" in decision.reason
    assert decide_call(ruleset, Call("read")).effect == "allow"
