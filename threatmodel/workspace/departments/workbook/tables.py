"""Finds the table in a sheet, wherever its headings are and in whatever order."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from openpyxl.utils import get_column_letter

from threatmodel.core.errors import Location, Problem, nearest
from threatmodel.workspace.departments.values import quoted
from threatmodel.workspace.departments.workbook.cells import Grid
from threatmodel.workspace.departments.workbook.layout import SHEETS, Sheet, folded

_OWN_NOTES = re.compile("(my|our)?(note|comment|remark)")


@dataclass(frozen=True)
class Row:
    table: "Table"
    number: int
    cells: dict[str, str]
    """The cells that are not blank, by their column's key, as they were typed."""
    notes: tuple[str, ...]
    """What stands in columns that the user added for their own notes."""

    def text(self, key: str) -> str | None:
        return self.cells[key].strip() if key in self.cells else None

    def place(self, key: str) -> str:
        first = self.table.columns[self.table.sheet.columns[0].key]
        return self.table.place(self.number, self.table.columns.get(key, first))


@dataclass
class Table:
    sheet: Sheet
    title: str
    file: str
    header: int
    columns: dict[str, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def place(self, row: int, column: int) -> str:
        return f"{self.title}!{get_column_letter(column)}{row}"

    def rows(self, grid: Grid) -> Iterator[Row]:
        headings = grid[self.header]
        note_columns = self._read_headings(headings)
        for number, texts in grid.items():
            if number <= self.header or _sheet_of(texts) is self.sheet:
                continue
            for column in texts.keys() - headings.keys():
                message = f"{quoted(texts[column])} stands in a column with no heading."
                self._report(message, number, column)
            cells = {key: texts[column] for key, column in self.columns.items() if column in texts}
            row = Row(self, number, cells, tuple(texts[c] for c in note_columns if c in texts))
            if cells and self._is_answer(row):
                yield row

    def _read_headings(self, headings: dict[int, str]) -> list[int]:
        """Fills in `columns`, and returns the columns of the user's own notes."""
        note_columns = []
        for column, heading in headings.items():
            key = self.sheet.keys.get(folded(heading))
            if key in self.columns:
                self._report(f"The column {quoted(heading)} is repeated.", self.header, column)
            elif key:
                self.columns[key] = column
            elif _OWN_NOTES.match(folded(heading)):
                note_columns.append(column)
            else:
                guess = nearest(heading[:100], (each.text for each in self.sheet.columns))
                hint = f"Did you mean '{guess}'?" if guess else "Head a column of your own 'Notes'."
                message = f"{quoted(heading)} is not a known heading. {hint}"
                self._report(message, self.header, column)
        return note_columns

    def _is_answer(self, row: Row) -> bool:
        """False for the example row, and for a row with no name, which is reported."""
        first = self.sheet.columns[0]
        name = row.text(first.key)
        if name is None:
            message = f"This row has answers, but nothing under '{first.text}'."
        elif not first.example or folded(name) != folded(first.example):
            return True
        elif all(
            folded(row.cells[each.key]) == folded(each.example)
            for each in self.sheet.columns
            if each.key in row.cells
        ):
            return False
        else:
            message = "The example row was changed. Give it a name of your own, or delete it."
        self._report(message, row.number, self.columns[first.key])
        return False

    def _report(self, message: str, row: int, column: int) -> None:
        self.problems.append(Problem(message, Location(self.file, cell=self.place(row, column))))


def find_table(title: str, grid: Grid, file: str) -> Table | None:
    """The table under the first row of known headings. Rows above that are ignored."""
    for number, texts in grid.items():
        if sheet := _sheet_of(texts):
            return Table(sheet, title, file, number)
    return None


def _sheet_of(texts: dict[int, str]) -> Sheet | None:
    """The sheet whose headings these are. Half must be known, including its first column."""
    headings = [folded(text[:100]) for text in texts.values()]
    fitting = {
        sheet: keys
        for sheet in SHEETS
        if sheet.columns[0].key in (keys := {sheet.keys[h] for h in headings if h in sheet.keys})
        and len(keys) >= max(2, len(headings) / 2)
    }
    return max(fitting, key=lambda sheet: len(fitting[sheet]), default=None)
