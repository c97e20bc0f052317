"""Public workbooks that Excel itself saved. None is a department's until our sheets are added."""

from pathlib import Path

import pytest

from threatmodel.core.bundled import bundled
from threatmodel.workspace.departments.department_file import read_department_file
from threatmodel.workspace.departments.saving import read_whole, save_department
from threatmodel.workspace.departments.workbook.cells import read_cells
from threatmodel.workspace.departments.workbook.package import Package
from threatmodel.workspace.departments.yaml_writer import plain

EXCEL = Path(__file__).parents[2] / "data" / "excel"
TEMPLATE = bundled("department_templates") / "hr.xlsx"
CELLS = {
    "merge_cells.xlsx": (4, 2, "Chunk Merged"),
    "inventory-table.xlsx": (3, 3, "200"),
    "has_x000D_.xlsx": (1, 1, "ABC\r\nDEF"),
}


@pytest.mark.parametrize("name", CELLS)
def test_a_department_in_excels_workbook_is_read_and_edited_and_the_rest_is_kept(name, write):
    package = Package((EXCEL / name).read_bytes(), name)
    for title, grid in read_cells(TEMPLATE.read_bytes(), "").items():
        page = package.add_page(title)
        for row, cells in grid.items():
            for column, text in cells.items():
                page.write(row, column, text)
    path = write("hr.xlsx", package.to_bytes())

    department = read_whole(path).written
    save_department(department.model_copy(update={"owner": "Zoë"}), path, overwrite=True)

    assert plain(read_whole(path).written) == plain(read_whole(TEMPLATE).written) | {"owner": "Zoë"}
    row, column, text = CELLS[name]
    assert read_cells(path.read_bytes(), name)["Sheet1"][row][column] == text


@pytest.mark.parametrize(
    ("name", "reason"),
    [("merge_cells.xlsx", "not a department's"), ("strict_iso_paths.xlsx", "Strict Open XML")],
)
def test_a_workbook_that_cannot_be_used_is_told_why(name, reason):
    (problem,) = read_department_file(EXCEL / name).problems

    assert reason in problem.message
