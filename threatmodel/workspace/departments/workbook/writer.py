"""Draws a department's workbook: guidance, an example row, drop-down lists and frozen headings."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from io import BytesIO
from itertools import accumulate
from textwrap import wrap

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
from openpyxl.utils import get_column_letter, quote_sheetname
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.properties import PageSetupProperties
from openpyxl.worksheet.worksheet import Worksheet

from threatmodel.workspace.departments import schema
from threatmodel.workspace.departments.document import Comment
from threatmodel.workspace.departments.questions import NAMES_FROM, Question
from threatmodel.workspace.departments.workbook import layout
from threatmodel.workspace.departments.workbook.cells import escaped
from threatmodel.workspace.departments.workbook.layout import Sheet
from threatmodel.workspace.departments.workbook.rows import Cells, rows_of

_GREEN, _GREY = "1E6B45", "56606B"
_HEADINGS_ROW = 4
_SPARE_ROWS = 15
_LISTED_ROWS = 1000
_GUIDANCE_WIDTH = 130
_LINE_HEIGHT = 15
_MOST_LINES = 10


def workbook_bytes(department: schema.Department, comments: Iterable[Comment] = ()) -> bytes:
    book = styled_workbook()
    choices = book.worksheets[0]
    choices.title, choices.sheet_state = layout.CHOICES_SHEET, "hidden"
    for sheet, rows in rows_of(department, comments).items():
        if rows or sheet is not layout.COMMENTS:
            if sheet in (layout.SOURCES, layout.SINKS) and not any(r.get("guess") for r in rows):
                sheet = replace(sheet, columns=tuple(q for q in sheet.columns if q.key != "guess"))
            page = book.create_sheet(sheet.title, len(book.worksheets) - 1)
            _draw_top(page, sheet)
            first = _draw_rows(page, sheet, rows)
            _add_lists(page, sheet, choices, first, first + len(rows) + _LISTED_ROWS)
    book.active = 0
    content = BytesIO()
    book.save(content)
    return content.getvalue()


def styled_workbook() -> Workbook:
    book = Workbook()
    book.properties.creator = "threatmodel"
    for style in _styles():
        book.add_named_style(style)
    return book


def _styles() -> list[NamedStyle]:
    line = Side("thin", color="C8CDD2")
    box = Border(line, line, line, line)

    def style(name: str, fill: str | None = None, edge: bool = True, **font: object) -> NamedStyle:
        return NamedStyle(
            name,
            font=Font(**{"name": "Calibri", "size": 11, **font}),  # type: ignore[arg-type]
            fill=PatternFill("solid", fgColor=fill) if fill else PatternFill(),
            border=box if edge else Border(),
            alignment=Alignment(wrap_text=True, vertical="bottom" if name == "help" else "top"),
            # As text, so that what people type is not turned into a date, a number or a formula.
            number_format="@" if name == "answer" else "General",
        )

    return [
        style("sheet title", edge=False, size=15, bold=True),
        style("guidance", edge=False),
        style("help", edge=False, size=9, color=_GREY),
        style("lead heading", _GREEN, bold=True, color="FFFFFF"),
        style("it heading", _GREY, bold=True, color="FFFFFF"),
        style("example", "F0F2F4", italic=True, color=_GREY),
        style("label", "F0F2F4"),
        style("answer"),
        # Excel shows a long text in a cell formatted as text as a row of # signs.
        style("long answer"),
    ]


def _draw_top(page: Worksheet, sheet: Sheet) -> None:
    page.sheet_properties.tabColor = _GREEN if sheet.for_lead else _GREY
    page.sheet_properties.pageSetUpPr = PageSetupProperties(fitToPage=True)
    page.page_setup.orientation, page.page_setup.fitToHeight = "landscape", 0
    page.sheet_view.showGridLines = False
    for number, column in enumerate(sheet.columns, start=1):
        page.column_dimensions[get_column_letter(number)].width = column.width
    widths = [w for w in accumulate(each.width for each in sheet.columns) if w <= _GUIDANCE_WIDTH]
    for row, text, style in ((1, sheet.title, "sheet title"), (2, sheet.guidance, "guidance")):
        write_cell(page, row, 1, text, style)
        page.merge_cells(start_row=row, end_row=row, start_column=1, end_column=len(widths))
    page.row_dimensions[1].height = 24
    page.row_dimensions[2].height = _LINE_HEIGHT * line_count(sheet.guidance, widths[-1]) + 6
    _draw_row(page, _HEADINGS_ROW - 1, sheet, {q.key: q.help for q in sheet.columns}, "help")
    heading = "lead heading" if sheet.for_lead else "it heading"
    _draw_row(page, _HEADINGS_ROW, sheet, {q.key: q.text for q in sheet.columns}, heading)
    page.freeze_panes = f"A{_HEADINGS_ROW + 1}"


def _draw_rows(page: Worksheet, sheet: Sheet, rows: Sequence[Cells]) -> int:
    """Returns the number of the first row of answers."""
    first = _HEADINGS_ROW + 1
    spare: list[Cells] = []
    if sheet.columns[0].example:
        _draw_row(page, first, sheet, {q.key: q.example for q in sheet.columns}, "example")
        first += 1
        spare = [{}] * _SPARE_ROWS
    for number, cells in enumerate([*rows, *spare], start=first):
        _draw_row(page, number, sheet, cells, "answer")
    selection = page.sheet_view.selection[0]
    start = f"B{first}" if sheet is layout.START else f"A{first + len(rows)}"
    selection.activeCell = selection.sqref = start
    return first


def _draw_row(page: Worksheet, row: int, sheet: Sheet, cells: Cells, style: str) -> None:
    scale = 0.82 if style == "help" else 1
    lines = 1
    for number, column in enumerate(sheet.columns, start=1):
        text, own_style = cells.get(column.key, ""), style
        if style == "answer" and column.key in ("question", "help"):
            own_style = "label"
        elif style == "answer" and len(text) > 255:
            own_style = "long answer"
        write_cell(page, row, number, text, own_style)
        lines = max(lines, line_count(text[:2000], int(column.width / scale)))
    # LibreOffice does not adjust a row's height to its text when it opens a file.
    if lines > 1:
        page.row_dimensions[row].height = _LINE_HEIGHT * scale * min(lines, _MOST_LINES) + 2


def line_count(text: str, width: int) -> int:
    return sum(len(wrap(line, width - 1)) for line in text.splitlines())


def write_cell(page: Worksheet, row: int, column: int, text: str, style: str) -> None:
    cell = page.cell(row, column, escaped(text) or None)
    cell.style = style
    if text:
        # openpyxl would otherwise store `=1+1` as a formula and `#N/A` as an error.
        cell.data_type = "s"
        if text[0] in "=+-@":
            cell.quotePrefix = True


def _add_lists(page: Worksheet, sheet: Sheet, choices: Worksheet, first: int, last: int) -> None:
    for number, column in enumerate(sheet.columns, start=1):
        if source := _list_source(column, choices):
            # A cell may hold several names, or another department's, so any text is accepted.
            check = DataValidation(
                "list",
                formula1=source,
                allow_blank=True,
                showErrorMessage=bool(column.choices),
                errorStyle="warning",
                error="Choose from the list, or leave it blank if you do not know.",
            )
            letter = get_column_letter(number)
            check.add(f"{letter}{first}:{letter}{last}")
            page.add_data_validation(check)


def _list_source(column: Question, choices: Worksheet) -> str | None:
    """The range of cells that a column's drop-down list offers, if it has one."""
    sections = ("agents",) if column.key == "agent" else NAMES_FROM.get(column.key, ())
    if len(sections) == 1 and column.key != "delegates_to":
        title = layout.SECTIONS[sections[0]].title
        return f"{quote_sheetname(title)}!$A${_HEADINGS_ROW + 2}:$A${_LISTED_ROWS}"
    if not column.choices:
        return None
    choices.append(column.choices)
    row, end = choices.max_row, get_column_letter(len(column.choices))
    return f"{layout.CHOICES_SHEET}!$A${row}:${end}${row}"
