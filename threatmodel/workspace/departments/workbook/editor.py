"""Puts a department's changes into the workbook that it came from, cell by cell.

No row ever moves, so comments, notes and formulas stay with the row that they are about. A new
entry goes below the last, and a removed one leaves its row blank.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, zip_longest

from threatmodel.workspace.departments import schema
from threatmodel.workspace.departments.document import Renamed
from threatmodel.workspace.departments.values import loosely, spellings
from threatmodel.workspace.departments.workbook import layout
from threatmodel.workspace.departments.workbook.cells import Grid, read_cells
from threatmodel.workspace.departments.workbook.layout import Sheet, folded
from threatmodel.workspace.departments.workbook.package import Package, Page
from threatmodel.workspace.departments.workbook.rows import Cells, rows_of
from threatmodel.workspace.departments.workbook.tables import Table, find_table

Key = tuple[str, str]
"""What a row is about: an entry's name, and for a setting or a question, which one."""

_SECTIONS = {
    layout.START: "",
    **{sheet: section for section, sheet in layout.SECTIONS.items()},
    layout.SETTINGS: "agents",
}
_OF_A_WRITE = ("writes", "argument", "kind", "when", "commands")


def edited_workbook(
    content: bytes, file: str, before: schema.Department, after: schema.Department, renamed: Renamed
) -> bytes:
    """`content` is a workbook with no problems, which was read as `before`."""
    package = Package(content, file)
    tables = [
        _Table(package, table, grid)
        for title, grid in read_cells(content, file).items()
        if (table := find_table(title, grid, file))
    ]
    old, new = rows_of(before, ()), rows_of(after, ())
    for sheet, section in _SECTIONS.items():
        names = {was: now for (within, was), now in renamed.items() if within == section}
        editor = _Editor(package, sheet, tables, getattr(after, section, ()))
        editor.apply(old[sheet], new[sheet], names, before.agents)
    return package.to_bytes()


class _Table:
    """A table in the user's workbook, to which rows and columns can be added."""

    def __init__(self, package: Package, found: Table, grid: Grid) -> None:
        self.package, self.found, self.grid = package, found, grid
        self.lines = [_Line(self, row.number, dict(row.cells)) for row in found.rows(grid)]
        self._last_row = max(grid)

    @cached_property
    def page(self) -> Page:
        return self.package.page(self.found.title)

    def new_line(self) -> "_Line":
        # Skip blank rows that have a comment or a link: those belong to a removed entry.
        rows = count(self._last_row + 1)
        self._last_row = next(row for row in rows if row not in self.page.annotated_rows)
        return _Line(self, self._last_row, {})

    def column(self, key: str) -> int:
        """A column that is missing is added after the last."""
        columns = self.found.columns
        if key not in columns:
            columns[key] = max((*self.grid[self.found.header], *columns.values())) + 1
            heading = next(each.text for each in self.found.sheet.columns if each.key == key)
            self.page.write(self.found.header, columns[key], heading)
        return columns[key]


@dataclass(eq=False)
class _Line:
    """A row of the user's workbook."""

    table: _Table
    number: int
    cells: Cells

    def set(self, key: str, text: str) -> None:
        if text != self.cells.get(key, ""):
            self.table.page.write(self.number, self.table.column(key), text)
            self.cells[key] = text

    def clear(self) -> None:
        for key in list(self.cells):
            self.set(key, "")


