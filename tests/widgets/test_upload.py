import pytest

import threatmodel as tm
from threatmodel.widgets.upload import Uploader
from threatmodel.workspace.departments.department_file import department_of
from threatmodel.workspace.departments.saving import department_bytes

LEGAL = {"sources": {"letters": {}}, "sinks": {"contracts": {}}}
TRACE = b'{"session": "new", "tool": "send"}\nnot json\n'


@pytest.fixture
def uploader(shop):
    return Uploader(shop)


def workbook(shop, name):
    return department_bytes(department_of(LEGAL | {"department": name}), shop / "any.xlsx")


def test_a_leads_workbook_joins_the_workspace_and_gets_its_picture(uploader, shop, said):
    uploader.receive(uploader.take_department, [("Legal (2).xlsx", workbook(shop, "legal"))])
    assert "IT has yet to name the tools of legal" in said(uploader.status)
    assert uploader.graph.browsing.focus == ("department", "legal")
    assert "The worst is assumed" in uploader.graph.screen["note"]
    assert tm.load(shop).paths().pair("legal.letters", "legal.contracts")


def test_a_department_is_replaced_only_when_asked_and_the_earlier_file_is_kept(uploader, shop):
    earlier = (shop / "departments/shop.yaml").read_bytes()
    upload = [("new.xlsx", workbook(shop, "shop"))]
    uploader.receive(uploader.take_department, upload)
    assert [path.name for path in (shop / "departments").iterdir()] == ["shop.yaml"]
    uploader.replace.value = True
    uploader.receive(uploader.take_department, upload)
    assert [path.name for path in (shop / "departments").iterdir()] == ["new.xlsx"]
    assert (shop / ".replaced/1-shop.yaml").read_bytes() == earlier


@pytest.mark.parametrize("name", ["bad.xlsx", "bad.yaml", "bad.docx", "../bad.yaml"])
def test_a_bad_file_is_refused_and_the_good_one_beside_it_is_kept(uploader, shop, said, name):
    uploader.receive(uploader.take_department, [(name, b"{"), ("legal.yaml", b"owner: Counsel")])
    assert f"{name} was not kept" in said(uploader.status)
    assert not list(shop.rglob("bad.*"))
    assert (shop / "departments/legal.yaml").exists()


def test_a_trace_is_counted_and_replayed_and_what_is_no_trace_is_refused(uploader, shop, said):
    uploader.receive(uploader.take_trace, [("more.jsonl", TRACE), ("notes.txt", b"hello")])
    assert "1 call; 1 unreadable line skipped" in said(uploader.status)
    assert "notes.txt was not kept. notes.txt" in said(uploader.status)
    assert tm.load(shop).replay().summary()["calls"] == 5
