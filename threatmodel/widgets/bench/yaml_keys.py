"""Sets one key in a YAML file, and leaves every other line as it is."""

import sys
from collections import Counter
from typing import Any

import yaml

from threatmodel.workspace.departments.comments import comments_of, with_comments
from threatmodel.workspace.departments.document import KeyPath
from threatmodel.workspace.departments.yaml_reader import parse_yaml


def with_key(text: str, at: KeyPath, key: str, value: Any, block: str = "") -> str:
    """`at` leads to the mapping that holds the key. `block` is the value on lines of its own."""
    node = yaml.compose(text, yaml.SafeLoader)
    for name in at:
        node = dict(_entries(node)).get(name, (None, None))[1]
    options: dict[str, Any] = {"default_flow_style": True, "sort_keys": False, "width": sys.maxsize}
    entry = yaml.safe_dump({key: value}, allow_unicode=True, **options).strip()[1:-1]
    if not isinstance(node, yaml.MappingNode):
        return text if at else f"{text.rstrip()}\n{entry}\n".lstrip()
    depth = " " * node.value[0][0].start_mark.column if node.value else ""
    if block and not node.flow_style:
        entry = f"{key}:" + "".join(f"\n{depth}  {line}" for line in block.splitlines())
    if old := dict(_entries(node)).get(key):
        start, stop = old[0].start_mark.index, _end(old[1])
    elif node.flow_style:
        start = stop = node.start_mark.index + 1
        entry += ", " * bool(node.value)
    else:
        start = stop = (text + "\n").index("\n", _end(node) - 1)
        entry = f"\n{depth}{entry}"
    return _with_lost_comments(text, text[:start] + entry + text[stop:])


def _entries(node: yaml.Node | None) -> list[tuple[Any, tuple[Any, Any]]]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return [(pair[0].value, pair) for pair in pairs]


def _end(node: yaml.Node) -> int:
    """A block's own mark lies beyond the comments that follow it."""
    if not isinstance(node, yaml.CollectionNode) or node.flow_style:
        return int(node.end_mark.index)
    return _end(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])


def _with_lost_comments(before: str, after: str) -> str:
    kept = Counter(comment.text for comment in comments_of(parse_yaml(after, "")))
    lost = [each for each in comments_of(parse_yaml(before, "")) if not kept[each.text]]
    return with_comments(after, lost) if lost else after
