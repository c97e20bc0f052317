import re

import pytest

import threatmodel as tm
from threatmodel.paths.picture.svg import picture_svg
from threatmodel.workshop.guide import Guide

VIEWS = ("inventory", "paths", "recorded_work", "rules", "controls", "decision", "report")
SUPPORT = """\
    sources: {mail: {written_by: stranger}}
    sinks: {refunds: {outcome: A false refund, severity: high, tier: confirm}}
"""
CALL = '{{"session": "a", "agent": "clerk", "tool": "{}", "args": {{}}}}\n'


@pytest.fixture
def guide(tmp_path):
    tm.create_workspace(tmp_path, empty=True)
    return Guide(tmp_path)


def next_step(guide):
    return guide.next_step().advice.blocks[0].text


def test_an_empty_workspace_is_told_where_to_start(guide):
    assert next_step(guide).startswith("Next: Describe a department")
    assert {repr(getattr(guide, view)()).strip() for view in VIEWS} == {guide.if_empty}


@pytest.mark.parametrize("file", ["organization.yaml", "departments/legal.yaml"])
def test_a_broken_file_is_named_by_every_view_and_stops_none(guide, write, file):
    write(file, "sources: [")

    assert file.rpartition("/")[2].removesuffix(".yaml") in next_step(guide)
    for view in VIEWS:
        assert file.rpartition("/")[2] in repr(getattr(guide, view)())
    guide.departments()


def test_traces_lead_to_a_draft_and_so_does_a_tool_that_nobody_listed(guide, write):
    write("traces/first.jsonl", CALL.format("pay"))
    for lacking in ("Draft a first department", "clerk calls tools that it does not list: wire"):
        step = guide.next_step()
        assert lacking in step.advice.blocks[0].text
        step.name.value = "R&D/QA"
        step.draft()
        assert "confirm any guesses" in step.advice.blocks[0].text
        write("traces/second.jsonl", CALL.format("wire"))

    assert set(guide.workspace.model.inventory.tools) == {"R&D/QA.pay", "R&D/QA.wire"}


def test_the_report_says_where_it_is_and_can_be_written_again(guide, write, tmp_path):
    write("departments/support.yaml", SUPPORT)
    assert str(tmp_path / "report.html") in repr(guide.report())

    write("departments/support.yaml", SUPPORT.replace("A false refund", "A refund twice"))
    guide.report()

    assert "A refund twice" in (tmp_path / "report.html").read_text("utf-8")


def test_a_mild_warning_is_told_by_one_view_each_time_that_it_runs(guide, write):
    write("departments/support.yaml", SUPPORT)

    told = ["IT has yet to" in repr(view()) for view in (guide.paths, guide.controls, guide.paths)]

    assert told == [True, False, True]


def test_unsaved_edits_outlast_running_all_cells(guide, write, tmp_path):
    write("departments/support.yaml", SUPPORT)
    form = guide.departments().children[-1]
    form.new_name.value = "letters"
    form.add()

    assert "letters" in Guide(tmp_path).departments().children[-1].editing.data["sources"]
    assert "letters" not in (tmp_path / "departments/support.yaml").read_text("utf-8")


def test_no_view_names_a_stand_in_or_a_flag(guide, write):
    write("departments/support.yaml", SUPPORT)
    workspace = guide.workspace
    results = [workspace, workspace.inventory(), workspace.fixes(), workspace.ladder()]

    for result in (*results, *(getattr(guide, view)() for view in VIEWS)):
        text = re.sub(r"(?s)<style>.*?</style>|<[^>]*>", "", result._repr_html_())
        assert not re.search(r"unbound (tool|agent)| --\w| -[ow] ", text), text
    for page in (picture_svg(workspace.paths()), (guide.root / "report.html").read_text("utf-8")):
        assert not re.search("unbound (tool|agent)", page)
    assert "0 agents" in repr(workspace.inventory()) and "0 tools" in repr(workspace.inventory())
    assert workspace.fixes().fixes == ()
    assert "IT must first name the tools" in repr(workspace.fixes())
