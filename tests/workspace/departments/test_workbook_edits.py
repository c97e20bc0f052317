"""Saving into a workbook changes the answers that differ, and nothing else."""

import subprocess
from io import BytesIO
from zipfile import ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.styles import PatternFill

from threatmodel.core.errors import InputError
from threatmodel.workspace.departments.department_file import department_of, read_department_file
from threatmodel.workspace.departments.saving import department_bytes, revised, save_department
from threatmodel.workspace.departments.yaml_writer import plain

READ, TOOLS = "What agents read", "IT tools"
SMALL = {
    "sources": {name: {"written_by": "stranger"} for name in ("mail", "web", "chat")},
    "sinks": {"bank": {"tier": "confirm"}, "post": {}},
    "tools": {
        "read": {"reads": ["mail", "web", "chat"]},
        "pay": {"writes": [{"sink": "bank", "when": {"to": "a*"}}, "post"]},
    },
    "agents": {"clerk": {"tools": ["read", "pay"], "mode": "enforce"}},
}


@pytest.fixture
def path(tmp_path):
    """Its answers start in row 6."""
    save_department(department_of(SMALL), tmp_path / "shop.xlsx")
    return tmp_path / "shop.xlsx"


@pytest.fixture
def book(path):
    return load_workbook(path)


def save_renaming(department, path, renamed):
    path.write_bytes(revised(path, path.read_bytes(), department, renamed))


def save_change(path, change, renamed=None):
    data = plain(read_department_file(path).written)
    change(data)
    save_renaming(department_of(data), path, renamed or {})
    return load_workbook(path)


def add_a_guess(data):
    data["sources"]["=fax"] = {"written_by": "partner", "guess": True}
    data["tools"]["read"]["reads"].append("=fax")


