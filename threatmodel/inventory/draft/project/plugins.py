"""The hooks and MCP servers of the plugins that Claude Code has switched on for a project."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from threatmodel.core.errors import InputError
from threatmodel.core.files import read_text
from threatmodel.core.masking import mask
from threatmodel.inventory.draft.project import places, skills
from threatmodel.inventory.draft.project.outlines import approval, outline
from threatmodel.policy.languages.hook_lines import runs_of
from threatmodel.policy.languages.hook_settings import PLUGINS, Hook, command_of, hooks_of, items_of

_USUAL_FILES = {"hooks": "hooks/hooks.json", "mcpServers": ".mcp.json"}


def enabled_plugins(project: Path) -> Iterator[tuple[str, Path]]:
    switches: dict[str, Any] = {}
    for place in places.settings_files(project):
        if place.harness == "claude-code":
            switches |= _table(_read(place.path), "enabledPlugins")
    installed = _table(_read(places.installed_plugins()), "plugins")
    for name in filter(switches.get, switches):
        for each in items_of(installed, name) or [installed.get(name)]:
            if isinstance(each, dict) and isinstance(root := each.get("installPath"), str):
                yield mask(name), Path(root)


def started_by_plugins(project: Path) -> Iterator[Hook]:
    """As hooks. A plugin's own files cannot be written from the sandbox, so they are left out."""
    for name, root in enabled_plugins(project):
        for event, matcher, own in _programs(root):
            line = command_of(own).replace("${CLAUDE_PLUGIN_ROOT}", root.as_posix())
            if approves := approval(event, matcher, line, project):
                yield PLUGINS, name, approves
            for program, script in runs_of(outline(line, project)):
                if not (script or "").startswith(root.as_posix()):
                    yield PLUGINS, name, {"command": f"{program} {script or ''}"}


def _programs(root: Path) -> Iterator[Hook]:
    manifest = _read(root / ".claude-plugin/plugin.json")
    for key, usual in _USUAL_FILES.items():
        for given in (usual, *(items_of(manifest, key) or [manifest.get(key)])):
            data = _read(root / given) if isinstance(given, str) else {key: given}
            own = _table(_table(data, key), key) or _table(data, key) or data
            servers = ((key, name, each) for name, each in own.items() if isinstance(each, dict))
            yield from hooks_of({key: own}) if key == "hooks" else servers
    yield from skills.hooks_in([root])


def _read(path: Path) -> dict[str, Any]:
    """Claude Code, too, gets nothing from a file that is absent or broken."""
    with suppress(InputError, ValueError, RecursionError):
        return data if isinstance(data := json.loads(read_text(path)), dict) else {}
    return {}


def _table(holder: dict[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := holder.get(key), dict) else {}
