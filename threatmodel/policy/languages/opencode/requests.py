"""What each tool submits to the rules: a permission's key, its values, and outside folders."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from threatmodel.policy.languages.opencode.commands import Kind, scan
from threatmodel.policy.languages.opencode.places import Place, within

EDITORS = ("edit", "write", "apply_patch")
RESOURCE_TOOLS = ("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource")
SUBMITS = {
    "bash": "command",
    "read": "filePath",
    "edit": "filePath",
    "write": "filePath",
    "apply_patch": "patchText",
    "grep": "pattern",
    "glob": "pattern",
    "task": "subagent_type",
    "skill": "name",
    "webfetch": "url",
    "websearch": "query",
}
"""The argument that a tool's values come from. Any other tool submits a star."""
OTHER_PATH: dict[str, tuple[str, Kind]] = {
    "grep": ("path", "either"),
    "glob": ("path", "folder"),
    "list": ("path", "folder"),
    "lsp": ("filePath", "file"),
}
"""An argument that only `external_directory` sees."""

_IN_PATCH = re.compile(r"^\*\*\* ((?:Add|Delete|Update) File|Move to):(.*)$", re.MULTILINE)
_HAS_SUFFIX = re.compile(r"[^/]\.\w{1,8}\Z")


class Request(Struct, frozen=True):
    values: tuple[str, ...]
    folders: tuple[tuple[str, ...], ...] = ()
    """For each outside path, the value for `external_directory`. There are two, the likelier
    first, where it depends on whether the path is a folder."""
    doubt: str | None = None


class _Path(Struct, frozen=True):
    written: str
    absolute: str
    kind: Kind


def key_of(tool: str) -> str:
    return "edit" if tool in EDITORS else "read" if tool in RESOURCE_TOOLS else tool


def request_of(tool: str, args: Mapping[str, Any], place: Place) -> Request:
    name = SUBMITS.get(tool)
    text = args.get(name) if name else "*"
    if tool in RESOURCE_TOOLS:
        return Request((f"mcp:{args.get('server', '*')}:{args.get('uri', '*')}",))
    if not isinstance(text, str):
        return Request(("*",), doubt=f"the call has no text in '{name}'")
    if tool == "bash":
        return _shell(text, args.get("workdir"), place)
    if tool == "apply_patch":
        named = [(verb, path.strip()) for verb, path in _IN_PATCH.findall(text)]
        paths = [_Path(path, place.absolute(path), "file") for _, path in named]
        moved = (verb == "Move to" for verb, _ in named)
        files = [path for path, is_target in zip(paths, moved, strict=True) if not is_target]
        values = tuple(dict.fromkeys(place.relative(file.absolute) for file in files))
        return _located(values or ("*",), paths, place, None if values else "it names no file")
    if name == "filePath":
        path = _Path(text, place.absolute(text), "either" if tool == "read" else "file")
        return _located((place.relative(path.absolute),), [path], place)
    if tool in OTHER_PATH and isinstance(where := args.get(OTHER_PATH[tool][0]), str):
        return _located((text,), [_Path(where, place.absolute(where), OTHER_PATH[tool][1])], place)
    return Request((text,))


def _shell(line: str, workdir: object, place: Place) -> Request:
    found = scan(line)
    paths, start = [], None
    if workdir and isinstance(workdir, str):
        start = place.absolute(workdir)
        paths.append(_Path(workdir, start, "folder"))
    elif not found.paths:
        return Request(found.commands, (), found.doubt)
    paths += (_Path(p, place.absolute(place.expanded(p), start), kind) for p, kind in found.paths)
    return _located(found.commands, paths, place, found.doubt)


def _located(
    values: tuple[str, ...], paths: list[_Path], place: Place, doubt: str | None = None
) -> Request:
    folders: dict[tuple[str, ...], None] = {}
    for path in paths:
        if place.is_outside(path.absolute):
            folders[tuple(_folders(path, place))] = None
        doubt = doubt or place.doubt(path.written, path.absolute)
    return Request(values, tuple(folders), doubt)


def _folders(path: _Path, place: Place) -> Iterator[str]:
    """opencode looks at the disk: it submits a folder itself, and a file's parent."""
    itself, parent = path.absolute, posixpath.dirname(path.absolute)
    holds_known = within(place.cwd, itself) or within(place.home, itself) or itself == "/tmp"
    folders: tuple[str, ...]
    if path.kind == "folder" or holds_known:
        folders = (itself,)
    elif path.written.endswith("/"):
        folders = (itself, parent)
    elif path.kind == "file" or _HAS_SUFFIX.search(itself):
        folders = (parent,)
    else:
        folders = (parent, itself) if parent not in ("/", place.home) else (itself, parent)
    return (posixpath.join(folder, "*") for folder in folders)
