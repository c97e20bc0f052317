"""Candidates as documents, and a screen that says no more than is so."""

import re
from base64 import b64decode

import pytest

import threatmodel as tm
from threatmodel import api
from threatmodel.widgets.bench.on_disk import meaning

GOOD = "# Money.\nid: ask-pay\nmatch: {tool: pay}  # Always.\neffect: ask\n"
THEIRS = """\
    # What the auditors asked for.
    remove_rules:
      - allow-send  # It does nothing.
    agents:
      clerk:
        tools: [read_mail, pay]  # No more letters.
        rules:
          # Not after mail.
          - {id: no-pay, match: {tool: pay}, effect: deny}
"""


@pytest.fixture
def simulator(shop):
    simulator = tm.load(shop).simulator()
    simulator.editor.rewrite(GOOD)
    return simulator


def save_as(simulator, name, **options):
    simulator.bar.name.value = name
    simulator.bar.save_as(**options)


def downloads(panel):
    found = re.findall(r'download="([^"]+)" href="[^,]+,([^"]*)"', panel.value)
    return {name: b64decode(data).decode() for name, data in found}


def test_a_saved_candidate_opens_again_with_its_comments_and_saves_under_its_name(simulator, shop):
    save_as(simulator, "mine")
    simulator.bar.opener.value = ""
    assert simulator.candidate == {}
    simulator.bar.opener.value = "mine.yaml"
    assert simulator.editor.text.shown["text"] == GOOD
    assert simulator.bar.title.value == "Candidate: mine.yaml (saved)"
    simulator.editor.set_effect("deny")
    assert simulator.bar.title.value == "Candidate: mine.yaml with unsaved changes"
    simulator.bar.save()
    saved = tm.load(shop).with_candidate(shop / "candidates/mine.yaml")
    assert saved.replay().summary()["deny"] == 2


@pytest.mark.parametrize("opened", [True, False])
def test_a_candidate_saved_on_top_of_another_stands_alone(shop, write, opened):
    theirs, workspace = write("shop/candidates/theirs.yaml", THEIRS), tm.load(shop)
    simulator = (workspace if opened else workspace.with_candidate(theirs)).simulator()
    if opened:
        simulator.bar.opener.value = "theirs.yaml"
    assert simulator.bar.title.value == "Candidate: theirs.yaml (saved)"
    simulator.editor.rewrite(GOOD)
    save_as(simulator, "both")
    alone = workspace.with_candidate(shop / "candidates/both.yaml")
    assert meaning(alone.model) == meaning(simulator.bench.workspace)
    assert [path.gate for path in alone.paths()] == ["deny"]
    text = (shop / "candidates/both.yaml").read_text("utf-8")
    comments = ("auditors", "It does nothing", "No more letters", "Not after mail", "Always")
    assert [text.count(comment) for comment in comments] == [1] * 5


def test_several_candidates_and_a_mode_for_this_run_are_all_in_the_saved_file(shop, write):
    changes = [write("a.yaml", THEIRS), {"taint_sources": ["read_mail"]}]
    given = tm.load(shop).with_candidates(changes).with_mode("enforce")
    save_as(given.simulator(), "all")
    alone = tm.load(shop).with_candidate(shop / "candidates/all.yaml")
    assert meaning(alone.model) == meaning(given.model)


def test_saved_is_shown_only_while_the_file_holds_what_is_on_show(simulator, shop, said):
    def says_saved():
        return "(saved)" in simulator.bar.title.value or "Saved" in said(simulator.status)

    save_as(simulator, "mine")
    assert says_saved()
    simulator.bar.undo.click()
    assert not says_saved()
    simulator.bar.redo.click()
    assert says_saved()
    simulator.editor.rewrite("match: *")
    assert not says_saved()
    simulator.editor.discard()
    simulator.bar.save()
    (shop / "candidates/mine.yaml").unlink()
    simulator.beat()
    assert not says_saved()


