"""Each exercise, answered by clicking, in a workspace that its participants have wrecked."""

import shutil
from itertools import permutations

import pytest

import threatmodel as tm
from threatmodel.workshop.lessons import Workshop

OWN_HR = "sources: {cvs: {written_by: stranger}}\nsinks: {offers: {outcome: A false offer}}"


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workshop")
    tm.create_workspace(folder)
    (folder / "departments/hr.yaml").write_text(OWN_HR, "utf-8")
    (folder / "departments/finance.yaml").write_text("sources: [", "utf-8")
    shutil.rmtree(folder / "candidates")
    workshop = Workshop(folder)
    (folder / "my-organization/departments/hr.yaml").write_text(OWN_HR, "utf-8")
    return workshop


def told(question):
    return question.feedback.blocks[0].text


@pytest.mark.parametrize(
    ("lesson", "right", "wrong", "hint"),
    [
        (1, "add-comment", "read-issue", "brings the stranger's text in"),
        (3, "it.passwords", "hr.data_transfers", "HR's own department"),
        (4, "confirm-every-order", "confirm-mail", "interrupts 32 honest sessions"),
        (6, "server closed", "plugin closed", "payment if the plugin is removed."),
        (7, "it", "finance", "With finance switched on"),
        (8, "Bash(python3:*)", "Bash(gh issue view:*)", "allowed 14 calls, but not the one"),
    ],
)
def test_one_choice_is_right_and_each_other_has_its_own_hint(workshop, lesson, right, wrong, hint):
    question, feedback = workshop.exercise(lesson), {}
    for choice in question.choices.options.values():
        question.choices.value = choice
        feedback[choice] = told(question)

    assert [choice for choice, text in feedback.items() if text.startswith("Right.")] == [right]
    assert hint in feedback[wrong]
    assert len(set(feedback.values())) == len(feedback)


@pytest.mark.parametrize(
    ("ticked", "words"),
    [
        ("read_application read_question", "Right."),
        ("read_application", "Not yet. A stranger writes hr.forwarded_letters"),
        ("read_application read_question search_handbook", "Not yet. search_handbook reads"),
    ],
)
def test_ticking_too_few_or_too_many(workshop, ticked, words):
    question = workshop.exercise(2)
    for name in ticked.split():
        question.boxes[name].value = True
    question.check()

    assert told(question).startswith(words)


def test_an_order_is_right_exactly_if_the_general_rule_is_first(workshop):
    question = workshop.exercise(5)
    for order in permutations(question.order):
        for item in reversed(order):
            question.move(item, -1)
            question.move(item, -1)
        question.check()

        assert tuple(question.order) == order
        assert told(question).startswith("Right.") == order[0].startswith("Ask about any")


def test_the_participants_department_is_shown_and_kept_apart(workshop):
    assert [path.sink for path in workshop.mine.workspace.paths()] == ["hr.offers"]
    assert "A false offer" in repr(workshop.mine.inventory())
    assert "hr.offers" not in workshop.company.model.inventory.sinks
    assert workshop.proposal.check().verdict == "ready"


def test_the_command_that_does_both_shows_only_the_rules_that_match(workshop):
    shown = repr(workshop.rules_that_match("uptime; rm -rf /"))

    assert shown.startswith("The rules would allow this.")
    assert "baseline:rm-rf-root" in shown and "fork-bomb" not in shown
