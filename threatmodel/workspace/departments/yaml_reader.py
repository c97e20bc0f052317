"""Strict YAML: values stay text, nothing is overwritten, and no file can exhaust the machine."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.files import read_text
from threatmodel.workspace.departments.document import Document, KeyPath
from threatmodel.workspace.departments.values import WrittenRules

MAX_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 64
MAX_REPEATED = 1_000_000
"""How many characters a file's aliases may stand for."""

Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"
# Pasted from a web page, these look like indentation and silently become part of a key.
_FALSE_INDENT = re.compile("^ *[\xa0\u2000-\u200b\u202f\u3000]", re.MULTILINE)
_JSON_CONSTANT = re.compile(r"true|false|-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_HINTS = (
    (r"^ *\t", "Indent with spaces, not tabs."),
    ("^```", "Remove the Markdown fence around it."),
    (":\xa0", "A colon has a non-breaking space after it. Use a plain one."),
    (
        r"""[\s\[,][*@%`]|^[^:\n]*: [^{'":\n]*: """,
        "Put quotes around a value that starts with * or @, or that holds a colon.",
    ),
)


def read_yaml(path: Path) -> Document:
    return parse_yaml(read_text(path, MAX_BYTES), str(path))


def parse_yaml(text: str, file: str) -> Document:
    return replace(document_of(compose(text, file), file), text=text)


def document_of(node: yaml.Node | None, file: str) -> Document:
    reader = _Reader(file)
    data = None if node is None else reader.value(node, ())
    return Document(file, data, reader.lines, tuple(reader.problems))


def compose(text: str, file: str) -> yaml.Node | None:
    """The file's nodes, typed as `yaml.safe_load` would type them. None if it is empty."""
    if found := _FALSE_INDENT.search(text):
        raise InputError(
            "is indented with a non-breaking space, which YAML reads as text. Use plain spaces.",
            Location(file, text.count("\n", 0, found.start()) + 1),
        )
    try:
        _check_limits(text, file)
        node: yaml.Node | None = yaml.compose(text, Loader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, file) from None
    except (yaml.YAMLError, UnicodeEncodeError):
        bad = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, bad.start()) + 1 if bad else None
        raise InputError("has a character that YAML forbids.", Location(file, line)) from None
    return node


def _syntax_error(error: yaml.MarkedYAMLError, text: str, file: str) -> InputError:
    mark = error.problem_mark or error.context_mark
    number = mark.line + 1 if mark else 1
    message = f"is not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f", {error.context} from line {error.context_mark.line + 1}"
    # YAML often notices a mistake only on the line after it.
    near = "\n".join(text.split("\n")[max(number - 2, 0) : number])
    hint = next((hint for sign, hint in _HINTS if re.search(sign, near, re.MULTILINE)), "")
    return InputError(f"{message}. {hint}".strip(), Location(file, number))


def _check_limits(text: str, file: str) -> None:
    """Check depth and aliases before building nodes, since libyaml crashes on deep nesting."""
    anchors: dict[str | None, tuple[int, int]] = {}
    opened: list[tuple[str | None, int]] = []
    heights = [0]
    size = repeated = 0
    for event in yaml.parse(text, Loader):
        if isinstance(event, yaml.ScalarEvent):
            size += len(event.value) + 1
            anchors[event.anchor] = (len(event.value) + 1, 0)
            continue
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            heights.append(0)
            size += 1
            # An alias to a collection that is still open is a loop, so it counts as too deep.
            anchors[event.anchor] = (0, MAX_DEPTH)
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, start), height = opened.pop(), heights.pop() + 1
            anchors[anchor] = (size - start, height)
            heights[-1] = max(heights[-1], height)
        elif isinstance(event, yaml.AliasEvent):
            weight, height = anchors.get(event.anchor, (0, 0))
            size += weight
            repeated += weight
            heights[-1] = max(heights[-1], height)
        if len(opened) + heights[-1] > MAX_DEPTH:
            raise InputError(f"is nested more than {MAX_DEPTH} deep.", _place(file, event))
        if repeated > MAX_REPEATED:
            message = f"has aliases that stand for more than {MAX_REPEATED:,} characters."
            raise InputError(message, _place(file, event))


def _place(file: str, part: yaml.Node | yaml.Event) -> Location:
    return Location(file, part.start_mark.line + 1 if part.start_mark else None)


def _is_rules(path: KeyPath) -> bool:
    in_scope = len(path) == 1 or (len(path) == 3 and path[0] in ("agents", "departments"))
    return in_scope and path[-1] == "rules"


def _json_value(node: yaml.ScalarNode) -> Any:
    """In a JSON Schema, 1 and "1" differ. Whatever is no JSON number or constant is text."""
    if node.tag == _NULL:
        return None
    if node.style or not is_json_constant(node.value):
        return node.value
    return json.loads(node.value)


def is_json_constant(text: str) -> bool:
    return bool(_JSON_CONSTANT.fullmatch(text))


class _Reader:
    """Turns nodes into plain data, noting each value's line."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.lines: dict[KeyPath, int] = {}
        self.problems: list[Problem] = []

    def value(self, node: yaml.Node, path: KeyPath) -> Any:
        if isinstance(node, yaml.ScalarNode):
            if path[2:3] == ("input_schema",):
                return _json_value(node)
            if node.tag[:1] == "!":
                message = f"'{node.tag}' is read as a YAML tag. Put quotes around the value."
                self._report(message, node)
            return None if node.tag == _NULL else node.value
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        items = []
        for index, item in enumerate(node.value):
            inner = (*path, index)
            self.lines[inner] = item.start_mark.line + 1
            items.append(self.value(item, inner))
        # The engine types a rule's values itself: `[100]` is a number to it, and `no` is False.
        return WrittenRules(node) if _is_rules(path) else items

    def _mapping(self, node: yaml.Node, path: KeyPath) -> dict[str, Any]:
        data = {}
        for name, (key, value) in self._entries(node).items():
            inner = (*path, name)
            self.lines[inner] = key.start_mark.line + 1
            data[name] = self.value(value, inner)
        return data

    def _entries(self, node: yaml.Node) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's own entries, over those that `<<` merges in."""
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self._report("A key must be a name, not a list or a mapping.", key)
            elif key.tag == _MERGE:
                for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if isinstance(other, yaml.MappingNode):
                        merged = self._entries(other) | merged
                    else:
                        self._report("'<<' must name a mapping to merge.", key)
            elif (name := key.value.strip()) in own:
                first = own[name][0].start_mark.line + 1
                self._report(f"'{name}' is repeated: it is already on line {first}.", key)
            else:
                own[name] = (key, value)
        return merged | own

    def _report(self, message: str, node: yaml.Node) -> None:
        self.problems.append(Problem(message, _place(self.file, node)))
