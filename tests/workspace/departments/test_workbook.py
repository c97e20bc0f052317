import subprocess
import zipfile
from datetime import datetime
from io import BytesIO
from pathlib import Path

import pytest
from openpyxl import Workbook, load_workbook

from threatmodel.workspace.departments import schema
from threatmodel.workspace.departments.comments import comments_of
from threatmodel.workspace.departments.department_file import department_of, read_department_file
from threatmodel.workspace.departments.workbook.cells import MAX_UNPACKED_BYTES
from threatmodel.workspace.departments.workbook.writer import workbook_bytes

READ, CHANGE, TOOLS = "What agents read", "What agents change", "IT tools"
SMALL = {
    "department": "finance",
    "sources": {
        "invoices": {"written_by": "stranger"},
        "pay_slips": {"written_by": "system", "sensitive": True},
    },
    "sinks": {"payments": {"outcome": "Money is lost", "severity": "high", "tier": "confirm"}},
    "tools": {"read": {"reads": ["invoices", "pay_slips"]}, "pay": {"writes": ["payments"]}},
    "agents": {"payer": {"tools": ["read", "pay"], "mode": "dry_run"}},
}


@pytest.fixture(scope="module")
def content():
    return workbook_bytes(department_of(SMALL))


@pytest.fixture
def book(content):
    """Its answers start in row 6, under the headings in row 4 and the example in row 5."""
    return load_workbook(BytesIO(content))


def read(book):
    content = BytesIO()
    book.save(content)
    return read_department_file(Path("finance.xlsx"), content.getvalue())


def typed(book, cells):
    for place, value in cells.items():
        sheet, cell = place.split("!")
        book[sheet][cell] = value
    return read(book)


def rebuilt(book, change):
    other = Workbook()
    for number, sheet in enumerate(book):
        copy = other.create_sheet(sheet.title if sheet.title == "Choices" else f"Tab {number}")
        for row in change([list(row) for row in sheet.values]):
            copy.append(row)
    return other


def each_text(change):
    return lambda rows: [[cell and change(cell) for cell in row] for row in rows]


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: [["Finance, second draft"], [], ["Tool"], *rows],
        lambda rows: rows[3:],
        lambda rows: [spaced for row in rows for spaced in (row, [], [" "])],
        lambda rows: [row[::-1] for row in rows],
        lambda rows: [[None, None, *row] for row in rows],
        lambda rows: [*rows, *rows[3:4]],
        each_text(lambda text: f"  {text}\xa0"),
        lambda rows: [*each_text(str.upper)(rows[:4]), *rows[4:]],
    ],
    ids=["title", "no-title", "gaps", "reversed", "margin", "headings-again", "spaces", "capitals"],
)
def test_a_rearranged_workbook_gives_the_same_department(book, change):
    file = read(rebuilt(book, change))
    assert (file.problems, file.written) == ((), department_of(SMALL))


@pytest.mark.parametrize(
    "cells",
    [
        *({f"{READ}!C7": yes} for yes in ("Yes", "y", "X", True, 1)),
        *({f"{READ}!C6": no} for no in ("NO", "n", False, 0)),
        {f"{READ}!B6": "Stranger", f"{CHANGE}!C6": "HIGH", "IT settings!B6": "Dry run"},
        {f"{TOOLS}!B6": "Invoices;\nPay slips", "IT agents!B6": "READ, pay,"},
        {f"{TOOLS}!B6": "invoices", f"{TOOLS}!A9": "read", f"{TOOLS}!B9": "pay_slips"},
        {f"{READ}!B4": "written_by", f"{CHANGE}!G6": "none", "Start here!B8": "No"},
    ],
    ids=str,
)
def test_answers_are_read_as_people_type_them(book, cells):
    file = typed(book, cells)
    assert (file.problems, file.written) == ((), department_of(SMALL))


def test_a_blank_answer_is_unanswered(book):
    written = typed(book, {f"{READ}!B7": None, f"{READ}!C7": None, "IT agents!B6": None}).written
    assert written.sources["pay_slips"] == schema.Source(written_by=None, sensitive=None)
    assert written.agents["payer"].tools is None


def test_a_row_that_it_has_not_bound_is_marked(book):
    sinks = typed(book, {f"{CHANGE}!A7": "refunds"}).written.sinks
    assert {name: sink.unbound for name, sink in sinks.items()} == {
        "payments": False,
        "refunds": True,
    }


def test_a_merged_cell_answers_for_each_of_its_rows(book):
    book[TOOLS].merge_cells("B6:B7")
    assert [each.source for each in read(book).written.tools["pay"].reads] == [
        "invoices",
        "pay_slips",
    ]


def test_dates_and_formulas_are_read_as_they_were_meant(book):
    file = typed(book, {"Start here!B9": datetime(2030, 2, 1), f"{CHANGE}!B6": "=> money is lost"})
    assert str(file.written.review_due) == "2030-02-01"
    assert file.written.sinks["payments"].outcome == "=> money is lost"


