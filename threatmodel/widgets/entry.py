"""The fields of one entry of a department: a source, a sink, a tool, an agent or its heading."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from threatmodel.widgets.editing import Editing
from threatmodel.widgets.fields import Field
from threatmodel.workspace.departments import questions
from threatmodel.workspace.departments.document import KeyPath
from threatmodel.workspace.departments.questions import Question

QUESTIONS = {
    "": questions.DEPARTMENT,
    "sources": questions.SOURCES,
    "sinks": questions.SINKS,
    "tools": questions.TOOLS,
    "agents": questions.AGENTS,
}
_OF_A_WRITE = {
    "argument": ("destination", "argument"),
    "kind": ("destination", "kind"),
    "when": ("when",),
}
_NOT_ASKED = ("name", "input_schema", *_OF_A_WRITE)
_NAMES_FROM = {
    "reads": ("sources",),
    "prompt_reads": ("sources",),
    "writes": ("sinks",),
    "answer_reaches": ("sinks",),
    "feeds": ("sources", "sinks"),
    "tools": ("tools",),
    "delegates_to": ("agents",),
}

Changed = Callable[[KeyPath, Any], None]


def fields_of(editing: Editing, at: KeyPath, changed: Changed) -> dict[KeyPath, Field]:
    """`at` is a section and a name, or empty for the department itself."""
    fields = {}
    for path, question in _questions(editing, at):
        value = editing.get(path)
        if question.key == "writes":
            value = list(dict.fromkeys(write["sink"] for write in value or ()))
        names = [
            n for part in _NAMES_FROM.get(question.key, ()) for n in editing.data.get(part, ())
        ]
        fields[path] = Field(question, value, partial(changed, path), names)
    return fields


def mark(fields: dict[KeyPath, Field], problems: Sequence[tuple[KeyPath, str]]) -> list[str]:
    """Put each problem by the narrowest field that holds its place. Returns the others."""
    messages: dict[KeyPath, list[str]] = {path: [] for path in fields}
    elsewhere = []
    for place, message in problems:
        holders = (place[:end] for end in range(len(place), 0, -1) if place[:end] in fields)
        if holder := next(holders, None):
            keys = ".".join(key for key in holder if isinstance(key, str))
            messages[holder].append(message.removeprefix(f"{keys}: "))
        else:
            elsewhere.append(message)
    for path, field in fields.items():
        field.show(messages[path])
    return elsewhere


def _questions(editing: Editing, at: KeyPath) -> Iterator[tuple[KeyPath, Question]]:
    section = str(at[0]) if at else ""
    asked = [each for each in QUESTIONS[section] if each.key not in _NOT_ASKED]
    for question in sorted(asked, key=lambda each: each.kind == "tick"):
        yield (*at, question.key), question
    writes = editing.get((*at, "writes")) if section == "tools" else None
    for position, write in enumerate(writes or ()):
        for question in questions.TOOLS:
            if keys := _OF_A_WRITE.get(question.key):
                text = f"{write['sink']}: {question.text.lower()}"
                yield (*at, "writes", position, *keys), replace(question, text=text)
