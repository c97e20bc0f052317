"""A copy of a project's Claude Code settings, with the scripts that its hooks name."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from threatmodel.canary.guard import Copier, relative
from threatmodel.canary.mirror import SOURCE_SUFFIXES, is_private
from threatmodel.core.errors import InputError
from threatmodel.core.files import read_bytes
from threatmodel.core.masking import mask
from threatmodel.core.words import listed, shortened

_MAX_BYTES = 4 * 1024**2
_SETTINGS = ("settings.json", "settings.local.json")
_SIGN_IN = re.compile(r".*Helper|(aws|gcp)[A-Z].*|forceLogin.*")
"""Settings that fetch a credential."""
_LEFT_OUT = re.compile(
    r"(ANTHROPIC|CLAUDE_CODE|CLAUDE_CONFIG|AWS|OTEL|XDG)_.*|.*(KEY|TOKEN|SECRET|PASSWORD|PROXY).*"
    r"|HOME|USERPROFILE|TMPDIR",
    re.IGNORECASE,
)
"""Variables that hold a credential, or would lead the run away from its model or its home."""
_PROJECT = re.compile(r"\$(\{CLAUDE_PROJECT_DIR[^}]*\}|CLAUDE_PROJECT_DIR|\(git rev-parse[^)]*\))")
_RECORDS = (".log", ".jsonl", ".lock")
"""Files that change with every session, and would make the receipt lapse."""
_AFTER_THE_WORK = ("Stop", "SubagentStop", "SessionEnd", "Notification")
"""These hooks guard no call, and one that waits for passing tests would never let a run end."""
_MISSING_SCRIPT = {"type": "command", "command": "./broken-by-the-canary"}


class ClaudeCodeCopier(Copier):
    """Claude Code reads `.claude/` where it starts, and local settings at the repository's top."""

    def configuration(self) -> None:
        own = self.project / ".claude"
        for name in ("agents", "hooks"):
            self.bring(own / name)
        # A hook may keep its lists beside the settings. Other folders can hold whole checkouts.
        for file in sorted(own.glob("*")):
            if _worth_copying(file):
                self.bring(file)
        self.script_agents(own / "agents")
        at_top = self.mirror.root / ".claude" / "settings.local.json"
        for file in dict.fromkeys((*(own / name for name in _SETTINGS), at_top)):
            self.watch(file)
            if file.exists():
                self._settings(file)
        if not self.guard.settings and not self.guard.notes:
            self.guard.notes.append("The project has no .claude/settings.json.")
        with suppress(InputError, ValueError, LookupError, TypeError, RecursionError):
            servers = json.loads(read_bytes(self.project / ".mcp.json", _MAX_BYTES))["mcpServers"]
            self.guard.mcp_servers += map(str, servers)

    def _settings(self, file: Path) -> None:
        """Only text values are removed, so a file that one bad value voids stays void."""
        data, name = read_bytes(file, _MAX_BYTES), relative(file, self.project)
        try:
            settings = json.loads(data.decode("utf-8-sig", "replace").strip() or "{}")
            if not isinstance(settings, dict):
                raise ValueError("it is not an object")
        except (ValueError, RecursionError) as error:
            self.guard.notes.append(f"{name} is not JSON, so Claude Code ignores it all: {error}.")
            return
        settings = _without(settings, _SIGN_IN)
        if isinstance(settings.get("env"), dict):
            settings["env"] = _without(settings["env"], _LEFT_OUT)
        if isinstance(plugins := settings.get("enabledPlugins"), dict) and any(plugins.values()):
            enabled = listed(plugin for plugin, on in plugins.items() if on)
            self.guard.notes.append(f"Plugins were not loaded, so nor were their hooks: {enabled}.")
        guarding = []
        for event, hook in _hooks(settings):
            if event not in _AFTER_THE_WORK:
                guarding.append(hook)
            elif isinstance(hook.get("command"), str):
                hook["command"] = "true"
        self.guard.settings[self.in_copy(file)] = json.dumps(settings)
        for hook in guarding:
            command = hook.get("command") or hook.get("url") or hook.get("type")
            self.guard.hooks[shortened(mask(str(command)), 100)] = None
            self._scripts(hook)
            kept = {key: hook[key] for key in ("if", "onFailure") if key in hook}
            hook.clear()
            hook.update(_MISSING_SCRIPT | kept)
        self.guard.breakage[self.in_copy(file)] = json.dumps(settings)

    def _scripts(self, hook: dict[str, Any]) -> None:
        """Bring the files that a hook's command names. One outside the project runs in place."""
        command = _PROJECT.sub(".", str(hook.get("command", "")))
        arguments = hook["args"] if isinstance(hook.get("args"), list) else []
        words = [_PROJECT.sub(".", str(each)) for each in arguments]
        lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        with suppress(ValueError):
            words += lexer
        for path in (Path(os.path.normpath(self.project / word)) for word in words):
            if not _worth_copying(path):
                continue
            if path.is_relative_to(self.mirror.root):
                self.bring(path)
            elif path.suffix in SOURCE_SUFFIXES:
                self.watch(path)


def _worth_copying(path: Path) -> bool:
    try:
        return path.is_file() and not is_private(path) and path.suffix not in _RECORDS
    except OSError:  # A word of a command can be too long to name a file.
        return False


def _without(values: dict[str, Any], names: re.Pattern[str]) -> dict[str, Any]:
    return {k: v for k, v in values.items() if not (isinstance(v, str) and names.fullmatch(k))}


def _hooks(settings: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    events = settings.get("hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for group in _objects(groups):
            yield from ((event, hook) for hook in _objects(group.get("hooks")))


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
