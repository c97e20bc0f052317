"""What an export calls its documents, and which files in a folder an earlier export wrote."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from threatmodel.core.errors import InputError
from threatmodel.policy.documents import MAX_DOCUMENT_BYTES, parse_markdown
from threatmodel.rules.export.markdown import as_markdown, title_of


class Leftover(NamedTuple):
    """A document of an earlier export, which this one does not have."""

    path: Path
    kept_because: str | None
    """Why it must not be deleted, if so."""


def file_name(label: str, taken: Collection[str]) -> str:
    """Valid and distinct on every file system, whatever the scope is called."""
    name, number = f"{_stem(label)}.md", 1
    while name in taken:
        number += 1
        name = f"{_stem(label)}-{number}.md"
    return name


def leftovers(
    folder: Path, current: Collection[str], inputs: Collection[Path]
) -> Iterator[Leftover]:
    """A document is known by its opening and its name, as no list in the folder has them all."""
    for path in sorted(folder.glob("*.md")):
        if path.name in current or not path.is_file():
            continue
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as stream:
                text = stream.read(MAX_DOCUMENT_BYTES + 1)
        except OSError:
            continue
        title = title_of(text)
        if title is None or not re.fullmatch(rf"{_stem(title)}(-\d+)?", path.stem):
            continue
        if any(each.exists() and path.samefile(each) for each in inputs):
            yield Leftover(path, "this export was made from it")
        elif path.is_symlink() or not _is_as_exported(title, text):
            yield Leftover(path, "someone has changed it")
        else:
            yield Leftover(path, None)


def _stem(label: str) -> str:
    words = label.removeprefix("the ").replace(" ", "-", 1)
    return re.sub(r"[^\w-]+", "-", words.lower())[:60]


def _is_as_exported(title: str, text: str) -> bool:
    with suppress(InputError):
        return as_markdown(title, parse_markdown(text).rules) == text
    return False
