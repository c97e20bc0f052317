"""Workbooks that began as something else. None is a department's until our sheets are added.

Set THREATMODEL_WORKBOOKS to a folder of files that Excel itself saved, to try those too.
"""

import os
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import pytest
from openpyxl import Workbook
from openpyxl.worksheet.table import Table

from threatmodel.core.bundled import bundled
from threatmodel.workspace.departments.department_file import read_department_file
from threatmodel.workspace.departments.saving import read_whole, save_department
from threatmodel.workspace.departments.workbook.cells import read_cells
from threatmodel.workspace.departments.workbook.package import Package
from threatmodel.workspace.departments.yaml_writer import plain

TEMPLATE = bundled("department_templates") / "hr.xlsx"
FOLDER = os.environ.get("THREATMODEL_WORKBOOKS")
OTHERS = sorted(Path(FOLDER).glob("*.xlsx")) if FOLDER else []


def stock_list():
    sheet = (book := Workbook()).active
    for row in [("Item", "Count"), ("Bolts\nand nuts", 200), (), ("Merged",)]:
        sheet.append(row)
    sheet.merge_cells("A4:B5")
    sheet.add_table(Table(displayName="Stock", ref="A1:B2"))
    book.save(saved := BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize("file", [None, *OTHERS])
def test_a_department_in_another_workbook_is_read_and_edited_and_the_rest_is_kept(file, write):
    original = file.read_bytes() if file else stock_list()
    package = Package(original, "original")
    for title, grid in read_cells(TEMPLATE.read_bytes(), "").items():
        page = package.add_page(title)
        for row, cells in grid.items():
            for column, text in cells.items():
                page.write(row, column, text)
    path = write("hr.xlsx", package.to_bytes())

    department = read_whole(path).written
    save_department(department.model_copy(update={"owner": "Zoë"}), path, overwrite=True)

    assert plain(read_whole(path).written) == plain(read_whole(TEMPLATE).written) | {"owner": "Zoë"}
    before, after = read_cells(original, ""), read_cells(path.read_bytes(), "")
    assert {title: after[title] for title in before} == before


def in_strict_open_xml(content):
    usual = b"http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    relations = b"http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with ZipFile(BytesIO(content)) as old, ZipFile(saved := BytesIO(), "w") as new:
        for name in old.namelist():
            part = old.read(name).replace(usual, b"http://purl.oclc.org/ooxml/spreadsheetml/main")
            strict = b"http://purl.oclc.org/ooxml/officeDocument/relationships"
            new.writestr(name, part.replace(relations, strict))
    return saved.getvalue()


@pytest.mark.parametrize(
    ("change", "reason"), [(bytes, "not a department's"), (in_strict_open_xml, "Strict Open XML")]
)
def test_a_workbook_that_cannot_be_used_is_told_why(write, change, reason):
    (problem,) = read_department_file(write("stock.xlsx", change(stock_list()))).problems

    assert reason in problem.message
