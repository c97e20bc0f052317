"""What Claude Code's skills, commands and sub-agents allow or start, by their front matter."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from threatmodel.core.errors import InputError
from threatmodel.core.files import read_text
from threatmodel.core.masking import mask
from threatmodel.policy.languages.hook_settings import Hook, hooks_of
from threatmodel.workspace.departments.yaml_reader import parse_yaml

FRONT_MATTER = re.compile(r"---(\r?\n.*?)^---", re.DOTALL | re.MULTILINE)

_FILES = ("skills/*/SKILL.md", "commands/**/*.md", "agents/**/*.md")
_ENTRY = re.compile(r"[A-Za-z][\w*-]*(?:\((?:[^()]|\([^()]*\))*\))?")


def allowed_in(folders: Iterable[Path]) -> dict[str, list[str]]:
    """Permission entries, each under the first file that allows it."""
    first: dict[str, str] = {}
    for name, front in _front_matters(folders):
        entries = _ENTRY.findall(_value("allowed-tools", front))
        if re.search("acceptEdits|bypassPermissions", _value("permissionMode", front)):
            entries.append("Edit(/**)")
        for entry in entries:
            first.setdefault(mask(entry), mask(name))
    return {name: [e for e in first if first[e] == name] for name in dict.fromkeys(first.values())}


def hooks_in(folders: Iterable[Path]) -> Iterator[Hook]:
    for name, front in _front_matters(folders):
        if value := _value("hooks", front):
            with suppress(InputError):  # Claude Code cannot read them either.
                yield from hooks_of(parse_yaml(f"hooks:{value}", name).data)


def _front_matters(folders: Iterable[Path]) -> Iterator[tuple[str, str]]:
    for folder in folders:
        for file in (file for each in _FILES for file in sorted(folder.glob(each))):
            with suppress(InputError):
                if found := FRONT_MATTER.match(read_text(file)):
                    yield file.relative_to(folder).as_posix(), found[1]


def _value(key: str, front: str) -> str:
    """One key is read alone, since Claude Code takes front matter whose other lines are no YAML."""
    found = re.search(rf"(?m)^{key}:(.*(?:\n(?:[ \t\r\]-].*|(?=\n)))*)", front)
    return found[1] if found else ""
