import pytest

import threatmodel as tm
from threatmodel.widgets.rule_menus.choices import arguments_of

PUSHES = [("s", "bash", {"command": each}) for each in ("git push", "git push a", "git status")]


def choose(simulator, effect, tool, *condition):
    menus = simulator.menus
    simulator.show_view("New rule")
    menus.effect.value, menus.tool.value = effect, tool
    if condition:
        menus.add_condition()
        _, test, value, _ = menus.conditions.children[0].children
        test.value, value.value = condition
    return menus


def type_in(simulator, text):
    simulator.editor.receive(simulator.editor.text.shown["edition"], text, apply=False)
    return simulator.lint.panel.value


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("r.yaml", "# Ours.\n- {match: {tool: x}, effect: ask}\n"),
        ("settings.json", {"permissions": {"allow": ["Bash"]}}),
        ("opencode.json", '{\n  // Ours.\n  "permission": {"edit": "ask"}\n}'),
        ("a.rules", '# Ours.\nprefix_rule(pattern=["ls"], decision="allow")\n'),
    ],
)
def test_menus_build_a_rule_in_each_language_and_comments_stay(simulate, name, rules):
    simulator = simulate(name, rules, *PUSHES)

    menus = choose(simulator, "deny", "bash", "starts with the words", "git push")
    assert "Changes 2 recorded calls" in menus.panel.value
    assert simulator.candidate == {}
    menus.take(menus.offer)

    assert simulator.replay.decisions["effect"].tolist() == ["deny", "deny", "allow"]
    texts = "".join(simulator.bench.trial.texts(simulator.editor.place))
    assert ("Ours." in texts) == ("Ours." in rules)


def test_a_rule_that_the_language_cannot_say_is_refused_with_the_reason(simulate, said):
    simulator = simulate("a.rules", 'prefix_rule(pattern=["ls"], decision="allow")', *PUSHES)

    menus = choose(simulator, "deny", "webfetch")

    assert "cover only commands" in said(menus.panel)
    assert menus.offer is None


def test_menus_notice_a_misspelt_tool_and_an_empty_value(shop, said):
    simulator = tm.load(shop).simulator()

    assert "Did you mean" in choose(simulator, "ask", "sedn").panel.value
    assert "and a value" in said(choose(simulator, "ask", "send", "is", "").panel)


def test_menus_offer_recorded_values_but_no_credential(simulate):
    simulator = simulate("r.yaml", "[]", ("s", "login", {"user": "ann", "password": "hunter2-abc"}))

    assert arguments_of(simulator.bench, "login") == {"user": ["ann"], "password": []}


def test_lint_follows_the_typing_before_it_is_applied(shop):
    simulator = tm.load(shop).simulator()

    assert "Did you mean" in type_in(simulator, "{id: a, match: {tool: read_mial}, effect: ask}")
    assert "also has the id" in type_in(
        simulator, "{id: ask-send, match: {tool: pay}, effect: ask}"
    )
    assert "Not a rule yet" in type_in(simulator, "{id: a, match: ")
    assert "nothing new" in type_in(simulator, "{id: a, match: {tool: pay}, effect: ask}")
    assert simulator.candidate == {}


@pytest.mark.parametrize(
    ("name", "rules", "tool"),
    [
        ("r.yaml", "- {match: {tool: send_paymnet}, effect: ask}", "send_payment"),
        ("settings.json", {"permissions": {"ask": ["mcp__bank__paymnet"]}}, "mcp__bank__payment"),
    ],
)
def test_without_a_department_the_traces_tell_a_misspelt_tool(simulate, name, rules, tool):
    simulator = simulate(name, rules, ("s", tool, {}))

    assert [each.remedy for each in simulator.lint.linted.old] == [f"Did you mean '{tool}'?"]


def test_scopes_that_never_meet_may_share_an_id(shop):
    rule = {"id": "small-change", "match": {"tool": "pay"}, "effect": "deny"}
    (shop / "departments/other.yaml").write_text("department: other\n")

    def repeats(department):
        changed = tm.load(shop).with_candidate({"departments": {department: {"rules": [rule]}}})
        return sum(each.check == "repeated-id" for each in changed.lint().findings)

    assert (repeats("other"), repeats("shop")) == (0, 1)
