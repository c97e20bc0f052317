"""Changes that a program made read exactly as the file that would hold them."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threatmodel.core.errors import InputError
from threatmodel.policy.languages.engine.documents import rules_from_node
from threatmodel.workspace import candidates
from threatmodel.workspace.candidates import candidate_of, candidate_text, parse_candidate

TEXTS = ["", "a", "no", "100", "1e3", "null", "<<", "!x", "*", "a\nb", "\xa0a", "\ud800", "x" * 130]
texts = st.sampled_from(TEXTS)
scalars = texts | st.sampled_from([None, True, 7, 0.5, date(2027, 1, 1)])
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
rule = st.fixed_dictionaries({"match": st.fixed_dictionaries({"args": values}), "effect": scalars})
scope = st.fixed_dictionaries(
    {}, optional={"rules": st.lists(rule, max_size=3), "taint_sources": values, "mode": scalars}
)


def outcome(read):
    try:
        found = read()
    except InputError as error:
        return str(error)
    written = [each.rules for each in (found.changes, *found.changes.agents.values()) if each.rules]
    rules = [rule for each in written for rule in rules_from_node(each.node, "c").rules]
    return found.changes, found.document.places, [(each.raw, each.location) for each in rules]


def assert_read_as_its_text(changes):
    from_text = outcome(lambda: parse_candidate(candidate_text(changes)))
    assert outcome(lambda: candidate_of(changes)) == from_text


@given(scope, st.dictionaries(st.sampled_from("ab"), scope))
def test_values_errors_and_lines_are_those_of_the_text(top, agents):
    assert_read_as_its_text({"agents": agents, **top})


@pytest.mark.parametrize("depth", [60, 61, 62, 63, 64, 65])
def test_the_limit_on_nesting_is_that_of_the_text(depth):
    nested = "a"
    for _ in range(depth):
        nested = [nested]
    assert_read_as_its_text({"rules": [{"match": nested}]})


def test_ordinary_changes_are_not_written_out(monkeypatch):
    monkeypatch.delattr(candidates, "to_yaml")
    rules = [{"match": {"args": {"to": ["a\nb"]}}, "effect": "ask"}]
    assert candidate_of({"agents": {"a": {"rules": rules}}}).changes.agents["a"].rules
