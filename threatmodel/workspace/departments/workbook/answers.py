"""Collects the cells of a workbook as the data of a YAML file, each value with its cell."""

from collections.abc import Mapping, Sequence
from textwrap import dedent
from typing import Any

import yaml

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.workspace.departments.document import Comment, KeyPath, value_at
from threatmodel.workspace.departments.questions import NAMES_FROM, AnswerKind
from threatmodel.workspace.departments.values import (
    WrittenRules,
    loosely,
    quoted,
    rejoined,
    spellings,
    split_names,
)
from threatmodel.workspace.departments.workbook.layout import MEANS_NONE
from threatmodel.workspace.departments.workbook.tables import Row
from threatmodel.workspace.departments.yaml_reader import compose, document_of


class Answers:
    def __init__(self, file: str, names: Mapping[str, Sequence[str]]) -> None:
        self.file = file
        self.data: dict[str, Any] = {}
        self.places: dict[KeyPath, int | str] = {}
        self.problems: list[Problem] = []
        self.comments: list[Comment] = []
        self._spellings = {section: spellings(own) for section, own in names.items()}

    def take(self, at: KeyPath, row: Row, column: str, kind: AnswerKind) -> None:
        """Put a cell's answer at `at`. A blank is skipped, or stored as None for an `answer`."""
        if column not in row.cells:
            if kind == "answer":
                self.put(at, None, row, column)
        elif kind == "names":
            self.put(at, [], row, column, if_absent=True)
            for name in self.names(row, column, str(at[-1])):
                self.append(at, name, row, column)
        elif kind == "yaml":
            if parsed := self._yaml(row, column):
                self.put(at, parsed[1], row, column)
        else:
            self.put(at, row.text(column), row, column)

    def put(self, at: KeyPath, value: Any, row: Row, column: str, if_absent: bool = False) -> bool:
        """Store a value and its cell. Returns False if `at` already had a value."""
        holder: Any = self.data
        for depth, key in enumerate(at[:-1], start=1):
            self.places.setdefault(at[:depth], row.place(column))
            holder = holder[key] if isinstance(key, int) else holder.setdefault(key, {})
            if not isinstance(holder, dict | list):
                self.report(f"This contradicts {self.places[at[:depth]]}.", row, column)
                return False
        if at[-1] in holder:
            # A tool that has several rows may repeat an answer on each.
            if not if_absent and (value == {} or value != holder[at[-1]]):
                message = f"{quoted(at[-1])} is repeated: it is already in {self.places[at]}."
                self.report(message, row, column)
            return False
        holder[at[-1]] = value
        self.places[at] = row.place(column)
        return True

    def append(self, at: KeyPath, value: Any, row: Row, column: str) -> KeyPath:
        """Add to the list at `at`, and return the new item's path."""
        self.put(at, [], row, column, if_absent=True)
        items = value_at(self.data, at) if at in self.places else []
        self.places[*at, len(items)] = row.place(column)
        items.append(value)
        return (*at, len(items) - 1)

    def add_rules(self, at: KeyPath, row: Row, column: str) -> None:
        if not (parsed := self._yaml(row, column)):
            return
        node, _ = parsed
        empty = WrittenRules(yaml.SequenceNode("tag:yaml.org,2002:seq", [], node.start_mark))
        self.put(at, empty, row, column, if_absent=True)
        rules = value_at(self.data, at).node.value
        for rule in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            if isinstance(rule, yaml.MappingNode):
                self.places[*at, len(rules)] = row.place(column)
                rules.append(rule)
            else:
                self.report("Expected a rule, with a 'match' and an 'effect'.", row, column)

    def names(self, row: Row, column: str, key: str) -> list[Any]:
        """The names in a cell, each spelt as on the row that defines it."""
        text = row.text(column) or ""
        sections = NAMES_FROM.get(key, ())
        written: Any = rejoined(split_names(text), lambda name: self._own(sections, name))
        if self._own(sections, text):
            written = [text]
        elif text.casefold() in MEANS_NONE:
            written = []
        elif text.startswith("[") and text.endswith("]"):
            written = parsed[1] if (parsed := self._yaml(row, column)) else []
        return [self._own(sections, name) or name for name in map(str, written)]

    def spelling(self, section: str, name: str) -> str:
        return self._own((section,), name) or name

    def report(self, message: str, row: Row, column: str) -> None:
        self.problems.append(Problem(message, Location(self.file, cell=row.place(column))))

    def _own(self, sections: Sequence[str], name: str) -> str | None:
        found = (self._spellings[s].get(form) for form in (name, loosely(name)) for s in sections)
        return next(filter(None, found), None)

    def _yaml(self, row: Row, column: str) -> tuple[yaml.Node, Any] | None:
        """A cell's nodes and its plain data. None, with a problem, if it cannot be read."""
        text = dedent(row.cells[column]).strip()
        try:
            # Spreadsheets curl the quotes that people type, which would become part of a glob.
            if "\u201c" in text and '"' not in text:
                raise InputError('has curly quotes. Use straight ones (").')
            node = compose(text, self.file)
        except InputError as error:
            self.report(f"The cell {error.problems[0].message}", row, column)
            return None
        document = document_of(node, self.file)
        for problem in document.problems:
            self.report(problem.message, row, column)
        return None if node is None else (node, document.data)
