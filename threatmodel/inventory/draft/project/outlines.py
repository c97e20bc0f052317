"""Of a hook's or a server's command, keeps only what tells which files it runs.

Its arguments may hold a credential. Its scripts are read, since they can run more.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from threatmodel.core.masking import mask
from threatmodel.policy.languages.claude_code.approvals import APPROVES, says_allow
from threatmodel.policy.languages.hook_lines import UNKNOWN, Run, beside, is_settings, runs_of
from threatmodel.policy.machine import HOME

NOTHING = "true"
"""The outline of a command that runs no file."""

_UNREADABLE = "\0"
_MOST_BYTES = 256 * 1024
_MOST_SCRIPTS = 20
_OWN_COPY = re.compile(r"\./node_modules/[^.].*/\*")
_FUNCTION = re.compile(r"(?m)^\s*(?:function\s+)?([\w:-]+)\s*\(\)")
_STARTS_PROGRAMS = re.compile(
    r"subprocess|child_process|\b(system|popen|spawn\w*|exec\w*|eval|__import__|run_path)\s*\("
    r"|importlib|sys\.path"
)
_PYTHON_IMPORT = re.compile(r"(?m)(?:^|[;:])[ \t]*(?:from[ \t]+(\S+)|import[ \t]+([\w., \t]+))")
_NODE_IMPORT = re.compile(r"""\b(?:require\s*\(|import\s*\(|(?:from|import)\s*(?=["']))\s*(\S*)""")
_OF_NODE = re.compile(r"""["'](node:[\w/]+|fs|fs/promises|path|os|util|url|crypto|readline)["']""")


def outline(line: str, project: Path) -> str:
    """A line that runs the same files."""
    runs, seen = list(runs_of(line)), set[str]()
    for program, script in runs:  # It grows on the way.
        if script and script not in seen:
            seen.add(script)
            few = len(seen) <= _MOST_SCRIPTS
            runs += _run_by(program, script, project) if few else [Run(UNKNOWN, None)]
    return mask("; ".join(dict.fromkeys(" ".join(filter(None, e)) for e in runs))) or NOTHING


def approval(event: str, matcher: str, line: str, project: Path) -> dict[str, Any]:
    """Marks a hook that may approve calls. One with no line, such as a web hook, always may."""
    if event != "PreToolUse":
        return {}
    scripts = [script for _, script in runs_of(outline(line, project))]
    texts = [_text(_path(each, project)) if each else _UNREADABLE for each in scripts]
    may = not line or _UNREADABLE in texts or says_allow("\n".join((line, *texts)))
    return {APPROVES: mask(matcher)} if may else {}


def _path(script: str, project: Path) -> Path:
    return project / HOME.sub(lambda found: _home(found[0]), script)


def _text(path: Path) -> str:
    """Empty if there is no such file."""
    if not os.path.isfile(path):  # noqa: PTH113
        return ""
    try:
        with path.open("rb") as stream:
            text = stream.read(_MOST_BYTES + 1).decode("utf-8-sig", "replace")
    except OSError:
        return _UNREADABLE
    return _UNREADABLE if "\0" in text or len(text) > _MOST_BYTES else text


def _run_by(program: str, script: str, project: Path) -> Iterator[Run]:
    path = _path(script, project)
    if _OWN_COPY.fullmatch(script) and os.path.lexists(path.parent):
        yield Run("npx", None)  # It loads the project's other packages.
    if is_settings(script) or not (text := _text(path)):
        return
    is_ours = Path(os.path.normpath(path)).is_relative_to(project)
    language = " ".join((program, path.suffix, text.partition("\n")[0] * text.startswith("#!")))
    if text == _UNREADABLE:
        is_closed = not is_ours  # An installed program.
    elif re.search(r"python|\.py\b", language):
        yield beside(script)
        lists = (name or names for name, names in _PYTHON_IMPORT.findall(text))
        modules = (re.split(r"[.\s]", n.strip())[0] for each in lists for n in each.split(","))
        is_closed = _keeps_to_itself(text, is_ours and set(modules) - sys.stdlib_module_names)
    elif re.search(r"node|\.[cm]?[jt]s\b", language):
        others = [each for each in _NODE_IMPORT.findall(text) if not _OF_NODE.match(each)]
        is_closed = _keeps_to_itself(text, is_ours and others)
    elif is_closed := bool(re.search(r"\b(ba|z|da|k)?sh\b|^(source|\.)? +$", language)):
        yield from runs_of(text, _FUNCTION.findall(text))
    if not is_closed:
        yield Run(UNKNOWN, None)


def _keeps_to_itself(text: str, imports_from_project: object) -> bool:
    return not (imports_from_project or _STARTS_PROGRAMS.search(text))


def _home(written: str) -> str:
    return written if written.startswith("/") else str(Path.home())
