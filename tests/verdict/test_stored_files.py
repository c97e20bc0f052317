"""Files that users keep. The samples are frozen: a new version gets a new folder beside them."""

import re

import pytest
from openpyxl import load_workbook

import threatmodel as tm


@pytest.fixture
def check(stored):
    def run():
        workspace = tm.load(stored).with_candidate(stored / "candidate.yaml")
        return workspace.check(date="2027-03-15", earlier=stored / "saved.json")

    return run


def test_files_of_version_1_still_give_the_result_that_was_saved(check):
    result = check()
    assert (result.verdict, result.changes) == ("ready", ())
    assert {(path.sink, path.gate) for path in result.case.pairs} == {
        ("sales.refunds", "ask"),
        ("support.replies", "open"),
    }


def test_a_risk_keeps_the_id_under_which_it_was_accepted(check):
    result = check()
    assert [each.id for each in result.accepted] == list(result.acceptances) != []


@pytest.mark.parametrize(
    "name",
    [
        *("organization.yaml", "departments/sales.yaml", "candidate.yaml", "accepted.yaml"),
        *("receipt.json", "saved.json"),
    ],
)
def test_a_newer_file_is_refused_for_that_and_not_for_its_new_keys(check, stored, name):
    text = (stored / name).read_text(encoding="utf-8")
    newer = '"version": 2, "new": 0' if name.endswith(".json") else "version: 2\nnew: 0"
    (stored / name).write_text(re.sub('"?version"?: 1', newer, text, count=1), encoding="utf-8")
    with pytest.raises(tm.InputError, match=r"is of version 2.*Upgrade") as refusal:
        check()
    assert len(refusal.value.problems) == 1


def test_a_newer_workbook_is_refused(check, stored):
    book = load_workbook(file := stored / "departments" / "support.xlsx")
    book["IT settings"].append(["Version", 2])
    book.save(file)
    with pytest.raises(tm.InputError, match=r"IT settings!B\d+: is of version 2"):
        check()
