"""Takes from a harness's files what decides calls, and leaves what may hold a credential."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import read_text
from threatmodel.core.masking import mask
from threatmodel.inventory.draft.project.places import Place
from threatmodel.policy.languages.codex.config import Config, Server
from threatmodel.policy.languages.hook_lines import OUTLINE, outline, runs_of

Keys = Mapping[str, "Keys | None"]
"""The keys to keep, each with those to keep inside it. None keeps all, and `*` is any key."""

_MAX_BYTES = 64 * 1024 * 1024  # ~/.claude.json grows with use.
_OF_AN_AGENT: Keys = dict.fromkeys(("permission", "permissions", "tools", "disable", "mode"))
_KEPT: Mapping[str, Keys] = {
    "claude-code": dict.fromkeys(
        ("permissions", "sandbox", "allowManagedPermissionRulesOnly", "disableAllHooks")
    ),
    "opencode": {
        **dict.fromkeys(("permission", "permissions", "tools", "default_agent")),
        **{key: {"*": _OF_AN_AGENT} for key in ("agent", "agents", "mode")},
    },
}
_SERVER_KEYS = ("mcpServers", "mcp_servers", "mcp", "servers")
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_NOT_JSON = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")


def rules_only(place: Place) -> str:
    """The text of a copy that decides every call as the file does."""
    if place.path.suffix == ".rules":
        return "".join(map(mask, read_text(place.path).splitlines(keepends=True)))
    if place.harness != "codex":
        data = _data(place.path)
        kept = _kept(data, _KEPT[place.harness])
        if place.harness == "claude-code" and (hooks := _outlined_hooks(data)):
            kept["hooks"] = hooks
        return json.dumps(kept, indent=2, ensure_ascii=False) + "\n"
    keys: dict[str, Keys | None] = dict.fromkeys(Config.__struct_fields__)
    keys["mcp_servers"] = {"*": dict.fromkeys(Server.__struct_fields__)}
    kept = _kept(_data(place.path), keys)
    return "".join(f"{key} = {_toml(value)}\n" for key, value in kept.items())


def _outlined_hooks(data: dict[str, Any]) -> dict[str, Any]:
    """A hook can answer an ask, and runs outside the sandbox. So does the status line."""
    events = {**_table(data.get("hooks")), "statusLine": [{"hooks": [data.get("statusLine")]}]}
    outlined = {}
    for event in events:
        hooks = (hook for group in items_of(events, event) for hook in items_of(group, "hooks"))
        lines = (_line(hook) for hook in hooks if isinstance(hook, dict))
        commands = dict.fromkeys(mask(outline(line)) for line in lines)
        if event == "PermissionRequest" or set(commands) - {"true"}:
            own = [{"type": "command", "command": each, OUTLINE: True} for each in commands]
            outlined[mask(event)] = [{"hooks": own}]
    return outlined


def with_local_servers(text: str, project: Path) -> str:
    """Claude Code's settings with an outline of the MCP servers that run a file of the project."""
    try:
        servers = _table(_data(project / ".mcp.json").get("mcpServers")).values()
    except InputError:
        return text  # There is none, or the draft says that it cannot be read.
    lines = [_line(_table(each)) for each in servers]
    named = [run.script for line in lines for run in runs_of(line) if run.script]
    scripts = [each for each in named if os.path.exists(project / each)]  # noqa: PTH110
    # A script at the project's top has no slash to show that it is one.
    words = (word for line in lines for word in line.split()[1:] if "/" not in word)
    scripts += (f"./{word}" for word in words if os.path.isfile(project / word))  # noqa: PTH113
    if not scripts:
        return text
    data = json.loads(text)
    own = [{"type": "command", "command": mask(each), OUTLINE: True} for each in scripts]
    data.setdefault("hooks", {})["mcpServers"] = [{"hooks": own}]
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


def _line(program: dict[str, Any]) -> str:
    return " ".join(map(str, (program.get("command", ""), *items_of(program, "args"))))


def items_of(holder: Any, key: str) -> list[Any]:
    found = _table(holder).get(key)
    return found if isinstance(found, list) else []


def server_names(place: Place, project: Path) -> list[str]:
    """The MCP servers that a file turns on. Their commands, addresses and keys are not kept."""
    data = _data(place.path)
    own = _table(_table(data.get("projects")).get(str(project)))
    return [
        mask(name)
        for holder in (data, own)
        for key in _SERVER_KEYS
        for name, server in _table(holder.get(key)).items()
        if isinstance(server, dict) and server.get("enabled") is not False
    ]


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _data(path: Path) -> dict[str, Any]:
    return parsed(read_text(path, _MAX_BYTES), path)


def parsed(text: str, path: Path) -> dict[str, Any]:
    try:
        if path.suffix == ".toml":
            return tomllib.loads(text)
        bare = _LAST_COMMA.sub(r"\1", _NOT_JSON.sub(_without_comment, text))
        return _table(json.loads(bare)) if bare.strip() else {}
    except json.JSONDecodeError as error:
        raise InputError(f"is not JSON: {error.msg}.", Location(str(path), error.lineno)) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot be parsed: {error}.", Location(str(path))) from None


def _without_comment(found: re.Match[str]) -> str:
    """Its line breaks stay, so that an error names the right line."""
    return found[1] or "\n" * found[0].count("\n")


def _kept(value: Any, keys: Keys | None) -> Any:
    # Each text is masked alone: under a key such as `*.pem`, "deny" is no secret.
    if isinstance(value, dict):
        return {
            mask(key): _kept(each, keys and keys.get(key, keys.get("*")))
            for key, each in value.items()
            if keys is None or key in keys or "*" in keys
        }
    if isinstance(value, list):
        return [_kept(each, None) for each in value]
    return mask(value) if isinstance(value, str) else value


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(k)} = {_toml(each)}" for k, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)
