"""Reads a workbook into the same document that its YAML file would give."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from threatmodel.core.errors import InputError, Location, Problem, did_you_mean
from threatmodel.core.findings import Finding
from threatmodel.workspace.departments import questions, schema
from threatmodel.workspace.departments.document import Comment, Document, KeyPath
from threatmodel.workspace.departments.questions import Question
from threatmodel.workspace.departments.unbound import unmentioned
from threatmodel.workspace.departments.validation import validate
from threatmodel.workspace.departments.values import quoted
from threatmodel.workspace.departments.workbook import layout
from threatmodel.workspace.departments.workbook.answers import Answers
from threatmodel.workspace.departments.workbook.cells import read_cells
from threatmodel.workspace.departments.workbook.layout import Sheet, folded
from threatmodel.workspace.departments.workbook.tables import Row, find_table
from threatmodel.workspace.departments.yaml_reader import MAX_DEPTH


def parse_workbook(content: bytes, file: str) -> Document:
    rows, problems, notes = _read_tables(content, file)
    sections = {section: rows[sheet] for section, sheet in layout.SECTIONS.items()}
    names = {section: [row.text("name") or "" for row in own] for section, own in sections.items()}
    answers = Answers(file, names)
    _read_start(answers, rows[layout.START])
    for section in ("sources", "sinks", "agents"):
        _read_entries(answers, section, sections[section])
    unused = _read_tools(answers, rows[layout.TOOLS])
    _read_settings(answers, rows[layout.SETTINGS])
    if "tools" in answers.data or "agents" in answers.data:
        _mark_unbound(answers, unused)
    else:
        notes += _empty_sheets(answers.data, file)
    return Document(
        file,
        answers.data,
        answers.places,
        problems=(*problems, *answers.problems),
        notes=tuple(notes),
        comments=(*_yaml_comments(rows[layout.COMMENTS]), *answers.comments),
    )


def _read_tables(
    content: bytes, file: str
) -> tuple[dict[Sheet, list[Row]], list[Problem], list[Finding]]:
    rows: dict[Sheet, list[Row]] = defaultdict(list)
    problems, notes = [], []
    ours = {folded(sheet.title): sheet for sheet in layout.SHEETS}
    for title, grid in read_cells(content, file).items():
        place = Location(file, cell=f"{title}!A1")
        if table := find_table(title, grid, file):
            rows[table.sheet] += table.rows(grid)
            problems += table.problems
        elif grid and (sheet := ours.get(folded(title))):
            first, second = (each.text for each in sheet.columns[:2])
            message = f"The row of headings, with '{first}' and '{second}', is missing or changed."
            problems.append(Problem(message, place))
        elif grid and folded(title) != folded(layout.CHOICES_SHEET):
            message = "This sheet has none of the template's headings, so it was not read."
            notes.append(Finding("ignored-sheet", "medium", message, (title,), location=place))
    if not rows and not problems:
        message = "is not a department's workbook: no sheet has the template's headings."
        raise InputError(message, Location(file))
    return rows, problems, notes


def _read_start(answers: Answers, rows: Iterable[Row]) -> None:
    for row in rows:
        text = row.text("question") or ""
        if key := layout.START_KEYS.get(folded(text)):
            answer = (row.text("answer") or "").casefold()
            if not (key == "parent" and answer in layout.MEANS_NONE):
                answers.take((key,), row, "answer", "text")
        elif row.text("answer"):
            hint = did_you_mean(text[:100], (each.text for each in questions.DEPARTMENT))
            answers.report(f"{quoted(text)} is not one of the questions.{hint}", row, "question")


def _read_entries(answers: Answers, section: str, rows: Iterable[Row]) -> None:
    for row in rows:
        at = (section, row.text("name") or "")
        if answers.put(at, {}, row, "name"):
            _read_cells(answers, at, row, row.table.sheet.columns[1:])
            if section == "agents" and "tools" not in row.cells:
                answers.put((*at, "tools"), None, row, "tools")


def _read_cells(answers: Answers, at: KeyPath, row: Row, columns: Iterable[Question]) -> None:
    for column in columns:
        answers.take((*at, column.key), row, column.key, column.kind)
    answers.comments += [Comment(at, f" {note.strip()}") for note in row.notes]


def _read_tools(answers: Answers, rows: Iterable[Row]) -> dict[str, list[str]]:
    """Returns the sources and sinks that are said to have no tool here."""
    by_tool = defaultdict(list)
    unused: dict[str, list[str]] = {"sources": [], "sinks": []}
    for row in rows:
        name = row.text("name") or ""
        if name.casefold() == layout.NO_TOOL:
            unused["sources"] += answers.names(row, "reads", "reads")
            unused["sinks"] += answers.names(row, "writes", "writes")
        else:
            by_tool[name].append(row)
    for name, own_rows in by_tool.items():
        at = ("tools", name)
        answers.put(at, {}, own_rows[0], "name")
        for row in own_rows:
            _read_cells(answers, at, row, layout.OF_A_TOOL)
            _read_reads(answers, (*at, "reads"), row)
            _read_writes(answers, (*at, "writes"), row)
        _read_schema(answers, (*at, "input_schema"), own_rows)
    return unused


def _read_reads(answers: Answers, at: KeyPath, row: Row) -> None:
    sources = answers.names(row, "reads", "reads")
    if not sources and "read_commands" in row.cells:
        answers.report("Commands need the name of what they read here.", row, "reads")
    for source in sources:
        read = answers.append(at, {"source": source}, row, "reads")
        answers.take((*read, "commands"), row, "read_commands", "names")


def _read_writes(answers: Answers, at: KeyPath, row: Row) -> None:
    sinks = answers.names(row, "writes", "writes")
    if not sinks and not row.cells.keys().isdisjoint(questions.OF_A_WRITE):
        answers.report("A destination or a condition needs a name here.", row, "writes")
    for sink in sinks:
        write = answers.append(at, {"sink": sink}, row, "writes")
        answers.take((*write, "when"), row, "when", "yaml")
        answers.take((*write, "commands"), row, "commands", "names")
        answers.take((*write, "destination", "argument"), row, "argument", "names")
        answers.take((*write, "destination", "kind"), row, "kind", "choice")


def _read_schema(answers: Answers, at: KeyPath, rows: Sequence[Row]) -> None:
    """A schema that is too long for one cell goes on in the tool's next rows."""
    if parts := [row for row in rows if "input_schema" in row.cells]:
        try:
            value = json.loads("".join(row.cells["input_schema"] for row in parts))
        except (ValueError, RecursionError) as error:
            answers.report(f"This is not valid JSON: {error}.", parts[0], "input_schema")
        else:
            if _nested_deeper(value, MAX_DEPTH - len(at)):
                answers.report("The schema is nested too deeply.", parts[0], "input_schema")
            else:
                answers.put(at, value, parts[0], "input_schema")


