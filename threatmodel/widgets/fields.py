"""The form's fields for one entry of a department: each a control, with its help or its errors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import ipywidgets as ui
import yaml

from threatmodel.core.errors import InputError
from threatmodel.core.masking import MASKED, printable, unmasked
from threatmodel.paths.picture.lettering import plain
from threatmodel.render.blocks import Text
from threatmodel.widgets.editing import Editing
from threatmodel.widgets.parts import Panel, column, row, styled
from threatmodel.workspace.departments import questions
from threatmodel.workspace.departments.document import KeyPath
from threatmodel.workspace.departments.questions import YES_NO, Question
from threatmodel.workspace.departments.values import UNANSWERED, as_list, split_names
from threatmodel.workspace.departments.yaml_reader import parse_yaml

_NONE = "none"
_NOT_ASKED = ("name", "input_schema", *questions.OF_A_WRITE)


class Field:
    """`changed` is given the answer as the file holds it, or None for no answer."""

    def __init__(
        self,
        question: Question,
        value: Any,
        changed: Callable[[Any], None],
        names: Sequence[str] = (),
    ) -> None:
        self.question = question
        self.control = _control(question, value)
        self._original, self._changed = _typed(question, value), changed
        self.control.observe(self._edited, "value")
        self.remark = Panel()
        label = ui.Label(plain(question.text))
        if question.kind == "tick":
            self.box = styled(column(self.control, self.remark), "tm-field")
        else:
            inputs = row(self.control, *([self._picker(names)] if names else ()))
            self.box = styled(column(label, inputs, self.remark), "tm-field")
        if question.key in ("outcome", "tools"):
            self.box.add_class("tm-long")

    def show(self, problems: Sequence[str]) -> None:
        help_text = "" if self.question.kind == "tick" else self.question.help
        self.remark.show(
            [Text(each, "bad") for each in problems] or [Text(help_text, "muted")] * bool(help_text)
        )
        (self.box.add_class if problems else self.box.remove_class)("tm-wrong")

    def _edited(self, change: Any) -> None:
        """The box shows a credential masked, and the file must keep the real one."""
        typed = change.new
        if isinstance(typed, str) and MASKED in typed and MASKED not in self._original:
            typed = unmasked(typed, self._original)
        if typed is None:
            self.show([f"Not changed. Type the hidden part in place of {MASKED}."])
        else:
            self._changed(_answer(self.question, typed))

    def _picker(self, names: Sequence[str]) -> ui.Widget:
        picker = ui.Dropdown(options=[("Add…", ""), *((plain(name), name) for name in names)])

        def add(_: object) -> None:
            if name := picker.value:
                before = [each for each in split_names(self.control.value) if each != _NONE]
                self.control.value = ", ".join(dict.fromkeys([*before, name]))
                picker.index = 0

        picker.observe(add, "value")
        return styled(picker, "tm-picker")


def fields_of(
    editing: Editing, at: KeyPath, changed: Callable[[KeyPath, Any], None]
) -> dict[KeyPath, Field]:
    """`at` is a section and a name, or empty for the department itself."""
    fields = {}
    for path, question in _questions(editing, at):
        value = editing.get(path)
        if question.key == "writes":
            value = list(dict.fromkeys(write["sink"] for write in value or ()))
        sections = questions.NAMES_FROM.get(question.key, ())
        names = [name for section in sections for name in editing.data.get(section, ())]
        fields[path] = Field(question, value, partial(changed, path), names)
    return fields


def show_problems(
    fields: dict[KeyPath, Field], problems: Sequence[tuple[KeyPath, str]]
) -> list[str]:
    """Show each problem beside the field that it is about. Returns those that have no field."""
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
    asked = [each for each in questions.BY_SECTION[section] if each.key not in _NOT_ASKED]
    for question in sorted(asked, key=lambda each: each.kind == "tick"):
        yield (*at, question.key), question
    writes = editing.get((*at, "writes")) if section == "tools" else None
    for position, write in enumerate(writes or ()):
        for question in questions.TOOLS:
            if keys := questions.OF_A_WRITE.get(question.key):
                text = f"{write['sink']}: {question.text.lower()}"
                yield (*at, "writes", position, *keys), replace(question, text=text)


def _control(question: Question, value: Any) -> ui.Widget:
    if question.kind == "tick":
        return ui.Checkbox(bool(value), description=question.text, indent=False)
    if not question.choices:
        return ui.Text(printable(_typed(question, value)), continuous_update=False)
    if isinstance(value, bool) or (value is None and question.kind == "answer"):
        value = YES_NO[not value]
    options = [("(no answer)", ""), *((each, each) for each in question.choices)]
    return ui.Dropdown(options=options, value=value if value in question.choices else "")


def _typed(question: Question, value: Any) -> str:
    if question.key == "tools" and not value:
        return _NONE
    if question.kind == "names":
        return "" if value == UNANSWERED else ", ".join(as_list(value))
    if isinstance(value, dict):
        return yaml.safe_dump(value, default_flow_style=True, width=10_000).strip()[1:-1]
    return "" if value is None else str(value)


def _answer(question: Question, typed: Any) -> Any:
    if question.kind == "tick":
        return typed
    if not (typed := typed.strip()):
        return UNANSWERED if question.kind == "answer" or question.key == "tools" else None
    if question.kind == "names":
        return [] if typed.lower() == _NONE else list(split_names(typed))
    if question.kind == "yaml":
        # Text that is no mapping is kept as typed, and validation then says what is expected.
        with suppress(InputError):
            document = parse_yaml(f"{{{typed}}}", "")
            return typed if document.problems else document.data
    return typed
