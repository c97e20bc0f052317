"""A check as an Excel risk register."""

from collections.abc import Iterable, Sequence
from datetime import datetime, time
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from openpyxl import Workbook
from openpyxl.utils import get_column_letter
from openpyxl.writer.excel import ExcelWriter

from threatmodel.core.findings import Finding
from threatmodel.core.masking import printable
from threatmodel.core.words import shortened
from threatmodel.verdict.check import Check
from threatmodel.verdict.report.page import inputs, place_in, portable, settings
from threatmodel.verdict.view import LABELS
from threatmodel.workspace.departments.workbook.writer import (
    line_count,
    styled_workbook,
    write_cell,
)

_COLUMNS = {
    **{"Status": 20, "Severity": 11, "Scope": 16, "Finding": 70, "Next step": 44},
    **{"Source": 28, "Sink": 28, "Gate": 10, "Today": 10},
    **{"Accepted by": 20, "Why": 36, "Until": 12, "Tags": 44, "Place": 32, "Id": 32},
}
_LONGEST = 4000


def register_bytes(check: Check) -> bytes:
    book = styled_workbook()
    book.remove(book.worksheets[0])
    _sheet(book, "Risks", _COLUMNS, (_row(check, each) for each in check.by_source))
    about = [("Verdict", LABELS[check.verdict]), *settings(check), *inputs(check)]
    _sheet(book, "About", {"Setting or input": 44, "Value or SHA-256": 70}, about)
    book.properties.created = book.properties.modified = datetime.combine(check.case.date, time())
    # `book.save` would stamp the time of day on the workbook, and zipfile does on each part.
    stamped, plain = BytesIO(), BytesIO()
    ExcelWriter(book, ZipFile(stamped, "w")).save()
    with ZipFile(stamped) as parts, ZipFile(plain, "w") as archive:
        for name in parts.namelist():
            archive.writestr(ZipInfo(name), parts.read(name), ZIP_DEFLATED)
    return plain.getvalue()


def _row(check: Check, finding: Finding) -> list[str | None]:
    status, path = check.status(finding), check.path_of.get(finding.id)
    risk = check.acceptances[finding.id].to_json() if status == "accepted" else None
    return [
        *(status.replace("_", " "), finding.severity, finding.scope),
        portable(check, finding.message),
        None if risk else portable(check, finding.remedy or ""),
        *((path.source, path.sink, path.gate, path.gate_now) if path else [None] * 4),
        *(risk.values() if risk else [None] * 3),
        *(", ".join(check.tags(finding)), place_in(check, finding.location), finding.id),
    ]


def _sheet(
    book: Workbook, title: str, widths: dict[str, int], rows: Iterable[Sequence[str | None]]
) -> None:
    page = book.create_sheet(title)
    for column, (heading, width) in enumerate(widths.items(), start=1):
        write_cell(page, 1, column, heading, "lead heading")
        page.column_dimensions[get_column_letter(column)].width = width
    for number, row in enumerate(rows, start=2):
        texts = [shortened(printable(cell or ""), _LONGEST) for cell in row]
        for column, text in enumerate(texts, start=1):
            write_cell(page, number, column, text, "long answer")
        lines = max(map(line_count, texts, widths.values()))
        page.row_dimensions[number].height = 15 * min(lines, 12) + 2
    page.freeze_panes, page.auto_filter.ref = "A2", page.dimensions
