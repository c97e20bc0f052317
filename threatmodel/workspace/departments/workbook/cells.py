"""The text of a workbook's cells: reading it within fixed limits, and escaping it for storage."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from functools import cached_property
from io import BytesIO
from typing import Any

from openpyxl import Workbook, load_workbook
from openpyxl.utils import range_boundaries

from threatmodel.core.errors import InputError, Location
from threatmodel.workspace.departments.values import quoted

MAX_UNPACKED_BYTES = 32 * 1024 * 1024
MAX_CHARACTERS = 16_000_000
MAX_SHEETS = 50
MAX_ROWS = 20_000
MAX_COLUMNS = 64
MAX_CELLS = 20_000_000
MAX_CELL_LENGTH = 32_767

Grid = dict[int, dict[int, str]]
"""The cells that are not blank, by row and then column. Both count from 1."""

_LAST_ROW = 2**20
# A character that XML cannot hold is stored as `_x0007_`. Text that looks like that is escaped too.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
# Reading undoes only those escapes. Any other, such as `_x0041_`, may be what the user typed.
_ESCAPED = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)
_MERGED = re.compile(rb"mergeCell [^>]*?ref=[\"']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})")


def escaped(text: str) -> str:
    """Text as a cell stores it."""
    stored = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    if len(stored) > MAX_CELL_LENGTH:
        raise InputError(
            f"{quoted(text)} is longer than the {MAX_CELL_LENGTH:,} characters that a cell holds. "
            "Shorten it, or keep this department as YAML."
        )
    return stored


def read_cells(content: bytes, file: str) -> dict[str, Grid]:
    try:
        with zipfile.ZipFile(BytesIO(content)) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            message = f"unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes."
            raise InputError(message, Location(file))
        # openpyxl warns of every style or extension that it does not know, and none matters here.
        with warnings.catch_warnings(action="ignore"):
            return _Reader(content, file).grids()
    except InputError:
        raise
    except Exception:
        # A damaged workbook fails in zipfile, the XML parser or openpyxl, with any type of error.
        raise InputError(
            "cannot be opened as a workbook. Save it as .xlsx, with no password.", Location(file)
        ) from None


class _Reader:
    def __init__(self, content: bytes, file: str) -> None:
        self.content = content
        self.file = file
        # Many cells can share one stored text, so the file's size does not bound this.
        self.characters = 0
        self.cells = 0

    def grids(self) -> dict[str, Grid]:
        sheets = load_workbook(BytesIO(self.content), read_only=True).worksheets
        if not sheets:  # openpyxl finds none in the format that Excel calls Strict Open XML.
            message = "has no sheet that can be read. In Excel, save it as 'Excel Workbook', not "
            raise InputError(f"{message}as 'Strict Open XML'.", Location(self.file))
        if len(sheets) > MAX_SHEETS:
            message = f"has more than the limit of {MAX_SHEETS} sheets."
            raise InputError(message, Location(self.file))
        return {sheet.title: self._grid(sheet) for sheet in sheets}

    @cached_property
    def _calculated(self) -> Workbook:
        return load_workbook(BytesIO(self.content), read_only=True, data_only=True)

    def _grid(self, sheet: Any) -> Grid:
        grid: Grid = {}
        formulas = set()
        for cell, text in self._filled(sheet):
            grid.setdefault(cell.row, {})[cell.column] = text
            if cell.data_type == "f":
                formulas.add(cell.coordinate)
        # A formula with no usable result was meant as text, and stays as it was typed.
        for cell, text in self._filled(self._calculated[sheet.title]) if formulas else ():
            if cell.coordinate in formulas and cell.data_type != "e":
                grid[cell.row][cell.column] = text
        self._spread_merged(sheet, grid)
        return dict(sorted(grid.items()))

    def _filled(self, sheet: Any) -> Iterator[tuple[Any, str]]:
        # The size that a sheet declares may be wrong, and would then cut rows off.
        sheet.reset_dimensions()
        for number, row in enumerate(sheet.iter_rows(), start=1):
            # A row is padded up to its last cell, which may be a blank one far to the right.
            self.cells += len(row)
            if self.cells > MAX_CELLS:
                message = f"has more than the limit of {MAX_CELLS:,} cells, blank ones included."
                raise InputError(message, Location(self.file))
            cells = [cell for cell in row if cell.value is not None]
            if number > MAX_ROWS and (cells or number > _LAST_ROW):
                message = f"lies past the limit of {MAX_ROWS:,} rows."
                raise self._refusal(message, sheet, f"A{number}")
            for cell in cells:
                text = _text(cell.value)
                self._count(len(text))
                if text.strip():
                    if cell.column > MAX_COLUMNS:
                        message = f"lies past the limit of {MAX_COLUMNS} columns."
                        raise self._refusal(message, sheet, cell.coordinate)
                    yield cell, text

    def _spread_merged(self, sheet: Any, grid: Grid) -> None:
        """Copy the text of a cell that is merged over several rows into each of those rows."""
        # Read-only mode keeps memory bounded, but in it openpyxl does not list merged cells.
        with sheet._get_source() as source:
            ranges = [cells.decode() for cells in _MERGED.findall(source.read())]
        spread = 0
        for cells in ranges:
            left, top, _, bottom = (edge or 0 for edge in range_boundaries(cells))
            if bottom > top and (text := grid.get(top, {}).get(left)):
                spread += bottom - top
                if spread > MAX_ROWS:
                    message = f"is merged over more than {MAX_ROWS:,} rows."
                    raise self._refusal(message, sheet, cells)
                self._count(len(text) * (bottom - top))
                for row in range(top + 1, bottom + 1):
                    grid.setdefault(row, {})[left] = text

    def _count(self, characters: int) -> None:
        self.characters += characters
        if self.characters > MAX_CHARACTERS:
            message = f"holds more than the limit of {MAX_CHARACTERS:,} characters."
            raise InputError(message, Location(self.file))

    def _refusal(self, message: str, sheet: Any, cell: str) -> InputError:
        return InputError(message, Location(self.file, cell=f"{sheet.title}!{cell}"))


def _text(value: Any) -> str:
    match value:
        case str():
            return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)
        case bool():
            return "yes" if value else "no"
        case float() if value.is_integer():
            return str(int(value))
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case _:
            return str(value)
