"""Writes a department as YAML that a person can go on editing."""

import re
import sys
from collections.abc import Iterable
from typing import Any

import yaml

from threatmodel.workspace.departments import schema
from threatmodel.workspace.departments.comments import with_comments
from threatmodel.workspace.departments.document import Comment
from threatmodel.workspace.departments.values import UNANSWERED, Entry, WrittenRules, needs_quotes
from threatmodel.workspace.departments.yaml_reader import is_json_constant

_SECTIONS = ("sources", "sinks", "tools", "agents")
_FIRST = ("department", "owner", "parent", "description", "tools")
_LAST = (*_SECTIONS, "guess", "input_schema", "prefix", "stands_for")
_ALWAYS_ASKED = ("written_by", "severity", "tier")
_FLOW_WIDTH = 76
_GUESS_WIDTH = 190
_FOLD_AT = 96
_OVERVIEW_LINE = re.compile(r"(?m)^  \w+: \{outcome: .{90,}\}\r?$")


def department_text(
    department: schema.Department, comments: Iterable[Comment] = (), before: str = ""
) -> str:
    """If the text that it had `before` was an overview, it stays one."""
    data = plain(department)
    parts = [
        {key: value for key, value in data.items() if key not in _SECTIONS},
        *({key: data[key]} for key in _SECTIONS if key in data),
    ]
    comments = list(comments)
    entries = [entry for key in _SECTIONS for entry in data.get(key, {}).values()]
    is_fresh = bool(entries) and all("guess" in entry for entry in entries)
    if not comments and (is_fresh or _OVERVIEW_LINE.search(before)):
        return _folded("\n".join(_as_overview(part) for part in parts if part))
    text = "\n".join(to_yaml(part, block_levels=2) for part in parts if part) or "{}\n"
    return with_comments(_folded(text), comments)


def _folded(text: str) -> str:
    """A long list of tools goes on in the next lines. YAML reads such a break as a space."""

    def fold(line: re.Match[str]) -> str:
        lines = [""]
        for item in re.split(r"(?<=,) (?=\w)", line[0]):
            if len(lines[-1]) + len(item) > _GUESS_WIDTH:
                lines.append(" " * 5)
            lines[-1] += f" {item}" if lines[-1] else item
        return "\n".join(filter(None, lines))

    return re.sub(r"(?m)^ .* stands_for: \[.*", fold, text)


def _as_overview(part: dict[str, Any]) -> str:
    """A fresh draft is there to be read through, so it has about one line for each entry."""
    if part.keys().isdisjoint(_SECTIONS):
        return to_yaml(part, block_levels=2)
    node = to_node(part)
    if "agents" in part:
        _choose_styles(node, 3, sys.maxsize)
    else:
        _choose_styles(node, 2, _GUESS_WIDTH)
    width = _FOLD_AT if "agents" in part else sys.maxsize
    return str(yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=width))


def plain(entry: Entry) -> dict[str, Any]:
    """An entry as dicts, lists and values, without the keys that hold their default."""
    data = {}
    for key, field in type(entry).model_fields.items():
        value = getattr(entry, key)
        if value != field.get_default(call_default_factory=True) or key in _ALWAYS_ASKED:
            data[key] = UNANSWERED if value is None else _plain(value, key)
    return dict(sorted(data.items(), key=lambda item: _position(item[0])))


def to_node(data: Any, block_levels: int = 1) -> yaml.Node:
    node = _Dumper(None, sort_keys=False).represent_data(data)  # type: ignore[arg-type]
    _choose_styles(node, block_levels)
    return node


def to_yaml(data: Any, block_levels: int = 1) -> str:
    node = to_node(data, block_levels)
    # Lines are never folded, so that a comment can follow any of them.
    return str(yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=sys.maxsize))


def _position(key: str) -> int:
    return _FIRST.index(key) if key in _FIRST else len(_FIRST) + (key in _LAST)


def _plain(value: Any, key: str) -> Any:
    if isinstance(value, schema.Read | schema.Write) and len(stated := plain(value)) == 1:
        return next(iter(stated.values()))
    if isinstance(value, Entry):
        return plain(value)
    if isinstance(value, tuple):
        alone = len(value) == 1 and key in ("argument", "when")
        return value[0] if alone else [_plain(item, key) for item in value]
    if isinstance(value, dict) and key != "input_schema":
        return {name: _plain(item, key) for name, item in value.items()}
    return value


def _choose_styles(node: yaml.Node, block_levels: int, most: int = _FLOW_WIDTH) -> int:
    """Put whatever is short on one line. Returns about how wide the node would be there."""
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + 2
    assert isinstance(node, yaml.CollectionNode)
    pairs = isinstance(node, yaml.MappingNode)
    parts = [part for pair in node.value for part in pair] if pairs else node.value
    width = sum(_choose_styles(part, block_levels - 1, most) for part in parts) + 2
    of_names = not pairs and all(isinstance(part, yaml.ScalarNode) for part in parts)
    node.flow_style = width <= most and (block_levels <= 0 or of_names)
    for key, members in node.value if pairs and block_levels <= 0 else ():
        if key.value == "stands_for":
            members.flow_style = True
            node.flow_style = node.flow_style or most >= _GUESS_WIDTH
    return width


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def write_double_quoted(self, text: str, split: bool = True) -> None:
        self.allow_unicode = text.isprintable()
        super().write_double_quoted(text, split=False)
        self.allow_unicode = True

    # A list may be folded between its names, but never inside one.
    def write_single_quoted(self, text: str, split: bool = True) -> None:
        super().write_single_quoted(text, split=False)

    def write_plain(self, text: str, split: bool = True) -> None:
        super().write_plain(text, split=False)


def _represent_text(dumper: _Dumper, text: str) -> yaml.Node:
    # Unquoted, `1e3` would be read as a number in an input schema.
    misread = is_json_constant(text) or text.startswith("::")
    # Between single quotes, each quote in a glob such as `[[]'a', 'b']` would be doubled.
    is_list = text.startswith("[") and "'" in text
    style = '"' if misread or is_list or needs_quotes(text) else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(WrittenRules, lambda _, rules: rules.copy_of_node())
