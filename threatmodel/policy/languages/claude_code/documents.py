"""Reads one settings file, and tells its layer from its place."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import msgspec

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.files import read_text
from threatmodel.core.findings import Finding
from threatmodel.core.terms import EFFECTS
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.claude_code.compiling import Entry
from threatmodel.policy.languages.claude_code.paths import HOME_FOLDER

LAYERS = ("user", "project", "local", "managed")
"""A single value comes from the last of these that has it."""
MAX_BYTES = 2 * 1024 * 1024

PermissionMode = Literal[
    "default", "manual", "acceptEdits", "plan", "dontAsk", "bypassPermissions", "auto"
]
Unset = msgspec.UnsetType
_UNSET = msgspec.UNSET

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}\[\],\n]|[^\s"{}\[\],:]+')
_OBJECT = re.compile(r"(?:\s++|//[^\n]*+|/\*.*?\*/)*+\{", re.DOTALL)
_OWN_KEY = re.compile(
    r'"permissions"\s*:\s*\{|claude-code-settings|"(allowManagedPermissionRulesOnly|PreToolUse'
    r'|PostToolUse|enabledPlugins|autoAllowBashIfSandboxed)"|"sandbox"\s*:\s*\{'
)


class _Block(msgspec.Struct, frozen=True, rename="camel"):
    """A known key with a value of the wrong type voids the file. Other keys are harmless."""


class Permissions(_Block, frozen=True):
    allow: tuple[Any, ...] = ()
    ask: tuple[Any, ...] = ()
    deny: tuple[Any, ...] = ()
    default_mode: PermissionMode | Unset = _UNSET
    additional_directories: tuple[str, ...] = ()
    disable_bypass_permissions_mode: Literal["disable"] | Unset = _UNSET
    disable_auto_mode: Literal["disable"] | Unset = _UNSET
    deny_instead_of_prompting: bool = False
    block_reads_outside_working_directories: bool = False
    block_writes_outside_working_directories: bool = False


class Network(_Block, frozen=True):
    allowed_domains: tuple[str, ...] = ()
    denied_domains: tuple[str, ...] = ()
    strict_allowlist: bool = False
    allow_unix_sockets: tuple[str, ...] = ()
    allow_all_unix_sockets: bool = False


class Filesystem(_Block, frozen=True):
    allow_write: tuple[str, ...] = ()
    deny_write: tuple[str, ...] = ()
    deny_read: tuple[str, ...] = ()
    allow_read: tuple[str, ...] = ()
    disabled: bool = False


class CredentialFile(_Block, frozen=True):
    path: str
    mode: Literal["deny", "mask"]


class CredentialVariable(_Block, frozen=True):
    name: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
    mode: Literal["deny", "mask"]


class Credentials(_Block, frozen=True):
    files: tuple[CredentialFile, ...] = ()
    env_vars: tuple[CredentialVariable, ...] = ()


class Sandbox(_Block, frozen=True):
    enabled: bool | Unset = _UNSET
    auto_allow_bash_if_sandboxed: bool | Unset = _UNSET
    allow_unsandboxed_commands: bool | Unset = _UNSET
    fail_if_unavailable: bool | Unset = _UNSET
    excluded_commands: tuple[str, ...] = ()
    network: Network = Network()
    filesystem: Filesystem = Filesystem()
    credentials: Credentials = Credentials()


class Stated(_Block, frozen=True):
    permissions: Permissions = Permissions()
    sandbox: Sandbox = Sandbox()
    allow_managed_permission_rules_only: bool = False
    disable_auto_mode: Any = None
    env: dict[str, Any] = {}
    model: str = ""


@dataclass(frozen=True, repr=False)
class ClaudeCodePolicy(Policy):
    language: ClassVar[str] = "claude-code"

    layer: str = field(default="project", kw_only=True)
    entries: tuple[Entry, ...] = ()
    """All that it lists, those that give no rule included."""
    stated: Stated = field(default=Stated(), hash=False)
    data: dict[str, Any] = field(default_factory=dict, compare=False, kw_only=True)
    """The whole file, for an export to keep."""
    lines: dict[str, int] = field(default_factory=dict, compare=False)
    """Where each value is, by a path such as `.permissions.allow[0]`."""

    def place(self, path: str) -> Location:
        return Location(self.name, self.lines.get(path))


def is_settings(path: Path) -> bool:
    try:
        text = read_text(path, MAX_BYTES)
    except InputError:
        return False
    if path.name.startswith("opencode.") or path.parent.name == ".gemini":
        return False
    if not _OBJECT.match(text):
        return path.parent.name == ".claude" and path.suffix == ".json" and not text.strip()
    named = re.fullmatch(r"(managed-)?settings(\.local)?\.json", path.name)
    theirs = re.search(r'"(permission|rules|tools)"\s*:|"permissions"\s*:\s*\[|opencode\.ai', text)
    return bool(_OWN_KEY.search(text) or (not theirs and (named or path.parent.name == ".claude")))


def layer_of(path: Path) -> str:
    """A file in no usual place is taken for a project's."""
    folder = path.absolute().parent
    if path.name == "managed-settings.json" or folder.name == "managed-settings.d":
        return "managed"
    if path.name.endswith(".local.json"):
        return "local"
    above = Path(os.path.normpath(folder)).parent
    is_home = above == Path.home() or above.name == "home" or above.parent.name == "home"
    if folder.name == ".claude" and (is_home or HOME_FOLDER.fullmatch(above.as_posix())):
        return "user"
    return "user" if str(folder) == os.environ.get("CLAUDE_CONFIG_DIR") else "project"


