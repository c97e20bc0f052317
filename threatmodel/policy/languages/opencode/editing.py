"""Changes one member of a JSONC text, and leaves all other text as it is, comments included."""

import json
from collections.abc import Sequence

from threatmodel.policy.languages.opencode.jsonc import GAP, Node, parse


def node_at(text: str, path: Sequence[str]) -> Node | None:
    node: Node | None = parse(text)
    for key in path:
        node = node.members.get(key) if node else None
    return node


def with_object(text: str, path: Sequence[str]) -> str:
    """With an object at `path`. A plain action that was there becomes its `*`."""
    node = node_at(text, path)
    if node is None:
        return put_last(with_object(text, path[:-1]), path, "{}")
    if node.is_object:
        return text
    emptied = text[: node.start] + "{}" + text[node.end :]
    return put_last(emptied, (*path, "*"), text[node.start : node.end])


def put_last(text: str, path: Sequence[str], value: str) -> str:
    """With this JSON text as the last member of its object, and nowhere else in it."""
    while old := node_at(text, path):
        text = without_member(text, old)
    holder = node_at(text, path[:-1])
    assert holder
    closing = holder.end - 1
    outer = _indent(text, holder.start)
    head, inner = text[:closing].rstrip(), outer + "  "
    if holder.members:
        last = max(holder.members.values(), key=lambda member: member.end)
        if "\n" in text[holder.start : last.key_start]:
            inner = _indent(text, last.key_start)
        if _comma_after(text, last) is None:
            head = head[: last.end] + "," + head[last.end :]
    end = "\r\n" if "\r\n" in text else "\n"
    key = json.dumps(path[-1], ensure_ascii=not path[-1].isprintable())
    return f"{head}{end}{inner}{key}: {value}{end}{outer}{text[closing:]}"


def without_member(text: str, member: Node) -> str:
    comma = _comma_after(text, member)
    after = text[member.end :] if comma is None else text[member.end : comma] + text[comma + 1 :]
    before = text[: member.key_start].rstrip(" \t")
    if before.endswith("\n") and after.startswith(("\n", "\r\n")):
        return before + after.partition("\n")[2]
    return text[: member.key_start] + after.lstrip(" ")


def _comma_after(text: str, member: Node) -> int | None:
    gap = GAP.match(text, member.end)
    return gap.end() if gap and text.startswith(",", gap.end()) else None


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]
