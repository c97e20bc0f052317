"""The part of an opencode.json that guards. Providers, keys and MCP servers are left behind."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import json5

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import read_text

_MAX_BYTES = 256 * 1024
_GUARDS = ("permission", "permissions", "tools", "plugin", "default_agent", "subagent_depth")
_AGENT_GUARDS = ("permission", "tools", "mode", "disable", "hidden", "name")
_REFERENCE = re.compile(r"\{(env|file):([^}]+)\}")


def read_settings(file: Path) -> dict[str, Any]:
    """opencode allows comments and trailing commas, whatever the file's suffix."""
    try:
        settings = json5.loads(read_text(file, _MAX_BYTES).strip() or "{}")
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        problem = str(error).replace("<string>:", "line ")
        raise InputError(f"is not JSON: {problem}.", Location(str(file))) from None
    if not isinstance(settings, dict) or not isinstance(settings.get("plugin", []), list):
        raise InputError("must be an object, with a list under 'plugin'.", Location(str(file)))
    return settings


def guard_of(settings: Mapping[str, Any], file: Path, given: Mapping[str, str]) -> dict[str, Any]:
    """The keys that decide what an agent may do, in their order, since the last match wins."""
    guard = {key: value for key, value in settings.items() if key in _GUARDS}
    for key in ("agent", "mode"):
        if isinstance(agents := settings.get(key), dict):
            guard[key] = {name: _kept(agent, _AGENT_GUARDS) for name, agent in agents.items()}
    if "experimental" in settings:
        guard["experimental"] = _kept(settings["experimental"], ("primary_tools",))
    for kind, name in _REFERENCE.findall(json.dumps({**guard, "plugin": None})):
        if kind == "file" or name not in given:
            remedy = f"Give it with --env {name}=VALUE." if kind == "env" else "Write it in place."
            problem = f"a rule depends on {{{kind}:{name}}}, which the canary does not read."
            raise InputError(f"{problem} {remedy}", Location(str(file)))
    # What is left is in a plugin's options, where a file is most likely a credential.
    return dict(json.loads(re.sub(r"\{file:[^}]+\}", "", json.dumps(guard))))


def _kept(value: Any, keys: tuple[str, ...]) -> Any:
    return {k: v for k, v in value.items() if k in keys} if isinstance(value, dict) else value
