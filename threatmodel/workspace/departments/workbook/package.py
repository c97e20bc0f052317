"""Changes single cells in the XML of a workbook, and keeps every other part byte for byte.

openpyxl cannot do this. On saving it drops shapes, threaded comments and the results of formulas.
"""

import posixpath
import re
from io import BytesIO
from itertools import count
from xml.dom.minidom import Element, parseString
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl.utils import coordinate_to_tuple, get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from threatmodel.core.errors import InputError, Location
from threatmodel.workspace.departments.workbook.cells import escaped

_SHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"
_LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
# minidom would write `&#10;` back as a plain line end, which in an attribute means a space.
_SPACE_CODE = re.compile(rb"&(#(?:9|10|13|x0*[9aAdD]);)")
_HIDDEN_AMPERSAND = "\ufdd0".encode()


class Package:
    """The zip archive that a workbook is."""

    def __init__(self, content: bytes, file: str) -> None:
        self.file = file
        with ZipFile(BytesIO(content)) as archive:
            self._parts = {name: archive.read(name) for name in archive.namelist()}
        self._edited: dict[str, Element] = {}
        self._book = next(iter(self._linked("", "officeDocument").values()))

    def page(self, title: str) -> "Page":
        """The sheet with this title, to be changed."""
        sheets = _all(self._parse(self._book), "sheet")
        sheet = next(each for each in sheets if each.getAttribute("name") == title)
        part = self._linked(self._book, "worksheet")[sheet.getAttributeNS(_LINKS, "id")]
        comments = [
            comment
            for each in self._linked(part, "comments").values()
            for comment in _all(self._parse(each), "comment")
        ]
        return Page(self._edit(part), title, self.file, comments)

    def add_page(self, title: str) -> "Page":
        book, links = self._edit(self._book), self._edit(_links_part(self._book))
        taken = {each.getAttribute("sheetId") for each in _all(book, "sheet")}
        taken |= self._parts.keys()
        parts = ((str(n), f"xl/worksheets/added{n}.xml") for n in count(1))
        number, part = next(each for each in parts if taken.isdisjoint(each))
        empty = f'<worksheet xmlns="{book.namespaceURI}"><sheetData/></worksheet>'
        self._parts[part] = empty.encode()
        link = f"added{number}"
        types = self._edit("[Content_Types].xml")
        _add(types, "Override", PartName=f"/{part}", ContentType=_SHEET_TYPE)
        _add(links, "Relationship", Id=link, Type=f"{_LINKS}/worksheet", Target=f"/{part}")
        sheet = _add(_all(book, "sheets")[0], "sheet", name=title, sheetId=number)
        sheet.setAttribute("xmlns:r", _LINKS)
        sheet.setAttributeNS(_LINKS, "r:id", link)
        return Page(self._edit(part), title, self.file, [])

    def to_bytes(self) -> bytes:
        # The stored result of a formula may depend on a cell that has changed.
        for settings in _all(self._edit(self._book), "calcPr"):
            settings.setAttribute("fullCalcOnLoad", "1")
        content = BytesIO()
        with ZipFile(content, "w", ZIP_DEFLATED) as archive:
            for name, data in self._parts.items():
                if name in self._edited:
                    data = self._edited[name].toxml("utf-8").replace(_HIDDEN_AMPERSAND, b"&")
                    data = b'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n' + data
                archive.writestr(name, data)
        return content.getvalue()

    def _parse(self, part: str) -> Element:
        if part in self._edited:
            return self._edited[part]
        root = parseString(_SPACE_CODE.sub(_HIDDEN_AMPERSAND + rb"\1", self._parts[part]))
        assert root.documentElement
        return root.documentElement

    def _edit(self, part: str) -> Element:
        return self._edited.setdefault(part, self._parse(part))

    def _linked(self, part: str, kind: str) -> dict[str, str]:
        """The parts of one kind that `part` refers to, by the id of each link."""
        name = _links_part(part)
        links = _all(self._parse(name), "Relationship") if name in self._parts else []
        return {
            link.getAttribute("Id"): posixpath.normpath(
                posixpath.join("/", posixpath.dirname(part), link.getAttribute("Target"))
            ).lstrip("/")
            for link in links
            if link.getAttribute("Type").endswith(f"/{kind}")
        }