def test_a_file_that_someone_changed_is_replaced_only_when_asked_and_is_kept(
    simulator, shop, write, said
):
    save_as(simulator, "mine")
    theirs = write("shop/candidates/mine.yaml", "mode: enforce")
    simulator.bar.save()
    assert "changed by someone else" in said(simulator.bar.answer)
    assert theirs.read_text("utf-8") == "mode: enforce"
    simulator.bar.save_as(replacing=True)
    assert "ask-pay" in theirs.read_text("utf-8")
    assert (shop / ".replaced/rules/1-mine.yaml").read_text("utf-8") == "mode: enforce"


@pytest.mark.parametrize(
    ("name", "cause"),
    [(" ", "Type a name"), (".yaml", "Type a name"), ("é" * 200, "too long"), ("a?", "plain file")],
)
def test_a_name_that_cannot_be_a_files_is_explained(simulator, said, name, cause):
    save_as(simulator, name)
    assert cause in said(simulator.bar.answer)


def test_the_file_that_is_named_works_for_a_name_with_a_space(
    simulator, shop, said, cli, monkeypatch
):
    save_as(simulator, "Ann's v1.2")
    monkeypatch.chdir(shop)
    option = "--candidate", re.search(r"Saved as (.+\.yaml)", said(simulator.status))[1]
    assert cli("replay", *option, "--format", "json").json["ask"] == 3


def test_a_comparison_with_another_candidate_is_what_the_figures_are_told_from(simulator, write):
    write("shop/candidates/theirs.yaml", THEIRS)
    simulator.beat()
    simulator.bar.show_comparison()
    assert (
        "▲ from 1" in simulator.figures.value
        and "0 weaker, 1 stronger" in simulator.bar.answer.value
    )
    simulator.bar.other.value = "theirs.yaml"
    assert "▼ from 2" in simulator.figures.value and "2 weaker" in simulator.bar.answer.value


@pytest.mark.parametrize("language", ["engine", "opencode"])
def test_the_export_follows_the_draft(simulator, language):
    simulator.bar.show_export()
    simulator.bar.language.value = language
    simulator.editor.rewrite("{match: {tool: bash, args: {command: fresh *}}, effect: deny}")
    assert any("fresh" in text for text in downloads(simulator.bar.answer).values())


def test_paths_and_the_report_show_the_simulators_candidate_and_name_it(shop):
    app = api.app(shop)
    app.switch_to("Simulator")
    app.pages["Simulator"].editor.rewrite(GOOD)
    save_as(app.pages["Simulator"], "mine")
    app.switch_to("Paths")
    assert {path.gate for path in app.pages["Paths"].listed} == {"ask"}
    assert (
        "mine.yaml" in app.title.value
        and "mine.yaml" in app.pages["Paths"].graph.screen["made_with"]
    )
    app.switch_to("Report")
    app.pages["Report"].make()
    (report,) = downloads(app.pages["Report"].link).values()
    assert "mine.yaml" in report and "mine.yaml" in app.title.value


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_rule_that_blocks_every_call_is_never_shown_as_an_improvement(shop, write, said, on_disk):
    rule = "- {match: {tool: pay}, effect: Deny}"
    if on_disk:
        write("shop/policies/rules.yaml", rule)
    simulator = tm.load(shop).simulator()
    simulator.editor.rewrite(rule)
    tiles = re.findall(r"<b>(\d+)</b>.*?<div>(.*?)</div>", simulator.figures.value, re.DOTALL)
    assert {("4", "denies"), ("4", "blocked by an error")} <= set(tiles)
    assert ("3", "honest sessions interrupted") in tiles
    assert "block 4 of 4 calls, in 3 of 3 honest sessions" in said(simulator.alarms)


def test_with_traces_and_no_department_the_app_opens_on_a_simulator_that_works(shop, said):
    (shop / "departments/shop.yaml").unlink()
    simulator = api.app(shop).pages["Simulator"]
    simulator.editor.rewrite(GOOD)
    assert simulator.replay.summary()["ask"] == 3
    assert simulator.paths is None and "paths" not in simulator.figures.value
