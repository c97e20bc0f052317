"""Carries the comments of a YAML file over to a rewritten one."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from threatmodel.workspace.departments.document import Comment, Document, KeyPath
from threatmodel.workspace.departments.yaml_reader import Loader, parse_yaml


def comments_of(document: Document) -> list[Comment]:
    if document.text is None:
        return list(document.comments)
    text = document.text.replace("\r\n", "\n")
    first_on_line: dict[int, KeyPath] = {}
    for path, line in document.places.items():
        first_on_line.setdefault(int(line), path)
    lines = sorted(first_on_line)
    comments = []
    for number, code, comment in _split_lines(text):
        beside = bool(code.strip()) and bool(lines) and lines[0] <= number
        position = bisect_right(lines, number) - beside
        about = first_on_line[lines[position]] if position < len(lines) else ()
        comments.append(Comment(about, comment, beside))
    return comments


def with_comments(text: str, comments: Iterable[Comment]) -> str:
    """Put each comment by its entry. If the entry is gone, it moves to the entry's parent."""
    document = parse_yaml(text, "")
    lines = text.split("\n")
    unfinished = {
        line
        for token in _scalars(text)
        for line in range(token.start_mark.line, token.end_mark.line)
    }
    above: dict[int, list[str]] = defaultdict(list)
    commented: set[int] = set()
    for comment in comments:
        index = (document.locate(*comment.about).line or len(lines)) - 1
        parts = [f"#{part}".rstrip() for part in comment.text.splitlines() or [""]]
        in_place = comment.about in document.places and len(parts) == 1
        if comment.beside and in_place and index not in unfinished and index not in commented:
            lines[index] += f"  {parts[0]}"
            commented.add(index)
        else:
            above[index] += parts
    result = []
    for index, line in enumerate(lines):
        indent = line[: len(line) - len(line.lstrip())]
        result += [*(indent + part for part in above[index]), line]
    return "\n".join(result)


def _scalars(text: str) -> list[Any]:
    return [token for token in yaml.scan(text, Loader) if isinstance(token, yaml.ScalarToken)]


def _split_lines(text: str) -> Iterator[tuple[int, str, str]]:
    """The number, code and comment of each line that has a comment."""
    pieces, end = [], 0
    # A `#` inside a value starts no comment, so the values are blanked out first.
    for token in _scalars(text):
        start = token.start_mark.index
        pieces += [text[end:start], text[start : token.end_mark.index].replace("#", "_")]
        end = token.end_mark.index
    blanked = "".join(pieces) + text[end:]
    for number, line in enumerate(re.split("[\n\r\x85\u2028\u2029]", blanked), start=1):
        code, mark, comment = line.partition("#")
        if mark:
            yield number, code, comment
