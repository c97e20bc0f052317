"""A department as the rows of its workbook."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby, zip_longest
from typing import Any

import yaml

from threatmodel.workspace.departments import questions, schema
from threatmodel.workspace.departments.document import Comment
from threatmodel.workspace.departments.questions import Question
from threatmodel.workspace.departments.unbound import unmentioned
from threatmodel.workspace.departments.values import Entry, WrittenRules, split_names
from threatmodel.workspace.departments.workbook import layout
from threatmodel.workspace.departments.workbook.layout import Sheet
from threatmodel.workspace.departments.yaml_writer import to_yaml

Cells = dict[str, str]
"""One row, by the keys of its columns."""

_SCHEMA_PART = 30_000


def rows_of(department: schema.Department, comments: Iterable[Comment]) -> dict[Sheet, list[Cells]]:
    tools = [row for name, tool in department.tools.items() for row in _tool_rows(name, tool)]
    scopes: dict[str, schema.ScopeKeys] = {"": department, **department.agents}
    return {
        layout.START: [
            {"question": q.text, "answer": _cell(getattr(department, q.key)), "help": q.help}
            for q in questions.DEPARTMENT
        ],
        layout.SOURCES: [_row(*each, questions.SOURCES) for each in department.sources.items()],
        layout.SINKS: [_row(*each, questions.SINKS) for each in department.sinks.items()],
        layout.TOOLS: [*tools, *_unused_row(department)],
        layout.AGENTS: [
            _row(name, agent, questions.AGENTS)
            | ({"tools": layout.NONE} if agent.tools == () else {})
            for name, agent in department.agents.items()
        ],
        layout.SETTINGS: [
            row for name, keys in scopes.items() for row in _setting_rows(name, keys)
        ],
        layout.COMMENTS: list(_comment_rows(comments)),
    }


def _row(name: str, entry: Entry, columns: Iterable[Question]) -> Cells:
    values = {column: getattr(entry, column.key, None) for column in columns}
    cells = {q.key: _cell(value) for q, value in values.items() if value or q.kind != "tick"}
    return cells | {"name": name}


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        text = ", ".join(value)
        misread = text.casefold() in layout.MEANS_NONE or text.startswith("[")
        return _quoted_list(value) if value and (misread or split_names(text) != value) else text
    return "" if value is None else str(value)


def _quoted_list(names: tuple[str, ...]) -> str:
    return yaml.safe_dump(names, default_style='"', default_flow_style=True).strip()


def _tool_rows(name: str, tool: schema.Tool) -> list[Cells]:
    alike = groupby(tool.writes, key=lambda write: (write.when, write.destination, write.commands))
    rows = [
        {
            "writes": _cell(tuple(write.sink for write in writes)),
            "when": to_yaml(when).strip() if when else "",
            "argument": _cell(destination and destination.argument),
            "kind": _cell(destination and destination.kind),
            "commands": _cell(commands),
        }
        for (when, destination, commands), writes in alike
    ]
    reads = [
        {"reads": _cell(tuple(read.source for read in own)), "read_commands": _cell(commands)}
        for commands, own in groupby(tool.reads, key=lambda read: read.commands)
    ]
    text = "" if tool.input_schema is None else json.dumps(tool.input_schema, ensure_ascii=False)
    parts = [text[start : start + _SCHEMA_PART] for start in range(0, len(text), _SCHEMA_PART)]
    schemas = [{"input_schema": part} for part in parts]
    none: Cells = {}
    rows = [a | b | c for a, b, c in zip_longest(rows, reads or [none], schemas, fillvalue=none)]
    rows[0] |= _row(name, tool, layout.OF_A_TOOL)
    return [row | {"name": name} for row in rows]


def _unused_row(department: schema.Department) -> Iterator[Cells]:
    unused = [
        (section, name)
        for section, name in unmentioned(department)
        if not getattr(department, section)[name].unbound
    ]
    if unused and (department.tools or department.agents):
        yield {
            "name": layout.NO_TOOL,
            "reads": _cell(tuple(name for section, name in unused if section == "sources")),
            "writes": _cell(tuple(name for section, name in unused if section == "sinks")),
        }


def _setting_rows(agent: str, keys: schema.ScopeKeys) -> Iterator[Cells]:
    for setting in layout.SETTING_KINDS:
        # The department's own review date is on the first sheet.
        if agent or setting != "review_due":
            for value in _setting_values(keys, setting):
                yield {"setting": setting, "value": value, "agent": agent}


def _setting_values(keys: schema.ScopeKeys, setting: str) -> list[str]:
    group, _, key = setting.rpartition(".")
    holder = getattr(keys, group, None) if group else keys
    if holder is None or (value := getattr(holder, key)) == type(holder).model_fields[key].default:
        return []
    if isinstance(value, WrittenRules):
        rules = value.copy_of_node().value
        return [
            to_yaml(WrittenRules(yaml.SequenceNode(value.node.tag, [r]))).strip() for r in rules
        ]
    if isinstance(value, schema.Sandbox):
        return [layout.NONE] if value == schema.Sandbox() else []
    return [_cell(value) or layout.NONE]


def _comment_rows(comments: Iterable[Comment]) -> Iterator[Cells]:
    for (about, beside), lines in groupby(comments, key=lambda each: (each.about, each.beside)):
        yield {
            "comment": "\n".join(f"#{line.text}" for line in lines),
            "about": " > ".join(map(str, about)),
            "beside": "yes" if beside else "",
        }