class Page:
    """One sheet. Rows and columns count from 1."""

    def __init__(self, root: Element, title: str, file: str, comments: list[Element]) -> None:
        self.root, self.title, self.file = root, title, file
        self.annotated_rows = {
            CellRange(each.getAttribute("ref")).min_row
            for each in (*comments, *_all(root, "hyperlink"))
        }
        self._data = _all(root, "sheetData")[0]
        self._merges = _all(root, "mergeCells")
        self._rows: dict[int, Element] = {}
        self._cells: dict[int, dict[int, Element]] = {}
        number = 0
        # A row or a cell that states no place follows the one before it.
        for row in _all(self._data, "row"):
            number, column = int(row.getAttribute("r") or number + 1), 0
            row.setAttribute("r", str(number))
            self._rows[number], self._cells[number] = row, {}
            for cell in _all(row, "c"):
                place = cell.getAttribute("r")
                column = coordinate_to_tuple(place)[1] if place else column + 1
                cell.setAttribute("r", _place(number, column))
                self._cells[number][column] = cell
        # The sheet's size is optional, and may no longer be right.
        for size in _all(root, "dimension"):
            root.removeChild(size)

    def write(self, row: int, column: int, text: str) -> None:
        """The cell keeps its format, its comment and its link."""
        self._unmerge(row, column)
        cell = self._emptied(row, column)
        if text:
            cell.setAttribute("t", "inlineStr")
            holder = _add(_add(cell, "is"), "t")
            holder.setAttribute("xml:space", "preserve")
            assert holder.ownerDocument
            holder.appendChild(holder.ownerDocument.createTextNode(escaped(text)))

    def _emptied(self, row: int, column: int) -> Element:
        cell = self._cell(row, column)
        self._refuse_formula(cell)
        for child in list(cell.childNodes):
            cell.removeChild(child)
        for name in filter(cell.hasAttribute, ("t", "cm", "vm")):
            cell.removeAttribute(name)
        return cell

    def _cell(self, row: int, column: int) -> Element:
        """A new cell looks like the one to its left, or else like the one above it."""
        if row not in self._rows:
            self._rows[row] = _insert(self._data, "row", row, self._rows, r=str(row))
        cells = self._cells.setdefault(row, {})
        if column not in cells:
            left = cells.get(max((each for each in cells if each < column), default=0))
            like = left or self._cells.get(row - 1, {}).get(column)
            cells[column] = _insert(self._rows[row], "c", column, cells, r=_place(row, column))
            if like and like.hasAttribute("s"):
                cells[column].setAttribute("s", like.getAttribute("s"))
            if self._rows[row].hasAttribute("spans"):
                self._rows[row].removeAttribute("spans")
        return cells[column]

    def _unmerge(self, row: int, column: int) -> None:
        """Split a merged cell before it is changed. Each of its rows keeps the shared text."""
        for holder in self._merges:
            for merge in _all(holder, "mergeCell"):
                area = CellRange(merge.getAttribute("ref"))
                inside = area.issuperset(CellRange(_place(row, column)))
                if inside and (area.max_row > area.min_row or column > area.min_col):
                    self._copy_down(area)
                    holder.removeChild(merge)
                    left = len(_all(holder, "mergeCell"))
                    holder.setAttribute("count", str(left))
                    if not left:
                        self.root.removeChild(holder)

    def _copy_down(self, area: CellRange) -> None:
        first = self._cell(area.min_row, area.min_col)
        self._refuse_formula(first)
        for row in range(area.min_row + 1, area.max_row + 1):
            cell = self._emptied(row, area.min_col)
            if first.hasAttribute("t"):
                cell.setAttribute("t", first.getAttribute("t"))
            for child in filter(None, (each.cloneNode(True) for each in first.childNodes)):
                cell.appendChild(child)

    def _refuse_formula(self, cell: Element) -> None:
        if _all(cell, "f"):
            raise InputError(
                "This answer would change, but it is a formula, so nothing was saved. "
                "Replace the formula with plain text, or make the change in the workbook.",
                Location(self.file, cell=f"{self.title}!{cell.getAttribute('r')}"),
            )


def _all(parent: Element, name: str) -> list[Element]:
    return list(parent.getElementsByTagNameNS(parent.namespaceURI, name))


def _add(parent: Element, tag: str, /, **attributes: str) -> Element:
    assert parent.ownerDocument
    name = f"{parent.prefix}:{tag}" if parent.prefix else tag
    child = parent.ownerDocument.createElementNS(parent.namespaceURI, name)
    for key, value in attributes.items():
        child.setAttribute(key, value)
    return parent.appendChild(child)


def _insert(parent: Element, tag: str, number: int, others: dict[int, Element], r: str) -> Element:
    """Insert a row or a cell among `others`, which Excel needs to be in order."""
    following = min((each for each in others if each > number), default=0)
    child = _add(parent, tag, r=r)
    parent.insertBefore(child, others.get(following))
    return child


def _links_part(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def _place(row: int, column: int) -> str:
    return f"{get_column_letter(column)}{row}"
