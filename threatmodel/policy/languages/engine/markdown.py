"""Rules as a Markdown policy that the engine reads back unchanged."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from threatmodel.core.errors import InputError
from threatmodel.policy.languages.engine.documents import (
    MAX_BLOCK_BYTES,
    MAX_DOCUMENT_BYTES,
    parse_markdown,
)
from threatmodel.policy.rules import Rule

# Documents of earlier exports are recognised by these words, so they must not change.
_OPENING = "# Policy for {}\n\nThe last rule that matches a call decides it.\n"


class _Dumper(yaml.SafeDumper):
    """Keeps every text on one line, where none can end a fence or be split by the engine."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None if text.isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def as_markdown(title: str, rules: Sequence[Rule]) -> str:
    """Raises `InputError` unless the engine would accept the document and find these rules."""
    heading = " ".join(title.split())
    blocks = "".join(f"\n```policy\n{block}```\n" for block in _blocks(rules))
    text = _OPENING.format(heading) + blocks
    read = parse_markdown(text)
    if read.problems:
        raise InputError(
            f"The rules of {title} do not fit one of the engine's documents: "
            f"{read.problems[0].message} The engine gives several documents of one scope no "
            "order, so shorten the rules or move some to a wider or a narrower scope."
        )
    for rule, copy in zip(rules, read.rules, strict=True):
        if (rule.id, rule.effect, rule.steps) != (copy.id, copy.effect, copy.steps):
            raise InputError(f"{rule.name} holds a value that cannot be exported.", rule.location)
    return text


def title_of(text: str) -> str | None:
    """The title that `as_markdown` was given, if the text opens as its documents do."""
    found = re.match(_OPENING.format("(.+)"), text)
    return found[1] if found else None


def _blocks(rules: Sequence[Rule]) -> Iterator[str]:
    block: list[str] = []
    size = 0
    for rule in rules:
        text = _as_yaml(rule)
        if block and size + len(text.encode()) > MAX_BLOCK_BYTES:
            yield "".join(block)
            block, size = [], 0
        block.append(text)
        size += len(text.encode())
    yield "".join(block)


def _as_yaml(rule: Rule) -> str:
    try:
        return yaml.dump(
            [dict(rule.raw)],
            Dumper=_Dumper,
            sort_keys=False,
            allow_unicode=True,
            default_flow_style=None,
            width=sys.maxsize,
        )
    except RecursionError:
        raise InputError(f"{rule.name} is nested too deeply to export.", rule.location) from None


def is_as_exported(title: str, text: str) -> bool:
    """Whether nobody has edited a document since `as_markdown` wrote it."""
    with suppress(InputError):
        return as_markdown(title, parse_markdown(text).rules) == text
    return False


def read_exported(path: Path) -> str:
    """As much of a file as an exported document can hold. Empty if it cannot be read."""
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(MAX_DOCUMENT_BYTES + 1)
    return ""
