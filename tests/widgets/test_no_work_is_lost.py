"""Each way in which an author could lose an edit or typed text."""

import pytest

import threatmodel as tm
from threatmodel import api

GOOD = "id: ask-pay\nmatch: {tool: pay}  # Always.\neffect: ask\n"
MISTYPED = "id: ask-send\nmatch: {tool: *}\nreason: A long reason that took a while to write.\n"
SECRET = "hunter" + "2-Xq81LmZp0w"


@pytest.fixture
def simulator(shop):
    simulator = tm.load(shop).simulator()
    simulator.editor.rewrite(GOOD)
    return simulator


def asks(simulator):
    return simulator.replay.summary()["ask"]


def box(simulator, row=None):
    if row is not None:
        simulator.editor.list.value = row
    return simulator.editor.text.shown["text"]


def mistype(simulator):
    simulator.editor.list.value = 2
    simulator.editor.rewrite(MISTYPED)


def change(path, old, new):
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


def test_undo_after_a_mistyped_rule_keeps_the_good_edit_and_redo_has_the_text(simulator, said):
    mistype(simulator)
    simulator.bar.undo.click()
    assert (asks(simulator), box(simulator) == MISTYPED) == (3, False)
    assert "Undone: type in the rule ask-send" in said(simulator.status)
    simulator.bar.redo.click()
    assert box(simulator) == MISTYPED
    assert "Redone: type in the rule ask-send" in said(simulator.status)


def test_typing_a_rule_and_applying_it_are_one_step(shop):
    simulator = tm.load(shop).simulator()
    for end in (5, 20):
        simulator.editor.receive(0, GOOD[:end], apply=False)
    simulator.editor.receive(0, GOOD, apply=True)
    assert simulator.bar.undo.tooltip == "Undo: edit the rule ask-pay"
    simulator.bar.undo.click()
    assert (asks(simulator), simulator.bar.undo.disabled) == (1, True)


def test_a_reload_keeps_the_edits_the_typed_text_and_the_history(simulator, shop):
    mistype(simulator)
    again = tm.load(shop).simulator()
    assert (asks(again), box(again), box(again, 0)) == (3, MISTYPED, GOOD)
    again.bar.undo.click()
    again.bar.undo.click()
    assert asks(again) == 1
    assert len(list(shop.glob(".threatmodel/*.json"))) == 1


def test_a_change_to_the_policy_on_disk_is_merged_with_the_edits(shop):
    app = api.app(shop)
    app.switch_to("Simulator")
    simulator = app.pages["Simulator"]
    simulator.editor.rewrite(GOOD)
    mistype(simulator)
    change(shop / "policies/rules.yaml", "send}, effect: ask", "send}, effect: deny")
    app.switch_to("Paths")
    app.switch_to("Simulator")
    assert (asks(simulator), simulator.replay.summary()["deny"]) == (2, 1)
    assert (box(simulator), simulator.clashes.blocks) == (MISTYPED, ())


@pytest.mark.parametrize(("keep_mine", "counts"), [(True, (3, 0)), (False, (1, 0))])
def test_a_change_on_disk_to_the_same_rule_is_shown_until_one_is_chosen(
    simulator, shop, keep_mine, counts
):
    change(shop / "policies/rules.yaml", "untrusted}, effect: ask", "untrusted}, effect: deny")
    simulator.beat()
    simulator.editor.add()
    again = tm.load(shop).simulator()
    assert "effect: deny" in again.clashes.value and asks(again) == 3
    again.settle(keep_mine)
    assert (asks(again), again.replay.summary()["deny"]) == counts
    assert ("deny" in box(again, 0), again.clashes.blocks) == (not keep_mine, ())
    assert "new-rule-1" in box(again, 3)


def test_undo_takes_one_step_after_another_file_was_touched(simulator, shop):
    simulator.editor.add()
    change(shop / "departments/shop.yaml", "lead", "head")
    simulator.beat()
    simulator.bar.undo.click()
    assert (asks(simulator), len(simulator.editor.list.options)) == (3, 3)


def test_mistyped_text_outlasts_a_click_on_an_effect_a_move_and_its_rules_removal(simulator, shop):
    mistype(simulator)
    simulator.editor.effect.value = "deny"
    simulator.editor.move(-1)
    assert (box(simulator, 0), box(simulator, 1)) == (GOOD, MISTYPED)
    change(shop / "policies/rules.yaml", "ask-send", "other")
    simulator.beat()
    rows = range(len(simulator.editor.list.options))
    assert MISTYPED in [box(simulator, row) for row in rows]


def test_text_that_arrives_after_a_click_on_another_rule_goes_to_its_own(shop):
    simulator = tm.load(shop).simulator()
    edition = simulator.editor.text.shown["edition"]
    other = box(simulator, 1)
    simulator.editor.receive(edition, GOOD, apply=True)
    assert (box(simulator), box(simulator, 0)) == (other, GOOD)


def test_a_double_click_on_remove_removes_one_rule(simulator):
    simulator.editor.remove()
    simulator.editor.remove()
    assert len(simulator.editor.list.options) == 2


def test_masked_parts_are_put_back_wherever_they_are_moved(shop, write, said):
    globs = f"{{a: 'x --password={SECRET} *', b: 'x --password={SECRET[::-1]} *'}}"
    write("shop/policies/rules.yaml", f"- match: {{args: {globs}}}\n  effect: deny\n")
    simulator = tm.load(shop).simulator()
    shown = box(simulator)
    assert SECRET not in shown
    simulator.editor.rewrite(shown.replace("a: 'x --password=[masked 1] *', ", "") + "reason: No.")
    (rule,) = simulator.candidate["rules"]
    assert rule["match"]["args"] == {"b": f"x --password={SECRET[::-1]} *"}
    simulator.editor.rewrite(box(simulator).replace("[masked 2]", "[masked]"))
    assert "a masked part stands for no known text" in said(simulator.status)
    assert simulator.candidate["rules"] == [rule]


def test_edits_wait_for_a_department_that_is_broken_meanwhile(simulator, shop, said):
    simulator.scope.value = "agent:clerk"
    simulator.editor.set_effect("ask")
    before = simulator.candidate
    change(shop / "departments/shop.yaml", "sinks:", "sinks: [")
    simulator.beat()
    assert "no longer has: agent clerk" in said(simulator.alarms)
    simulator.editor.add()
    simulator.bar.undo.click()
    change(shop / "departments/shop.yaml", "sinks: [", "sinks:")
    simulator.beat()
    assert simulator.candidate == before


def test_two_windows_keep_a_draft_each(simulator, shop):
    second = tm.load(shop).simulator()
    second.editor.remove()
    simulator.editor.add()
    third = tm.load(shop).simulator()
    sizes = {len(third.editor.list.options)}
    third.bar.opener.index = len(third.bar.opener.options) - 1
    assert sizes | {len(third.editor.list.options)} == {2, 4}


def test_a_draft_that_cannot_be_kept_or_read_is_said_and_left_alone(simulator, shop, write, said):
    (draft,) = shop.glob(".threatmodel/*.json")
    draft.write_text("{", "utf-8")
    again = tm.load(shop).simulator()
    again.editor.add()
    assert draft.read_text("utf-8") == "{"
    (shop / ".threatmodel").rename(shop / "elsewhere")
    write("shop/.threatmodel", "")
    again.editor.add()
    assert "a reload would lose it" in said(again.alarms)
