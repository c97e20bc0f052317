import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import plain_engine, strategies
from threatmodel.policy.columns import commands as parsed_columns
from threatmodel.policy.columns.answers import CallColumns, TableFacts
from threatmodel.policy.columns.arrays import fitting_each
from threatmodel.policy.conditions import AnyProgram, ArgumentFits, ToolFits
from threatmodel.policy.evaluate import decide
from threatmodel.policy.globs import fits
from threatmodel.policy.languages.engine.documents import parse_markdown, policy_of
from threatmodel.policy.languages.lookup import ENGINE


def columns_of(calls):
    tools = pl.Series([call["tool"] for call in calls])
    return CallColumns(tools, pl.Series([json.dumps(call["args"]) for call in calls]))


def those(calls, key, value):
    return sum(1 << row for row, call in enumerate(calls) if call[key] == value)


def decided(ruleset, calls, columns=None):
    columns = columns or columns_of(calls)
    columns.expect({ruleset: columns.everything})
    answers = [None] * len(calls)
    for provenance in ("trusted", "untrusted"):
        facts = TableFacts(columns, provenance, those(calls, "origin", "backend"))
        for each, chosen in decide(
            ruleset, facts, those(calls, "provenance", provenance)
        ).decisions:
            for row in range(len(calls)):
                if chosen >> row & 1:
                    answers[row] = {
                        "effect": each.effect,
                        "rule": each.rule_id,
                        "enforced": each.enforced,
                        "fail_closed": each.fail_closed,
                    }
    return answers


def test_every_answer_of_the_real_engine_is_reproduced():
    cases = list(plain_engine.engine_cases())
    assert len(cases) > 200
    for case in cases:
        ruleset = ENGINE.combine(
            [parse_markdown(case["policy"])], case["mode"], case["default_effect"]
        )
        expected = [call["expect"] for call in case["calls"]]
        assert decided(ruleset, case["calls"]) == expected, case["name"]


@settings(max_examples=60)
@given(
    st.lists(strategies.rules, min_size=2, max_size=3),
    st.lists(strategies.calls, min_size=1, max_size=12),
    strategies.effects,
)
def test_kept_answers_agree_with_the_plain_evaluator_as_rules_change(edits, calls, default):
    columns = columns_of(calls)
    for rules in edits:
        expected = [plain_engine.decide(rules, call, "enforce", default) for call in calls]
        assert (
            decided(ENGINE.combine([policy_of(rules)], "enforce", default), calls, columns)
            == expected
        )


@pytest.mark.parametrize(
    ("text", "glob"),
    [
        ("NaN", "nan"),
        ("1e999", "inf"),
        ("1E2", "100.0"),
        ("-0", "0"),
        ("123456789012345678901234567890", "123456789012345678901234567890"),
        ('"a\\ud800b"', "a?b"),
        ('"a\\u0000b"', "a?b"),
        ('{"k": [null, "it\'s"]}', "{'k': [[]None, \"it's\"]}"),
    ],
)
def test_a_value_is_matched_as_python_writes_it(text, glob):
    columns = CallColumns(pl.Series(["t", "t"]), pl.Series([f'{{"v": {text}}}', '{"v": "x"}']))
    assert columns.holds(ArgumentFits("v", (glob,)), 0b11) == 0b01


def test_a_glob_too_large_for_polars_is_still_matched():
    columns = columns_of([{"tool": "t", "args": {"v": "a" * size}} for size in (20_000, 19_999)])
    assert columns.holds(ArgumentFits("v", ("?" * 20_000,)), 0b11) == 0b01


def test_a_large_table_keeps_each_answer_with_its_call():
    calls = [{"tool": f"t{n % 3}", "args": {"n": n, "same": "x"}} for n in range(45_000)]
    columns = columns_of(calls)
    among = columns.holds(ToolFits(("t[01]",)), columns.everything)
    expected = sum(1 << n for n in range(777, 45_000, 1000) if n % 3 != 2)
    assert columns.holds(ArgumentFits("*", ("*777",)), among) == expected


def test_a_command_is_parsed_once_and_only_when_a_rule_reaches_it(monkeypatch):
    parsed, parse = [], parsed_columns.parse_commands
    monkeypatch.setattr(
        parsed_columns, "parse_commands", lambda texts: parsed.extend(texts) or parse(texts)
    )
    commands = [("bash", "ls"), ("bash", "ls"), ("ssh", "ls"), ("ssh", "pwd")]
    columns = columns_of([{"tool": tool, "args": {"command": text}} for tool, text in commands])
    assert columns.holds(ArgumentFits("command", ("l*",)), 0b1111) == 0b0111
    assert parsed == []
    assert columns.holds(AnyProgram(("*",)), 0b0011) == 0b0011
    assert parsed == ["ls"]
    assert columns.holds(AnyProgram(("*",)), 0b1111) == 0b1111
    assert parsed == ["ls", "pwd"]


inner_globs = st.text("ab*?", min_size=3, max_size=6).map("*{}".format)


@settings(max_examples=40)
@given(
    st.lists(
        st.lists(inner_globs | st.sampled_from(["*aba*", "ab*", "b"]), max_size=2),
        min_size=6,
        max_size=10,
    ),
    st.lists(st.text("ab", max_size=8), min_size=1, max_size=20),
)
def test_globs_searched_for_together_fit_what_each_fits_alone(drawn, texts):
    wanted = [*map(tuple, drawn), ("*aab*",), ("*bba",), ("*abb?",), ("*bab*a", "*aaa")]
    found = [positions.tolist() for positions in fitting_each(pl.Series(texts), wanted)]
    assert found == [[n for n, text in enumerate(texts) if fits(each, text)] for each in wanted]


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.text("ab\0\x7f*?é", max_size=3), max_size=2), max_size=10),
    st.lists(st.text("abc\0\x7f\x80*é\U0010ffff", max_size=4), max_size=30),
)
def test_many_starts_looked_up_in_sorted_texts_fit_what_each_fits_alone(drawn, texts):
    starts = [(a + b, f"{a}{b}a*", f"{b}*") for a in "ab\0\x7f" for b in "ab\0\x7f"]
    wanted = [*map(tuple, drawn), *starts]
    found = [each.tolist() for each in fitting_each(pl.Series(texts, dtype=pl.String), wanted)]
    assert found == [[n for n, text in enumerate(texts) if fits(each, text)] for each in wanted]