def test_notes_of_ones_own_are_kept_and_other_sheets_reported(book):
    book.create_sheet("Budget")["A1"] = "mine"
    file = typed(book, {f"{READ}!H4": "My notes", f"{READ}!H6": "Ask payables"})
    assert [(c.about, c.text) for c in comments_of(file.document)] == [
        (("sources", "invoices"), " Ask payables")
    ]
    assert [note.subject for note in file.document.notes] == [("Budget",)]


@pytest.mark.parametrize(
    ("cells", "place", "message"),
    [
        ({f"{READ}!B7": "sistem"}, f"{READ}!B7", "Did you mean 'system'?"),
        ({f"{READ}!C7": "maybe"}, f"{READ}!C7", "Expected yes or no"),
        ({f"{READ}!A9": "invoices"}, f"{READ}!A9", f"already in {READ}!A6"),
        ({f"{READ}!B9": "stranger"}, f"{READ}!A9", "nothing under 'What do they read?'"),
        ({f"{READ}!B5": "partner"}, f"{READ}!A5", "example row was changed"),
        ({f"{READ}!H6": "secret"}, f"{READ}!H6", "column with no heading"),
        ({f"{READ}!B4": "Who can rite there"}, f"{READ}!B4", "mean 'Who can write there?'"),
        ({f"{READ}!A4": "Things"}, f"{READ}!A1", "row of headings"),
        ({f"{TOOLS}!F7": "path: *.json"}, f"{TOOLS}!F7", "Put quotes around"),
        ({f"{TOOLS}!F7": "path: “*.json”"}, f"{TOOLS}!F7", "curly quotes"),
        ({f"{TOOLS}!D7": "to"}, f"{TOOLS}!D7", "'kind' is needed"),
        ({f"{TOOLS}!E6": "url"}, f"{TOOLS}!C6", "needs a name here"),
        ({f"{TOOLS}!L6": "{"}, f"{TOOLS}!L6", "not valid JSON"),
        ({f"{TOOLS}!L6": "[" * 100 + "]" * 100}, f"{TOOLS}!L6", "nested too deeply"),
        ({"IT settings!A6": "mod"}, "IT settings!A6", "Did you mean 'mode'?"),
        ({"IT settings!C6": "paier"}, "IT settings!C6", "Did you mean 'payer'?"),
        ({"IT settings!B6": None}, "IT settings!B6", "has no value"),
        ({"IT settings!A6": "rules"}, "IT settings!B6", "Expected a rule"),
        ({"Start here!B9": "01/02/2030"}, "Start here!B9", "YYYY-MM-DD"),
        ({f"{READ}!A900000": "far"}, f"{READ}!A900000", "limit of 20,000 rows"),
        ({f"{READ}!BM7": "wide"}, f"{READ}!BM7", "limit of 64 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_names_its_sheet_and_cell(book, cells, place, message):
    (problem,) = typed(book, cells).problems
    assert str(problem.location) == f"finance.xlsx:{place}"
    assert message in problem.message


def test_a_file_that_is_no_workbook_of_ours_is_refused():
    def problem(content):
        return read_department_file(Path("d.xlsx"), content).problems[0].message

    large = BytesIO()
    with zipfile.ZipFile(large, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/workbook.xml", bytes(MAX_UNPACKED_BYTES + 1))
    assert "unpacks to more than the limit" in problem(large.getvalue())
    assert "cannot be opened as a workbook" in problem(b"name,written_by\n")
    assert "no sheet has the template's headings" in read(Workbook()).problems[0].message


def test_text_that_many_cells_share_counts_towards_the_limit(book):
    book[READ]["D7"] = "x" * 30_000
    book[READ].merge_cells("D7:D600")
    assert "limit of 16,000,000 characters" in read(book).problems[0].message


def test_a_workbook_guides_its_user_and_holds_no_formula(every_key):
    book = load_workbook(BytesIO(workbook_bytes(every_key.written)))
    sheet = book[READ]
    (offered,) = (each for each in sheet.data_validations.dataValidation if "B6" in each)
    (choices,) = book["Choices"][offered.formula1.partition("!")[2].replace("$", "")]
    assert [cell.value for cell in choices] == ["stranger", "partner", "employee", "system"]
    assert (sheet.freeze_panes, book.active.title) == ("A5", "Start here")
    assert sheet["A5"].value.startswith("Example")
    assert {c.data_type for page in book for row in page for c in row if c.value} == {"s"}


def test_a_workbook_saved_again_by_libreoffice_is_the_same(every_key, program, tmp_path):
    office = program("soffice", "libreoffice")
    (tmp_path / "finance.xlsx").write_bytes(workbook_bytes(every_key.written))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [office, profile, "--headless", "--convert-to", "xlsx", "--outdir", "again"]
    subprocess.run([*command, "finance.xlsx"], cwd=tmp_path, check=True, timeout=300)
    again = read_department_file(tmp_path / "again" / "finance.xlsx")
    assert (again.problems, again.written) == ((), every_key.written)


def test_stray_spaces_are_no_part_of_a_condition_and_a_tick_means_yes(book):
    cells = {f"{TOOLS}!F7": " amount: 9*\N{NO-BREAK SPACE}", f"{READ}!C6": "\N{CHECK MARK}"}
    written = typed(book, cells).written
    assert written.tools["pay"].writes[0].when == {"amount": ("9*",)}
    assert written.sources["invoices"].sensitive