def _nested_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_nested_deeper(each, levels - 1) for each in inner)


def _read_settings(answers: Answers, rows: Iterable[Row]) -> None:
    known = {folded(name): name for name in layout.SETTING_KINDS}
    for row in rows:
        text, agent = row.text("setting") or "", row.text("agent")
        agent = agent and answers.spelling("agents", agent)
        if folded(text) == "version":
            answers.take(("version",), row, "value", "text")
        elif not (setting := known.get(folded(text))):
            hint = did_you_mean(text[:100], layout.SETTING_KINDS)
            answers.report(f"{quoted(text)} is not a known setting.{hint}", row, "setting")
        elif agent and agent not in (agents := answers.data.get("agents", {})):
            hint = did_you_mean(agent[:100], agents)
            answers.report(f"There is no agent named {quoted(agent)}.{hint}", row, "agent")
        elif "value" not in row.cells:
            answers.report(f"'{setting}' has no value.", row, "value")
        else:
            at = (*(("agents", agent) if agent else ()), *setting.split("."))
            if setting == "rules":
                answers.add_rules(at, row, "value")
            else:
                answers.take(at, row, "value", layout.SETTING_KINDS[setting])


def _mark_unbound(answers: Answers, unused: dict[str, list[str]]) -> None:
    """A source or sink that IT's sheets do not mention counts as reachable by an unknown tool."""
    department, _ = validate(
        schema.Department, Document(answers.file, answers.data, answers.places)
    )
    for section, name in unmentioned(department):
        if {name, f"{department.department}.{name}"}.isdisjoint(unused[section]):
            answers.data[section][name]["unbound"] = True


def _empty_sheets(data: dict[str, Any], file: str) -> Iterator[Finding]:
    for section in ("sources", "sinks"):
        if section not in data:
            title = layout.SECTIONS[section].title
            yield Finding(
                "empty-sheet",
                "medium",
                f"'{title}' has no rows, so this department's paths are unknown.",
                (section,),
                scope=data.get("department"),
                location=Location(file),
            )


def _yaml_comments(rows: Iterable[Row]) -> Iterator[Comment]:
    for row in rows:
        parts = filter(None, (row.text("about") or "").split(" > "))
        about = tuple(int(part) if part.isdecimal() and len(part) < 7 else part for part in parts)
        for line in row.cells["comment"].splitlines():
            yield Comment(about, line.strip().removeprefix("#"), "beside" in row.cells)
