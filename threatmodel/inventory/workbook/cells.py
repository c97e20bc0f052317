"""The text of a workbook's cells, read within fixed limits."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from io import BytesIO
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils import range_boundaries

from threatmodel.core.errors import InputError, Location

MAX_UNPACKED_BYTES = 32 * 1024 * 1024
MAX_SHEETS = 50
MAX_ROWS = 20_000
MAX_COLUMNS = 64

Grid = dict[int, dict[int, str]]
"""The cells that are not blank, by row and then column. Both count from 1."""

# Only what must be escaped: openpyxl has already undone the escape of a typed `_x0041_`, at times.
_ESCAPED = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)
_MERGED = re.compile(rb"mergeCell [^>]*?ref=[\"']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})")


def read_cells(content: bytes, file: str) -> dict[str, Grid]:
    try:
        with zipfile.ZipFile(BytesIO(content)) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            message = f"unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes."
            raise InputError(message, Location(file))
        # openpyxl warns of every style or extension that it does not know, and none matters here.
        with warnings.catch_warnings(action="ignore"):
            return _grids(content, file)
    except InputError:
        raise
    except Exception:
        # A damaged workbook fails in zipfile, the XML parser or openpyxl, with any type of error.
        raise InputError(
            "cannot be opened as a workbook. Save it as .xlsx, with no password.", Location(file)
        ) from None


def _grids(content: bytes, file: str) -> dict[str, Grid]:
    sheets = load_workbook(BytesIO(content), read_only=True).worksheets
    if len(sheets) > MAX_SHEETS:
        raise InputError(f"has more than the limit of {MAX_SHEETS} sheets.", Location(file))
    grids, calculated = {}, None
    for sheet in sheets:
        grid: Grid = {}
        formulas = set()
        for cell in _filled(sheet, file):
            grid.setdefault(cell.row, {})[cell.column] = _text(cell.value)
            if cell.data_type == "f":
                formulas.add(cell.coordinate)
        if formulas:
            # A formula with no usable result was meant as text, and stays as it was typed.
            calculated = calculated or load_workbook(
                BytesIO(content), read_only=True, data_only=True
            )
            for cell in _filled(calculated[sheet.title], file):
                if cell.coordinate in formulas and cell.data_type != "e":
                    grid[cell.row][cell.column] = _text(cell.value)
        _spread_merged(sheet, grid, file)
        grids[sheet.title] = dict(sorted(grid.items()))
    return grids


def _filled(sheet: Any, file: str) -> Iterator[Any]:
    # The size that a sheet declares may be wrong, and would then cut rows off.
    sheet.reset_dimensions()
    previous = None
    for number, row in enumerate(sheet.iter_rows(max_col=MAX_COLUMNS), start=1):
        # Rows that the file leaves out all come as one and the same object.
        cells = [] if row is previous else [c for c in row if _text(c.value).strip()]
        previous = row
        if number > MAX_ROWS and (cells or number > 2**20):
            place = Location(file, cell=f"{sheet.title}!A{number}")
            raise InputError(f"lies past the limit of {MAX_ROWS:,} rows.", place)
        yield from cells


def _spread_merged(sheet: Any, grid: Grid, file: str) -> None:
    """A cell merged over several rows answers for each of them."""
    # In read-only mode, which alone has bounded memory, openpyxl does not list merged cells.
    with sheet._get_source() as source:
        ranges = _MERGED.findall(source.read())
    spread = 0
    for cells in ranges:
        left, top, _, bottom = (edge or 0 for edge in range_boundaries(cells.decode()))
        if text := grid.get(top, {}).get(left):
            spread += bottom - top
            if spread > MAX_ROWS:
                place = Location(file, cell=f"{sheet.title}!{cells.decode()}")
                raise InputError(f"Cells are merged over more than {MAX_ROWS:,} rows.", place)
            for row in range(top + 1, bottom + 1):
                grid.setdefault(row, {})[left] = text


def _text(value: Any) -> str:
    match value:
        case None:
            return ""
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
