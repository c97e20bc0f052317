"""Where the harnesses keep a project's settings, MCP servers and transcripts."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

_CWD = re.compile(rb'"cwd"\s*:\s*("(?:[^"\\\n]|\\.)*")')
_REMOTE = re.compile(rb'\[remote "origin"\][^\[]*?\burl\s*=\s*(\S+)')
_REPOSITORY = re.compile(rb'"repository_url"\s*:\s*"([^"]+)"')
_START_BYTES = 1024 * 1024


class Place(NamedTuple):
    harness: str
    layer: str
    path: Path


def _folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual)


def _claude() -> Path:
    return _folder("CLAUDE_CONFIG_DIR", ".claude")


def _codex() -> Path:
    return _folder("CODEX_HOME", ".codex")


def managed_folders() -> dict[str, Path]:
    """Where an administrator puts each harness's settings on this kind of machine."""
    apple, windows = Path("/Library/Application Support"), Path("C:/Program Files")
    claude = {"darwin": apple / "ClaudeCode", "win32": windows / "ClaudeCode"}
    opencode = {"darwin": apple / "opencode", "win32": Path("C:/ProgramData/opencode")}
    return {
        "claude-code": claude.get(sys.platform, Path("/etc/claude-code")),
        "opencode": opencode.get(sys.platform, Path("/etc/opencode")),
        "codex": Path("/etc/codex"),
    }


def settings_files(project: Path) -> list[Place]:
    managed = managed_folders()
    opencode, codex = ("opencode.json", "opencode.jsonc"), ("config.toml", "rules/*.rules")
    agents = ("agent/**/*.md", "agents/**/*.md")
    drop_ins = ("managed-settings.json", "managed-settings.d/*.json")
    return _existing(
        ("claude-code", "user", _claude(), "settings.json"),
        ("claude-code", "project", project / ".claude", "settings.json"),
        ("claude-code", "local", project / ".claude", "settings.local.json"),
        ("claude-code", "managed", managed["claude-code"], *drop_ins),
        (
            "opencode",
            "user",
            _folder("XDG_CONFIG_HOME", ".config") / "opencode",
            *opencode,
            *agents,
        ),
        ("opencode", "project", project, *opencode),
        ("opencode", "dotdir", project / ".opencode", *opencode, *agents),
        ("opencode", "managed", managed["opencode"], *opencode),
        ("codex", "system", managed["codex"], *codex),
        ("codex", "user", _codex(), *codex),
        ("codex", "project", project / ".codex", *codex),
        ("codex", "managed", managed["codex"], "managed_config.toml"),
    )


def server_lists(project: Path) -> list[Place]:
    """The files that can name MCP servers."""
    home = Path.home()
    in_settings = (
        each
        for each in settings_files(project)
        if each.harness != "claude-code" and each.path.suffix not in (".rules", ".md")
    )
    return [
        *in_settings,
        *_existing(
            ("claude-code", "project", project, ".mcp.json"),
            ("claude-code", "user", _folder("CLAUDE_CONFIG_DIR", ""), ".claude.json"),
            ("claude-code", "managed", managed_folders()["claude-code"], "managed-mcp.json"),
            ("cursor", "project", project / ".cursor", "mcp.json"),
            ("cursor", "user", home / ".cursor", "mcp.json"),
            ("gemini-cli", "project", project / ".gemini", "settings.json"),
            ("gemini-cli", "user", home / ".gemini", "settings.json"),
            ("vscode-copilot", "project", project / ".vscode", "mcp.json"),
            ("copilot-cli", "user", home / ".copilot", "mcp-config.json"),
        ),
    ]


def claude_folders(project: Path) -> list[Path]:
    return [project / ".claude", _claude()]


def installed_plugins() -> Path:
    return _claude() / "plugins/installed_plugins.json"


def codex_hooks(project: Path) -> list[Place]:
    names = ("hooks.json", "config.toml")
    return _existing(
        ("codex", "user", _codex(), *names), ("codex", "project", project / ".codex", *names)
    )


def _existing(*wanted: tuple[str, str, Path, *tuple[str, ...]]) -> list[Place]:
    return [
        Place(harness, layer, path)
        for harness, layer, folder, *patterns in wanted
        for pattern in patterns
        for path in sorted(folder.glob(pattern))
        if path.is_file()
    ]


def checkouts(project: Path) -> list[Path]:
    """The project, and the worktrees that git keeps of it elsewhere."""
    own = _git_folder(project)
    links = (each.parent / os.fsdecode(_start(each)) for each in own.glob("worktrees/*/gitdir"))
    found = [project, *(each.resolve().parent for each in sorted(links) if each.name == ".git")]
    return list(dict.fromkeys((*found, *[own.parent] * (own.name == ".git"))))


def _git_folder(project: Path) -> Path:
    """A worktree's `.git` is a file that leads to its repository's."""
    own = project / ".git"
    if (link := os.fsdecode(_start(own))).startswith("gitdir: "):
        target = project / link.removeprefix("gitdir: ")
        return target.parent.parent.resolve() if target.parent.name == "worktrees" else target
    return own


def transcripts(project: Path) -> Iterator[Path]:
    """The files and folders of the sessions that began in a checkout, or in a folder of one."""
    home, folders = Path.home(), checkouts(project)
    names = [re.sub(r"[^A-Za-z0-9]", "-", str(each)) for each in folders]
    # Claude Code shortens a long name. `shop/api` and `shop-api` get the same one.
    kept = {each for name in names for each in (_claude() / "projects").glob(f"{name[:200]}*")}
    for folder in sorted(kept):
        inside = {file: _began_in(file, folders) for file in sorted(folder.glob("*.jsonl"))}
        if False in inside.values():
            own = (each for file in inside if inside[file] for each in (file, file.with_suffix("")))
            yield from filter(Path.exists, own)
        elif folder.name in names or True in inside.values():
            yield folder
    logs = (
        *_codex().glob("*sessions/**/*.jsonl"),
        *(home / ".copilot/session-state").glob("*/events.jsonl"),
    )
    # Codex deletes its worktrees, and records the address of each session's repository.
    remotes = set(_REMOTE.findall(_start(_git_folder(project) / "config")))
    for file in sorted(logs):
        if _began_in(file, folders) or _is_of(file, remotes):
            yield file
    hashes = {hashlib.sha256(bytes(each)).hexdigest() for each in folders}
    for chats in sorted((home / ".gemini/tmp").glob("*/chats")):
        if chats.parent.name in hashes or _start(chats.parent / ".project_root") in map(
            bytes, folders
        ):
            yield chats
    for name in names:
        yield from (home / ".cursor/projects").glob(f"{name.lstrip('-')}/agent-transcripts")


def opencode_stores() -> list[Path]:
    """Each holds every project's sessions. A release channel has a database of its own."""
    return sorted((_folder("XDG_DATA_HOME", ".local/share") / "opencode").glob("opencode*.db"))


def _began_in(file: Path, folders: Sequence[Path]) -> bool | None:
    """None if the start of the file does not say."""
    found = _CWD.search(_start(file))
    try:
        return (
            any(map(Path(json.loads(found[1])).resolve().is_relative_to, folders))
            if found
            else None
        )
    except (ValueError, OSError):
        return None


def _is_of(file: Path, remotes: Collection[bytes]) -> bool:
    found = _REPOSITORY.search(_start(file).partition(b"\n")[0]) if remotes else None
    return bool(found and found[1] in remotes)


def _start(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(_START_BYTES).strip()
    except OSError:
        return b""
