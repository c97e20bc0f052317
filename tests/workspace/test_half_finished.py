"""No step from the lead's half of a department towards IT's makes a path disappear."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from openpyxl import load_workbook
from openpyxl.comments import Comment

import threatmodel as tm
from threatmodel.cli.departments import draft
from threatmodel.widgets.editing import Editing
from threatmodel.widgets.form import Form
from threatmodel.workspace.departments.department_file import department_of, read_department_file
from threatmodel.workspace.departments.saving import save_department

GREEN = """
department: shop
sources: {mail: {written_by: stranger}, web: {written_by: stranger}}
sinks: {bank: {tier: confirm}, post: {tier: confirm}, stock: {tier: never}}
"""
SIX = {(f"shop.{a}", f"shop.{b}") for a in ("mail", "web") for b in ("bank", "post", "stock")}
BOUND = "tools: {look: {reads: [mail, web]}, act: {writes: [bank, post, stock]}, idle: }\n"


@pytest.fixture(params=["yaml", "xlsx"])
def shop(request, write):
    root = write("organization.yaml", "version: 1").parent

    def save(more=""):
        path = root / f"departments/shop.{request.param}"
        save_department(department_of(yaml.safe_load(GREEN + more)), path)
        return path

    return save


def open_pairs(root):
    return {
        (p["source"], p["sink"]) for p in tm.load(root).paths().to_json() if p["gate"] == "open"
    }


def first_column(path, sheet):
    return [row[0] for row in load_workbook(path)[sheet].values] if path.suffix == ".xlsx" else []


@pytest.mark.parametrize(
    "more",
    [
        "",
        "agents: {a: }",
        "agents: {a: {tools: unanswered}}",
        "agents: {a: {runtime: opencode}}",
        "tools: {t: }",
        "tools: {t: {reads: mail}}",
        "tools: {t: }\nagents: {a: {tools: t}}",
        BOUND + "agents: {a: }",
        BOUND + "agents: {a: {tools: idle}}",
        BOUND + "agents: {a: {runtime: opencode}}",
    ],
)
def test_a_half_finished_file_keeps_its_paths(shop, tmp_path, more):
    """As a workbook, most of these have a `(no tool)` row."""
    shop(more)
    assert open_pairs(tmp_path) >= SIX
    assert "unbound-department" in [each.check for each in tm.load(tmp_path).warnings]


def test_what_the_forms_first_tools_leave_out_stays_in_reach(shop, tmp_path):
    editing = Editing(tmp_path, path := shop())
    editing.set(("tools",), {"t": {"reads": ["mail"], "writes": [{"sink": "bank"}]}})
    editing.save()
    editing.set(("agents",), {"a": {"tools": ["t"]}})
    editing.save()
    assert open_pairs(tmp_path) == SIX
    assert "(no tool)" not in first_column(path, "IT tools")


def test_a_tool_that_was_taken_from_its_agent_stays_closed(shop, tmp_path):
    shop(BOUND + "agents: {a: {tools: look}}")
    assert open_pairs(tmp_path) == set()


@pytest.mark.parametrize("section", ["agents", "tools"])
def test_the_forms_first_agent_or_tool_leaves_the_same_paths(shop, tmp_path, section):
    path = shop()
    form = Form(tmp_path)
    form.section.value, form.new_name.value = section, "first"
    form.add()
    form.save()
    assert "first" in getattr(read_department_file(path).written, section)
    assert open_pairs(tmp_path) == SIX
    assert "(no tool)" not in first_column(path, "IT tools")


@pytest.mark.parametrize("more", ["", BOUND])
def test_a_draft_leaves_the_leads_paths(shop, tmp_path, cli, write, more):
    path = shop(more)
    calls = write("t.jsonl", json.dumps({"session": "s", "agent": "a", "tool": "read"}))
    assert cli("draft", calls, "-o", path).code == 0
    assert open_pairs(tmp_path) >= SIX
    assert "(no tool)" not in first_column(path, "IT tools")


def test_drafts_at_the_same_time_all_reach_the_file(shop, write):
    path = shop()
    lists = [write(f"{n}.json", json.dumps([{"name": f"new_{n}"}])) for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: draft(mcp=[str(each)], file=path), lists))
    assert set(read_department_file(path).written.tools) == {f"new_{n}" for n in range(4)}


def test_a_comment_follows_an_entry_that_the_form_renames_twice(write, tmp_path):
    write("organization.yaml", "version: 1")
    save_department(department_of(yaml.safe_load(GREEN)), path := tmp_path / "departments/s.xlsx")
    book = load_workbook(path)
    book["What agents read"]["A6"].comment = Comment("Ask Kim", "Lee")
    book.save(path)
    form = Form(tmp_path)
    for name in ("letters", "inbox"):
        form.rename(name)
    form.save()
    cell = load_workbook(path)["What agents read"]["A6"]
    assert (cell.value, cell.comment.text) == ("inbox", "Ask Kim")
