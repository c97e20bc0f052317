"""Rules as text: JSON, or else YAML as `safe_load` types it, with the line of each item."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from threatmodel.core.errors import InputError, Location

MAX_EXPANDED_CHARACTERS = 16_000_000

_JSON_GAP = re.compile(r"[\s,]*")


class UnreadableError(Exception):
    def __init__(self, reason: str, line: int = 0) -> None:
        super().__init__(reason)
        self.line = line


@dataclass(frozen=True)
class Decoded:
    """Lines count from 0 at the start of the text."""

    value: Any
    item_lines: tuple[int, ...] = ()
    repeated_keys: tuple[tuple[str, int], ...] = ()


def decode(text: str, place: Location) -> Decoded:
    try:
        return _decode_json(text)
    except json.JSONDecodeError:
        pass
    except (RecursionError, ValueError):
        raise UnreadableError("it is nested too deeply, or holds too long a number") from None
    try:
        node = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise _unreadable(error) from None
    return decode_node(node, place) if node else Decoded(None)


def decode_node(node: yaml.Node, place: Location) -> Decoded:
    """The value of a node that a safe loader composed."""
    try:
        sizes: dict[yaml.Node, int] = {}
        if _expanded_size(node, sizes) > MAX_EXPANDED_CHARACTERS:
            limit = f"{MAX_EXPANDED_CHARACTERS:,} characters"
            raise InputError(f"its YAML aliases expand past the limit of {limit}.", place)
        repeated = tuple(found for inner in sizes for found in _repeated_keys(inner))
        value = yaml.SafeLoader("").construct_document(node)
    except InputError:
        raise
    except Exception as error:  # Like the engine: an impossible date, say, raises ValueError.
        raise _unreadable(error) from None
    items = node.value if isinstance(node, yaml.SequenceNode) else ()
    return Decoded(value, tuple(item.start_mark.line for item in items), repeated)


def _decode_json(text: str) -> Decoded:
    value = json.loads(text)
    if not isinstance(value, list):
        return Decoded(value)
    lines: list[int] = []
    repeated: list[tuple[str, int]] = []

    def note_repeats(pairs: list[tuple[str, Any]]) -> None:
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                repeated.append((key, lines[-1]))
            seen.add(key)

    decoder = json.JSONDecoder(object_pairs_hook=note_repeats)
    line, start, end = 0, 0, text.index("[") + 1
    for _ in value:
        gap = _JSON_GAP.match(text, end)
        assert gap
        line += text.count("\n", start, gap.end())
        lines.append(line)
        start = gap.end()
        end = decoder.raw_decode(text, start)[1]
    return Decoded(value, tuple(lines), tuple(repeated))


def _expanded_size(node: yaml.Node, sizes: dict[yaml.Node, int]) -> int:
    if node not in sizes:
        sizes[node] = 1  # A node may hold itself.
        if isinstance(node, yaml.ScalarNode):
            sizes[node] += len(node.value)
        else:
            pairs = isinstance(node, yaml.MappingNode)
            inner = [each for pair in node.value for each in pair] if pairs else node.value
            sizes[node] += sum(_expanded_size(each, sizes) for each in inner)
    return sizes[node]


def _repeated_keys(node: yaml.Node) -> Iterator[tuple[str, int]]:
    seen = set()
    for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                yield key.value, key.start_mark.line
            seen.add(key.value)


def _unreadable(error: Exception) -> UnreadableError:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        reason = ", ".join(filter(None, (error.context, error.problem)))
        hint = " (put quotes around a glob that starts with *)" if "alias" in reason else ""
        return UnreadableError(reason + hint, error.problem_mark.line)
    if isinstance(error, RecursionError):
        return UnreadableError("it is nested too deeply")
    return UnreadableError(str(error).splitlines()[0])
