"""Whatever is refused changes nothing, and whatever is kept leaves every department loading."""

from pathlib import PureWindowsPath

import pytest

from threatmodel.core.errors import InputError
from threatmodel.workspace.department_store import DepartmentStore
from threatmodel.workspace.load import load_workspace

FINANCE = "department: finance\nsources: {order_notes: {}}\n"
BUYING = "department: buying\nsinks: {notes: {feeds: [finance.order_notes]}}\n"


@pytest.fixture
def store(write):
    write("co/departments/finance.yaml", FINANCE)
    write("co/departments/buying.yaml", BUYING)
    return DepartmentStore(write("co/organization.yaml", "version: 1").parent)


def contents(store):
    return {path: path.read_bytes() for path in store.root.rglob("*") if path.is_file()}


@pytest.mark.parametrize("other", ["owner: Nobody", "sources: [", "sinks: {a: {tier: often}}"])
@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (BUYING.replace("order_notes", "order_nots"), "Did you mean 'finance.order_notes'"),
        (BUYING.replace("finance", "finanse"), "Did you mean 'finance.order_notes'"),
        (BUYING.replace("finance", "nowhere"), "no source or sink named"),
        (BUYING + "parent: head office", "no department named 'head office'"),
        (FINANCE.replace("finance", "Finance"), "named 'finance' already"),
        ("department: finance", "would break buying.yaml:2. It still needs 'finance.order_notes'"),
        (FINANCE + "policies: [missing.md]", "missing.md"),
    ],
)
def test_a_bad_upload_changes_nothing_even_beside_a_broken_file(store, write, other, text, reason):
    write("co/departments/other.yaml", other)
    before = contents(store)
    with pytest.raises(InputError, match=reason):
        store.add("upload.yaml", text.encode(), may_replace=True)
    assert contents(store) == before


def test_a_broken_department_is_mended_by_an_upload_but_not_by_the_same_mistake(store, write):
    broken = write("co/departments/legal.yaml", "parent: nobody")
    with pytest.raises(InputError, match="no department named"):
        store.add("legal.yaml", broken.read_bytes(), may_replace=True)
    store.add("legal.yaml", b"parent: finance", may_replace=True)
    assert load_workspace(store.root).inventory.departments["legal"].parent == "finance"


def test_a_department_that_another_needs_is_not_deleted(store, write):
    write("co/departments/legal.yaml", "parent: buying")
    with pytest.raises(InputError, match="still needs 'buying'"):
        store.delete(store.folder / "buying.yaml")


def test_restoring_keeps_the_version_that_it_replaces(store):
    store.add("f.yaml", (FINANCE + "owner: Kim").encode(), may_replace=True)
    store.restore(store.earlier()[0])
    assert (store.folder / "finance.yaml").read_text("utf-8") == FINANCE
    assert any(b"Kim" in each.copy.read_bytes() for each in store.earlier())


@pytest.mark.parametrize("name", ["R&D/QA", "a\\b", "C:", "NUL", "~$x", "Why?", "経理", "x" * 300])
def test_any_name_gets_a_file_of_its_own_that_windows_can_hold(store, name):
    for each in (name, f"{name}*"):
        store.add("upload.yaml", f"department: '{each}'".encode())
    assert {name, f"{name}*"} <= load_workspace(store.root).inventory.departments.keys()
    for path in store.folder.iterdir():
        assert not PureWindowsPath(path.name).is_reserved()
        assert set(path.name).isdisjoint('<>:"/\\|?*')
