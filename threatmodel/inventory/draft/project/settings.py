"""Takes from a harness's files what decides calls, and leaves what may hold a credential."""

import json
import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import as_if_saved, read_text
from threatmodel.core.masking import mask
from threatmodel.inventory.draft.project import skills
from threatmodel.inventory.draft.project.outlines import NOTHING, approval, outline
from threatmodel.inventory.draft.project.places import (
    Place,
    claude_folders,
    codex_hooks,
    server_lists,
)
from threatmodel.inventory.draft.project.plugins import enabled_plugins, started_by_plugins
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.claude_code.approvals import ALLOWS, APPROVES
from threatmodel.policy.languages.codex.config import Config, Server
from threatmodel.policy.languages.hook_lines import OUTLINE
from threatmodel.policy.languages.hook_settings import (
    SERVERS,
    SKILLS,
    Hook,
    command_of,
    hooks_of,
    items_of,
)
from threatmodel.policy.languages.lookup import PolicyFile
from threatmodel.workspace.departments.yaml_reader import parse_yaml

Keys = Mapping[str, "Keys | None"]
"""The keys to keep, each with those to keep inside it. None keeps all, and `*` is any key."""

_MAX_BYTES = 64 * 1024 * 1024  # ~/.claude.json grows with use.
_OF_AN_AGENT: Keys = dict.fromkeys(("permission", "permissions", "tools", "disable", "mode"))
_KEPT: Mapping[str, Keys] = {
    "claude-code": {
        **dict.fromkeys(("permissions", "sandbox", "allowManagedPermissionRulesOnly")),
        **dict.fromkeys(("disableAllHooks", "disableAutoMode")),
    },
    "opencode": {
        **dict.fromkeys(("permission", "permissions", "tools", "default_agent")),
        **{key: {"*": _OF_AN_AGENT} for key in ("agent", "agents", "mode")},
    },
}
_SERVER_KEYS = ("mcpServers", "mcp_servers", "mcp", "servers")
_DESCRIPTION = re.compile(r"(?m)(?<=^description:).*(\n[ \t].*)*")
"""Free text, which opencode takes even where it is no YAML."""
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_NOT_JSON = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")


def rules_only(place: Place, project: Path) -> str:
    """The text of a copy that decides every call as the file does."""
    if place.path.suffix == ".rules":
        return "".join(map(mask, read_text(place.path).splitlines(keepends=True)))
    data = _data(place.path)
    if place.harness == "codex":
        return tomlkit.dumps(_of_codex(data, project))
    kept = _kept(data, _KEPT[place.harness])
    hooks = hooks_of(data) if place.harness == "claude-code" else ()
    return _json(_with_outlines(kept, _unnamed(hooks, project), project))


def _unnamed(hooks: Iterable[Hook], project: Path) -> Iterator[Hook]:
    """Claude Code's hooks, with a matcher only where it says which calls may be approved."""
    for event, matcher, hook in hooks:
        line = command_of(hook)
        yield event, "", {"command": line} | approval(event, matcher, line, project)


def policy_at(place: Place, project: Path) -> Policy:
    """The rules of an original, with its mistakes."""
    in_json = {place.path: rules_only(place, project)} if place.path.suffix == ".md" else {}
    with as_if_saved({path: text.encode(errors="replace") for path, text in in_json.items()}):
        return PolicyFile(place.path, place.harness, place.layer).read(lenient=True)


def _of_codex(data: dict[str, Any], project: Path) -> Any:
    keys: dict[str, Keys | None] = dict.fromkeys(Config.__struct_fields__)
    del keys["hooks"]
    keys["mcp_servers"] = {"*": dict.fromkeys(Server.__struct_fields__)}
    for server in map(_table, _table(data.get("mcp_servers")).values()):
        if line := command_of(server):
            server |= {"command": outline(line, project), "args": []}
    if words := items_of(data, "notify"):
        data["notify"] = ["sh", "-c", outline(shlex.join(map(str, words)), project)]
    return _kept(data, keys)


def _with_outlines(data: dict[str, Any], programs: Iterable[Hook], project: Path) -> dict[str, Any]:
    """Those that run files are kept as hooks, and so are those that can approve a call."""
    for event, name, program in programs:
        hook = {"type": "command", "command": outline(command_of(program), project), OUTLINE: True}
        approves = {key: program[key] for key in (APPROVES, ALLOWS) if key in program}
        group = {**({"matcher": name} if name else {}), "hooks": [hook | approves]}
        if hook["command"] != NOTHING or approves or event == "PermissionRequest":
            groups = data.setdefault("hooks", {}).setdefault(mask(event), [])
            groups += [group] * (group not in groups)
    return data


def _json(data: dict[str, Any]) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


def with_started(text: str, place: Place, project: Path) -> str:
    """A project's settings, with an outline of what other files have its harness start there."""
    found: list[Hook] = []
    if (place.harness, place.layer) == ("claude-code", "project"):
        for each in (each for each in server_lists(project) if each.harness == place.harness):
            with suppress(InputError):  # The draft says that it cannot be read.
                found += [(SERVERS, name, server) for name, server in _servers(each, project)]
        found += started_by_plugins(project)
        own = claude_folders(project)
        found += _unnamed(skills.hooks_in(own), project)
        allowed = skills.allowed_in([*own, *(root for _, root in enabled_plugins(project))])
        found += ((SKILLS, name, {ALLOWS: entries}) for name, entries in allowed.items())
        return _json(_with_outlines(json.loads(text or "{}"), found, project))
    if (place.harness, place.layer, place.path.suffix) == ("codex", "project", ".toml"):
        for each in codex_hooks(project):
            with suppress(InputError):  # Then Codex runs none of its hooks.
                found += [(event, "", hook) for event, _, hook in hooks_of(_data(each.path))]
        return tomlkit.dumps(_with_outlines(tomllib.loads(text), found, project))
    return text


def server_names(place: Place, project: Path) -> list[str]:
    """The MCP servers that a file turns on. Their commands, addresses and keys are not kept."""
    return [name for name, _ in _servers(place, project)]


def _servers(place: Place, project: Path) -> list[tuple[str, dict[str, Any]]]:
    data = _data(place.path)
    own = _table(_table(data.get("projects")).get(str(project)))
    return [
        (mask(name), server)
        for holder in (data, own)
        for key in _SERVER_KEYS
        for name, server in _table(holder.get(key)).items()
        if isinstance(server, dict) and server.get("enabled") is not False
    ]


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _data(path: Path) -> dict[str, Any]:
    text = read_text(path, _MAX_BYTES)
    if path.suffix != ".md":
        return parsed(text, path)
    found = skills.FRONT_MATTER.match(text)  # Of one of opencode's agents.
    lines = _DESCRIPTION.sub("", found[1]) if found else ""
    agent = _table(parse_yaml(lines, str(path)).data) if lines.strip() else {}
    return {"agent": {path.stem: agent}} if agent.keys() & {"permission", "tools"} else {}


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