def read_settings(text: str, name: str, layer: str, trusted: bool = True) -> ClaudeCodePolicy:
    try:
        data = json.loads(text if text.strip() else "{}", parse_constant=_no_constant)
    except json.JSONDecodeError as error:
        cause, at = _syntax_error(error)
        return _voided(name, layer, cause, text.count("\n", 0, at) + 1)
    except (ValueError, RecursionError):
        return _voided(name, layer, "it is not JSON", None)
    lines = dict(_lines(text))
    try:
        stated = msgspec.convert(data, Stated)
    except (msgspec.ValidationError, UnicodeError) as error:
        cause, _, path = str(error).removesuffix("`").partition(" - at `$")
        what = f"{path[1:] or 'its top level'} has a value that it does not take ({cause})"
        return _voided(name, layer, what, lines.get(path))
    entries = tuple(
        Entry(
            each if isinstance(each, str) else f"({json.dumps(each)[:80]})",
            effect,
            layer,
            Location(name, lines.get(f".permissions.{effect}[{at}]")),
        )
        for effect in EFFECTS
        for at, each in enumerate(getattr(stated.permissions, effect))
    )
    rules = tuple(rule for entry in entries for rule in entry.rules)
    return ClaudeCodePolicy(
        name,
        rules,
        has_list=True,
        data=data,
        layer=layer,
        trusted=trusted,
        entries=entries,
        stated=stated,
        lines=lines,
    )


def _no_constant(name: str) -> None:
    raise ValueError(name)


def _syntax_error(error: json.JSONDecodeError) -> tuple[str, int]:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith(("//", "/*", "#")):
        return "JSON takes no comments", error.pos
    if "trailing comma" in error.msg or (before.endswith(",") and after.startswith(("]", "}"))):
        return "it has a trailing comma", error.pos if after.startswith(",") else len(before)
    return f"it is not JSON ({error.msg.removesuffix(' at')})", error.pos


def _voided(name: str, layer: str, cause: str, line: int | None) -> ClaudeCodePolicy:
    message = f"Claude Code ignores this whole file, its deny rules included, because {cause}."
    place = Location(name, line)
    remedy = "Correct that line. Until then, calls are decided as if the file were not there."
    note = Finding("voided-file", "high", message, (name,), location=place, remedy=remedy)
    return ClaudeCodePolicy(name, (), (Problem(message, place),), (note,), layer=layer)


def _lines(text: str) -> Iterator[tuple[str, int]]:
    """The line of each value near the top of a valid JSON text."""
    line = 1
    steps: list[int | str | None] = []
    """For each open list its index, and for each open object its key. None awaits a key."""
    for token in _TOKEN.findall(text):
        if token == "\n":
            line += 1
        elif token in ("}", "]"):
            steps.pop()
        elif token == ",":
            steps[-1] = steps[-1] + 1 if isinstance(steps[-1], int) else None
        elif steps and steps[-1] is None:
            steps[-1] = json.loads(token)
        else:
            if len(steps) <= 4:
                yield "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in steps), line
            if token in ("{", "["):
                steps.append(0 if token == "[" else None)