class _Editor:
    """Edits the rows of one kind of sheet."""

    def __init__(
        self, package: Package, sheet: Sheet, tables: list[_Table], names: Collection[str]
    ) -> None:
        """`names` are the entries that the sheet's section is to have."""
        self.package, self.sheet, self.names = package, sheet, names
        self.tables = [each for each in tables if each.found.sheet is sheet]
        self.name_column = "agent" if sheet is layout.SETTINGS else "name"

    def apply(
        self,
        old: list[Cells],
        new: list[Cells],
        renamed: Mapping[str, str],
        agents: Collection[str],
    ) -> None:
        spelling = spellings(agents)

        def key_now(cells: Cells) -> Key:
            name, which = self._key(cells)
            if self.sheet is layout.SETTINGS and name:
                name = spelling.get(name) or spelling[loosely(name)]
            # If another entry was renamed to this name, this one was removed: match nothing.
            return renamed.get(name, f"\0{name}" if name in renamed.values() else name), which

        was, now = _grouped(old, key_now), _grouped(new, self._key)
        lines: dict[Key, list[_Line]] = defaultdict(list)
        for table in self.tables:
            for line in table.lines:
                lines[key_now(line.cells)].append(line)
        for key in {**lines, **now}:
            if key[0] in renamed.values():
                for line in lines[key]:
                    line.set(self.name_column, key[0])
            if key in now:
                self._update(lines[key], was.get(key, []), now[key])
            # A setting that repeats a default is in neither list. Clear it if its agent is gone.
            elif key in was or (key[0] and key[0] not in self.names):
                for line in lines[key]:
                    line.clear()

    def _key(self, cells: Cells) -> Key:
        name = cells.get(self.name_column, "").strip()
        if self.sheet is layout.START:
            question = folded(cells["question"])
            return "", layout.START_KEYS.get(question, question)
        if self.sheet is layout.TOOLS and name.casefold() == layout.NO_TOOL:
            return layout.NO_TOOL, ""
        return name, folded(cells.get("setting", ""))

    def _update(self, lines: list[_Line], old: list[Cells], new: list[Cells]) -> None:
        """Write only the answers that differ, so that the others stay as they were typed."""
        naming = [key for key in (self.name_column, "setting", "question") if key in new[0]]
        together = (*naming, *_OF_A_WRITE, *layout.OF_A_READ)
        alone = [q.key for q in self.sheet.columns if q.key not in together]
        changed = [
            keys
            for keys in (_OF_A_WRITE, layout.OF_A_READ, *((key,) for key in alone))
            if _answers(old, keys) != _answers(new, keys)
        ]
        while len(lines) < len(new) and (changed or not old):
            lines.append(self._new_line())
            for key in naming:
                lines[-1].set(key, new[0][key])
        for keys in changed:
            answers = _answers(new, keys)
            order = _beside_same_sinks(lines, answers) if keys == _OF_A_WRITE else lines
            for line, answer in zip_longest(order, answers):
                for key in keys:
                    line.set(key, (answer or {}).get(key, ""))
                if not answer and self.sheet is layout.SETTINGS:
                    line.clear()

    def _new_line(self) -> _Line:
        if not self.tables:
            # The user has deleted this sheet, so it is added again.
            page = self.package.add_page(self.sheet.title)
            headings = dict(enumerate((each.text for each in self.sheet.columns), start=1))
            for column, text in headings.items():
                page.write(1, column, text)
            table = Table(self.sheet, page.title, page.file, 1)
            self.tables.append(_Table(self.package, table, {1: headings}))
        return self.tables[-1].new_line()


def _grouped(rows: Iterable[Cells], key: Callable[[Cells], Key]) -> dict[Key, list[Cells]]:
    groups: dict[Key, list[Cells]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def _answers(rows: Iterable[Cells], keys: Sequence[str]) -> list[Cells]:
    """What the rows of one entry say in these columns."""
    answers = ({key: row[key] for key in keys if row.get(key)} for row in rows)
    return [each for each in answers if each]


def _beside_same_sinks(lines: list[_Line], writes: list[Cells]) -> list[_Line]:
    """Pick a row for each of a tool's writes, so that a sink which is kept stays on its row."""
    free = list(lines)
    kept: list[_Line | None] = []
    for write in writes:
        kept.append(
            next((each for each in free if each.cells.get("writes") == write["writes"]), None)
        )
        free = [each for each in free if each is not kept[-1]]
    return [each or free.pop(0) for each in kept] + free