def parts(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def annotate(book):
    sheet = book[READ]
    sheet["A1"], sheet["E4"], sheet["E7"], sheet["E8"] = "Ours", "Notes", "Ask Kim", "=LEN(A8)"
    sheet["B7"].comment = Comment("Is this so?", "Kim")
    sheet["B7"].fill = PatternFill("solid", fgColor="FFFF00")
    sheet["A7"].hyperlink = "https://intranet.example/web"
    sheet["C7"] = "N"
    sheet.column_dimensions["A"].width = 55
    own = book.create_sheet("Budget")
    own["A1"], own.sheet_state = 5, "hidden"
    chart = BarChart()
    chart.add_data(Reference(own, 1, 1))
    own.add_chart(chart)


def test_what_people_added_stays_where_it_was(path, book):
    annotate(book)
    book.save(path)
    before = parts(path)
    sheet = save_change(path, add_a_guess)[READ]
    assert [sheet[at].value for at in ("A1", "C7", "E7", "E8", "A9", "F4", "F9")] == [
        *("Ours", "N", "Ask Kim", "=LEN(A8)"),
        *("=fax", "Still a guess?", "yes"),
    ]
    assert (sheet["B7"].comment.text, sheet["B7"].fill.fgColor.rgb) == ("Is this so?", "00FFFF00")
    assert sheet["A7"].hyperlink.target == "https://intranet.example/web"
    assert sheet.column_dimensions["A"].width == 55
    changed = {name for name, data in before.items() if parts(path)[name] != data}
    assert changed == {"xl/workbook.xml", "xl/worksheets/sheet2.xml", "xl/worksheets/sheet4.xml"}


def test_libreoffice_reads_an_edited_workbook_and_its_own_can_be_edited(path, book, program):
    def resaved(source):
        folder = source.parent / "again"
        profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
        command = [profile, "--headless", "--convert-to", "xlsx", "--outdir", folder, source]
        subprocess.run([program("soffice"), *command], check=True, capture_output=True)
        return folder / source.name

    annotate(book)
    book[READ]["B8"] = '="part" & "ner"'
    del book["IT settings"]
    book.save(path)
    theirs = resaved(path)
    save_change(theirs, lambda data: (add_a_guess(data), data.update(mode="enforce")))
    written = read_department_file(theirs).written
    assert (written.sources["chat"].written_by, written.mode) == ("partner", "enforce")
    last = resaved(theirs)
    assert read_department_file(last).written == written
    assert load_workbook(last)[READ]["B7"].comment.text == "Is this so?"
    assert "xl/charts/chart1.xml" in parts(last)


def test_a_comment_stays_with_its_entry_as_others_go_come_and_are_renamed(path, book):
    book[READ]["B7"].comment = Comment("about web", "Kim")
    book[READ]["B8"].comment = Comment("about chat", "Kim")
    book[TOOLS]["C8"].comment = Comment("about post", "Kim")
    book.save(path)

    def rename_and_remove(data):
        data["sources"] = {"internet": data["sources"]["web"]}
        data["tools"] = {"read": {"reads": ["internet"]}, "pay": {"writes": ["post"]}}

    save_change(path, rename_and_remove, renamed={("sources", "web"): "internet"})
    book = save_change(path, add_a_guess)
    rows = [(a.value, b.comment and b.comment.text) for a, b in book[READ]["A6:B9"]]
    assert rows == [(None, None), ("internet", "about web"), (None, "about chat"), ("=fax", None)]
    assert [book[TOOLS][at].value for at in ("C7", "F7", "C8")] == [None, None, "post"]


def test_one_row_of_a_merged_answer_can_change(path, book):
    book[READ].merge_cells("B6:B8")
    book.save(path)
    book = save_change(path, lambda data: data["sources"]["web"].update(written_by="system"))
    assert [cell.value for (cell,) in book[READ]["B6:B8"]] == ["stranger", "system", "stranger"]


def test_a_formula_is_never_written_over(path, book):
    book[READ]["D6"] = "=Budget!A1"
    book.save(path)
    before = path.read_bytes()
    with pytest.raises(InputError, match=r"read!D6: .* it is a formula"):
        save_change(path, lambda data: data["sources"]["mail"].update(description="new"))
    assert path.read_bytes() == before


NAMES = st.sampled_from(["a", "b", "c"])
LISTS = st.lists(NAMES, unique=True)
RULES = st.lists(st.builds(lambda tool: {"match": {"tool": tool}, "effect": "ask"}, NAMES))


def entries(**keys):
    return st.dictionaries(NAMES, st.fixed_dictionaries({}, optional=keys))


WRITES = st.dictionaries(NAMES, st.sampled_from([{}, {"when": {"to": "x*"}}]))
DEPARTMENTS = st.fixed_dictionaries(
    {
        "sources": entries(description=st.sampled_from(["<&>", "a\r\nb"]), guess=st.booleans()),
        "sinks": entries(feeds=LISTS, sends_out=st.sampled_from([True, "unanswered"])),
        "tools": entries(
            reads=LISTS,
            writes=WRITES.map(lambda all: [{"sink": s, **more} for s, more in all.items()]),
            input_schema=st.sampled_from([{"type": "object"}, {"title": "x" * 40_000}]),
        ),
        "agents": entries(tools=LISTS, rules=RULES.filter(bool), mode=st.just("off")),
    },
    optional={"owner": NAMES, "taint_sources": LISTS},
).map(department_of)


@settings(max_examples=25)
@given(DEPARTMENTS, DEPARTMENTS, st.dictionaries(st.sampled_from(list(SMALL)), NAMES))
def test_any_department_can_be_edited_into_any_other(path, first, second, new_name_of_a):
    path.write_bytes(department_bytes(first, path))
    renamed = {(section, "a"): name for section, name in new_name_of_a.items()}
    save_renaming(second, path, renamed)
    saved = read_department_file(path).written
    assert (saved.agents, saved.owner) == (second.agents, second.owner)
    assert {name: set(map(repr, tool.writes)) for name, tool in saved.tools.items()} == {
        name: set(map(repr, tool.writes)) for name, tool in second.tools.items()
    }
    assert (set(saved.sources), set(saved.sinks)) == (set(second.sources), set(second.sinks))
    load_workbook(BytesIO(path.read_bytes()))


def test_a_copy_with_changes_keeps_the_comments_too(path, book):
    annotate(book)
    book.save(path)
    copy = path.with_name("copy.xlsx")
    save_department(department_of(SMALL | {"owner": "Kim"}), copy, based_on=path)
    assert load_workbook(copy)[READ]["B7"].comment.text == "Is this so?"
    assert read_department_file(copy).written.owner == "Kim"


def test_a_workbook_with_a_missing_part_is_refused(path, book):
    annotate(book)
    book.save(path)
    kept = {name: data for name, data in parts(path).items() if "comments/" not in name}
    with ZipFile(path, "w") as archive:
        for name, data in kept.items():
            archive.writestr(name, data)
    with pytest.raises(InputError, match="cannot be changed safely"):
        save_department(department_of(SMALL | {"sources": {}}), path, overwrite=True)
