from io import BytesIO

import pytest
from openpyxl import load_workbook

import threatmodel as tm
from threatmodel.core.bundled import bundled
from threatmodel.widgets.upload import Uploader
from threatmodel.workspace.departments.department_file import department_of
from threatmodel.workspace.departments.saving import department_bytes
from threatmodel.workspace.example import create_empty

LEGAL = {"sources": {"letters": {}}, "sinks": {"contracts": {}}}
TRACE = b'{"session": "new", "tool": "send"}\nnot json\n'


@pytest.fixture
def uploader(shop):
    return Uploader(shop)


def workbook(shop, name):
    return department_bytes(department_of(LEGAL | {"department": name}), shop / "any.xlsx")


def upload(uploader, *files):
    uploader.receive(uploader.take_department, files)


def test_a_leads_workbook_joins_the_workspace_and_gets_its_picture(uploader, shop, said):
    upload(uploader, ("Legal (2).xlsx", workbook(shop, "legal")))
    assert "IT has not yet named all the tools of legal" in said(uploader.picture.answer)
    assert uploader.picture.graph.browsing.focus == ("department", "legal")
    assert tm.load(shop).paths().pair("legal.letters", "legal.contracts")


def test_each_replacement_is_asked_for_and_the_earlier_file_is_kept(uploader, shop, said):
    earlier = (shop / "departments/shop.yaml").read_bytes()
    upload(uploader, ("new.xlsx", workbook(shop, "shop")))
    assert [path.name for path in (shop / "departments").iterdir()] == ["shop.yaml"]
    uploader.answer()
    assert [path.name for path in (shop / "departments").iterdir()] == ["shop.xlsx"]
    assert (shop / ".replaced/1-shop.yaml").read_bytes() == earlier
    upload(uploader, ("shop.yaml", earlier))
    assert "Replace it with shop.yaml?" in said(uploader.question)
    uploader.cancel()
    assert [path.name for path in (shop / "departments").iterdir()] == ["shop.xlsx"]


@pytest.mark.parametrize("blank", ["blank.xlsx", "blank.yaml"])
def test_the_untouched_blank_is_asked_for_a_name(uploader, shop, said, blank):
    upload(uploader, (blank, (bundled("department_templates") / blank).read_bytes()))
    assert "What is it called?" in said(uploader.question)
    assert list(tm.load(shop).model.inventory.departments) == ["shop"]
    uploader.name.value = "R&D/QA"
    uploader.answer()
    assert list(tm.load(shop).model.inventory.departments) == ["R&D/QA", "shop"]
    assert "Nothing is known yet" in said(uploader.picture.answer)


@pytest.mark.parametrize("name", ["procurement.xlsx", "hr.xlsx", "hr.yaml"])
def test_a_template_alone_gets_its_picture_and_says_what_is_missing(tmp_path, said, name):
    create_empty(tmp_path)
    uploader = Uploader(tmp_path)
    upload(uploader, (name, (bundled("department_templates") / name).read_bytes()))
    assert uploader.picture.graph.browsing.listed
    assert "'it', which nobody has described yet" in said(uploader.picture.answer)
    assert "awaited-department" in {each.check for each in tm.load(tmp_path).check().reasons}


def test_every_mistake_is_listed_by_sheet_and_cell(uploader, shop):
    book = load_workbook(BytesIO(workbook(shop, "legal")))
    for row in range(7, 22):
        book["What agents read"].cell(row, 1, f"source {row}")
        book["What agents read"].cell(row, 2, "sistem")
    book["What agents change"]["G6"] = "nowhere.else"
    start = next(row for row in book["Start here"] if "part of another" in str(row[0].value))
    start[1].value = "head office"
    book.save(content := BytesIO())
    upload(uploader, ("legal.xlsx", content.getvalue()))
    assert {where for where, _ in uploader.status.blocks[1].shown} == {
        *(f"Sheet 'What agents read', cell B{row}" for row in range(7, 22)),
        "Sheet 'What agents change', cell G6",
        f"Sheet 'Start here', cell {start[1].coordinate}",
    }


@pytest.mark.parametrize("name", ["bad.xlsx", "bad.yaml", "bad.docx", "../bad.yaml"])
def test_a_bad_file_is_refused_and_the_good_one_beside_it_is_kept(uploader, shop, said, name):
    upload(uploader, (name, b"{"), ("legal.yaml", b"owner: Counsel"))
    assert f"{name} was not kept" in said(uploader.status)
    assert not list(shop.rglob("bad.*"))
    assert (shop / "departments/legal.yaml").exists()


def test_a_trace_is_counted_and_replayed_and_what_is_no_trace_is_refused(uploader, shop, said):
    uploader.receive(uploader.take_trace, [("more.jsonl", TRACE), ("notes.txt", b"hello")])
    assert "1 call; 1 unreadable line skipped" in said(uploader.status)
    assert "notes.txt was not kept" in said(uploader.status)
    assert tm.load(shop).replay().summary()["calls"] == 5
