"""What a tool's input schema and the names of its arguments say about their values."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

Nesting = tuple[str | None, ...]
"""The path to a value inside an argument: None steps into a list, and a key into an object."""

_DEEPEST = 4
_ALTERNATIVES = ("anyOf", "oneOf", "allOf")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PATH_WORD = re.compile(r"(file|dir)?(path|name)(?<!^name)s?|files?|dirs?|folders?|director(y|ies)")


def declared_arguments(schema: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """Each argument with its own schema. None if the tool does not say which it takes."""
    found = {
        name: part
        for each in _alternatives(schema, schema)
        if isinstance(each.get("properties"), Mapping)
        for name, part in each["properties"].items()
    }
    return found or None


def nestings(schema: Mapping[str, Any] | None, argument: str) -> list[Nesting]:
    """The ways in which an argument can hold its values. `()` is one bare value.

    Where no schema tells, a plural name such as `paths` is taken to allow a list.
    """
    declared = (declared_arguments(schema) or {}).get(argument)
    if declared is None:
        return [(None,), ()] if is_plural(argument) else [()]
    return list(dict.fromkeys(_nestings(declared, schema, _DEEPEST)))


def is_plural(argument: str) -> bool:
    word = _last_word(argument)
    return word == "list" or (word.endswith("s") and not word.endswith(("ss", "us", "is")))


def names_a_path(argument: str) -> bool:
    return bool(_PATH_WORD.fullmatch(_last_word(argument)))


def _last_word(name: str) -> str:
    words = _WORDS.findall(name)
    last = "".join(words[-2:] if words[-1:] in (["name"], ["Name"]) else words[-1:])
    return last.lower()


def _nestings(schema: Any, root: Any, depth: int) -> Iterator[Nesting]:
    typed = False
    for each in _alternatives(schema, root):
        stated = each.get("type", ())
        types = list(stated) if isinstance(stated, list | tuple) else [stated]
        inner: list[tuple[str | None, Any]] = []
        if "array" in types or "items" in each:
            inner.append((None, each.get("items") or {"type": "string"}))
        if "object" in types or "properties" in each:
            keys = each.get("properties")
            inner += keys.items() if isinstance(keys, Mapping) and keys else [("key", {"enum": []})]
        for key, part in inner:
            below = _nestings(part, root, depth - 1) if depth else [()]
            yield from ((key, *nesting) for nesting in below)
        bare = any(t not in ("array", "object", "null") for t in types) or "enum" in each
        yield from [()] * bare
        typed |= bool(inner) or bare
    if not typed:
        yield from ((None,), ())


def _alternatives(schema: Any, root: Any) -> Iterator[Mapping[str, Any]]:
    """A schema, and all that it refers to or offers as a choice, once each."""
    waiting, seen = [schema], set()
    for each in waiting:
        if isinstance(each, Mapping) and id(each) not in seen:
            seen.add(id(each))
            yield each
            waiting.append(_referred_to(each.get("$ref"), root))
            for choices in map(each.get, _ALTERNATIVES):
                waiting += choices if isinstance(choices, list | tuple) else ()


def _referred_to(reference: Any, root: Any) -> Any:
    if not (isinstance(reference, str) and reference.startswith("#/")):
        return None
    for key in reference[2:].split("/"):
        root = root.get(key) if isinstance(root, Mapping) else None
    return root
