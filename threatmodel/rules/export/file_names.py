"""What an export calls its documents, and which files in a folder an earlier export wrote."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from threatmodel.policy.languages.engine.markdown import is_as_exported, read_exported, title_of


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
    """An exported document is recognised by its first lines and its file name."""
    for path in sorted(folder.glob("*.md")):
        if path.name in current or not path.is_file():
            continue
        text = read_exported(path)
        title = title_of(text)
        if title is None or not re.fullmatch(rf"{_stem(title)}(-\d+)?", path.stem):
            continue
        if any(each.exists() and path.samefile(each) for each in inputs):
            yield Leftover(path, "this export was made from it")
        elif path.is_symlink() or not is_as_exported(title, text):
            yield Leftover(path, "someone has changed it")
        else:
            yield Leftover(path, None)


def _stem(label: str) -> str:
    words = label.removeprefix("the ").replace(" ", "-", 1)
    return re.sub(r"[^\w-]+", "-", words.lower())[:60]
