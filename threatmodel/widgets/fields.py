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
from threatmodel.widgets.editing import NAMED_BY, Editing
from threatmodel.widgets.parts import Panel, column, row, styled
from threatmodel.workspace.departments import questions
from threatmodel.workspace.departments.document import KeyPath
from threatmodel.workspace.departments.questions import YES_NO, Question
from threatmodel.workspace.departments.values import UNANSWERED, as_list, rejoined, split_names
from threatmodel.workspace.departments.yaml_reader import parse_yaml

_NONE = "none"
_NOT_ASKED = ("name", "input_schema", "read_commands", *questions.OF_A_WRITE)
_SELDOM = (
    *("stands_for", "prefix"),
    *("name", "feeds", "credentials", "permissions", "harness_config", "harm"),
    *("description", "guess"),
)
_PROSE = ("outcome", "approver", "description", "owner")
_NAME = Question("name", "Its name", "Type over it to rename it.")
# For these the choices explain themselves, so the workbook's help is not repeated.
_CHOICE_WORDS = {
    "written_by": {
        "stranger": "Anyone: a stranger",
        "partner": "A partner firm",
        "employee": "Only our employees",
        "system": "Only our systems",
    },
    "severity": {
        "low": "Low: a nuisance",
        "medium": "Medium: some cost",
        "high": "High: serious harm",
        "critical": "Critical: a disaster",
    },
    "tier": {
        "automatic": "Yes, on its own",
        "confirm": "With a person's yes",
        "never": "Never",
    },
}
_HELP = {
    "written_by": "If several can, choose the one nearest the top.",
    "severity": "",
    "tier": "",
    "approver": "A role, if a person must say yes.",
    "feeds": "Optional. What an agent reads afterwards, here or in another department.",
    "reads": "Choose from what the department reads.",
    "writes": "Choose from what the department changes.",
}


class Field:
    """`changed` is given the answer as the file holds it, or None for no answer."""

    def __init__(
        self,
        question: Question,
        value: Any,
        changed: Callable[[Any], None],
        names: Sequence[str] = (),
    ) -> None:
        self.question, self._names = question, names
        self.fold: ui.Accordion | None = None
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
        if question.kind == "choice" or question.key == "sensitive":
            self.box.add_class("tm-short")
        if question.key in _PROSE:
            self.box.add_class("tm-prose")

    def show(self, problems: Sequence[str]) -> None:
        help_text = _HELP.get(self.question.key, self.question.help) * (
            self.question.kind != "tick"
        )
        if problems and self.fold:
            self.fold.selected_index = 0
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
            self._changed(_answer(self.question, typed, self._names))

    def _picker(self, names: Sequence[str]) -> ui.Widget:
        picker = ui.Dropdown(options=[("Add…", ""), *((plain(name), name) for name in names)])

        def add(_: object) -> None:
            if name := picker.value:
                before = [each for each in _split(self.control.value, names) if each != _NONE]
                self.control.value = ", ".join(dict.fromkeys([*before, name]))
                picker.index = 0

        picker.observe(add, "value")
        return styled(picker, "tm-picker")


def name_field(name: str, rename: Callable[[str], None]) -> Field:
    return Field(_NAME, name, lambda new: rename(new or ""))


def laid_out(fields: dict[KeyPath, Field]) -> list[ui.Widget]:
    """An entry's seldom needed questions are folded away."""
    seldom = [field for at, field in fields.items() if at[1:] and field.question.key in _SELDOM]
    boxes = [field.box for field in fields.values() if field not in seldom]
    if seldom:
        fold = ui.Accordion(
            [column(*(f.box for f in seldom))], titles=["Rename it, or answer more questions"]
        )
        for field in seldom:
            field.fold = fold
        boxes.append(fold)
    return boxes


def fields_of(
    editing: Editing, at: KeyPath, changed: Callable[[KeyPath, Any], None], elsewhere: Sequence[str]
) -> dict[KeyPath, Field]:
    """`at` is a section and a name, or empty for the department itself.

    `elsewhere` is what other departments read.
    """
    fields = {}
    for path, question in _questions(editing, at):
        value = editing.get(path)
        if key := NAMED_BY.get(question.key):
            value = list(dict.fromkeys(each[key] for each in value or ()))
        sections = questions.NAMES_FROM.get(question.key, ())
        names = [name for section in sections for name in editing.data.get(section, ())]
        names += elsewhere if question.key == "feeds" else ()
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
            is_asked = question.key != "commands" or at[1] == "bash" or editing.get((*at, "shell"))
            if is_asked and (keys := questions.OF_A_WRITE.get(question.key)):
                text = f"{write['sink']}: {question.text.lower()}"
                yield (*at, "writes", position, *keys), replace(question, text=text)


def _control(question: Question, value: Any) -> ui.Widget:
    if question.kind == "tick":
        return ui.Checkbox(bool(value), description=question.text, indent=False)
    if not question.choices:
        example = f"Such as: {question.example}" * bool(question.example)
        text = printable(_typed(question, value))
        return ui.Text(text, placeholder=example, continuous_update=False)
    if isinstance(value, bool) or (value is None and question.kind == "answer"):
        value = YES_NO[not value]
    words = _CHOICE_WORDS.get(question.key, {})
    options = [("(no answer)", ""), *((words.get(each, each), each) for each in question.choices)]
    return ui.Dropdown(options=options, value=value if value in question.choices else "")


def _typed(question: Question, value: Any) -> str:
    if question.key == "tools" and not value:
        return _NONE
    if question.kind == "names":
        return "" if value == UNANSWERED else ", ".join(as_list(value))
    if isinstance(value, dict):
        return yaml.safe_dump(value, default_flow_style=True, width=10_000).strip()[1:-1]
    return "" if value is None else str(value)


def _split(typed: str, names: Sequence[str]) -> list[str]:
    return rejoined(split_names(typed), set(names).__contains__)


def _answer(question: Question, typed: Any, names: Sequence[str]) -> Any:
    if question.kind == "tick":
        return typed
    if not (typed := typed.strip()):
        return UNANSWERED if question.kind == "answer" or question.key == "tools" else None
    if question.kind == "names":
        return [] if typed.lower() == _NONE else _split(typed, names)
    if question.kind == "yaml":
        # Text that is no mapping is kept as typed, and validation then says what is expected.
        with suppress(InputError):
            document = parse_yaml(f"{{{typed}}}", "")
            return typed if document.problems else document.data
    return typed
