"""The settings in `config.toml` that bear on what runs unasked."""

import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import msgspec

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.terms import Effect
from threatmodel.policy.conditions import ArgumentFits, ToolFits
from threatmodel.policy.globs import escape
from threatmodel.policy.languages.hook_lines import Started, line_of
from threatmodel.policy.languages.hook_settings import started_by
from threatmodel.policy.rules import Rule

SANDBOXES = ("read-only", "workspace-write", "danger-full-access")
"""The strictest first."""
FULL_ACCESS = SANDBOXES[-1]

ToolApproval = Literal["auto", "prompt", "writes", "approve"]
_EFFECTS: dict[str | None, Effect] = {"prompt": "ask", "approve": "allow"}


class ToolSettings(msgspec.Struct, frozen=True):
    approval_mode: ToolApproval | None = None


class Server(msgspec.Struct, frozen=True):
    command: str = ""
    args: tuple[str, ...] = ()
    enabled: bool = True
    enabled_tools: tuple[str, ...] | None = None
    disabled_tools: tuple[str, ...] = ()
    default_tools_approval_mode: ToolApproval | None = None
    tools: Mapping[str, ToolSettings] = {}

    def setting_for(self, tool: str) -> tuple[str, Effect | None]:
        """The key that decides a tool, and its effect. None leaves that to the tool's own marks."""
        if not self.enabled:
            return "enabled", "deny"
        if tool in map(as_called, self.disabled_tools):
            return "disabled_tools", "deny"
        if self.enabled_tools is not None and tool not in map(as_called, self.enabled_tools):
            return "enabled_tools", "deny"
        for name, own in self.tools.items():
            if as_called(name) == tool and own.approval_mode:
                return f"tools.{name}.approval_mode", _EFFECTS.get(own.approval_mode)
        return "default_tools_approval_mode", _EFFECTS.get(self.default_tools_approval_mode)


class WorkspaceWrite(msgspec.Struct, frozen=True):
    writable_roots: tuple[str, ...] = ()
    network_access: bool = False
    exclude_slash_tmp: bool = False


class Project(msgspec.Struct, frozen=True):
    trust_level: Literal["trusted", "untrusted"] | None = None


class Config(msgspec.Struct, frozen=True):
    approval_policy: Literal["on-request", "on-failure", "never"] | dict[str, Any] | None = None
    sandbox_mode: Literal["read-only", "workspace-write", "danger-full-access"] | None = None
    sandbox_workspace_write: WorkspaceWrite = WorkspaceWrite()
    default_permissions: str | None = None
    approvals_reviewer: str = "user"
    web_search: Literal["disabled", "cached", "indexed", "live"] | None = None
    projects: Mapping[str, Project] = {}
    mcp_servers: Mapping[str, Server] = {}
    notify: tuple[str, ...] = ()
    hooks: Any = None

    def started(self) -> Iterator[Started]:
        yield from started_by({"hooks": self.hooks})
        if self.notify:
            yield Started("the notify command", shlex.join(self.notify))
        for name, server in self.mcp_servers.items():
            if server.enabled and server.command:
                yield Started(f"the MCP server {name}", line_of(server.command, server.args))


def as_called(name: str) -> str:
    """A server's or tool's name as it stands in a call."""
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def merged(low: Mapping[str, Any], high: Mapping[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key. Any other value is replaced."""
    both = (key for key in low if isinstance(low[key], dict) and isinstance(high.get(key), dict))
    return {**low, **high, **{key: merged(low[key], high[key]) for key in both}}


def config_of(settings: Mapping[str, Any]) -> Config:
    return msgspec.convert(settings, Config)


def read_config(text: str, file: str) -> tuple[dict[str, Any], tuple[Rule, ...], Problem | None]:
    """A file's settings and the rules that stand for them, or what keeps Codex from starting."""
    try:
        settings = tomllib.loads(text)
        config = config_of(settings)
        merged(settings, settings)
    except RecursionError:
        raise InputError("nests too deeply.", Location(file)) from None
    except msgspec.ValidationError as error:
        what, _, where = str(error).partition(" - at `$.")
        keys = re.findall(r"\w+", where) or [""]
        place = Location(file, _line_of(text, keys[-1:]))
        return {}, (), Problem(f"`{keys[-1]}` has a value that Codex refuses. {what}.", place)
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        place = Location(file, int(line[1]) if line else len(text.splitlines()))
        return {}, (), Problem(f"This is not valid TOML: {error}.", place)
    rules = (
        Rule(
            ".".join(keys),
            effect,
            (ToolFits(tools), ArgumentFits("setting", (escape(".".join(keys)),))),
            Location(file, _line_of(text, keys)),
            raw={"tools": tools},
        )
        for keys, effect, tools in _settings_with_effect(config)
    )
    return settings, tuple(rules), None


def _settings_with_effect(config: Config) -> Iterator[tuple[list[str], Effect, tuple[str, ...]]]:
    if config.web_search == "disabled":
        yield ["web_search"], "deny", ("web_search",)
    for name, server in config.mcp_servers.items():
        start, keys = f"mcp__{as_called(name)}__", ["mcp_servers", name]
        if effect := _EFFECTS.get(server.default_tools_approval_mode):
            yield [*keys, "default_tools_approval_mode"], effect, (f"{start}*",)
        for tool, own in server.tools.items():
            if effect := _EFFECTS.get(own.approval_mode):
                yield [*keys, "tools", tool, "approval_mode"], effect, (start + as_called(tool),)
        if server.enabled_tools is not None:
            yield [*keys, "enabled_tools"], "deny", (f"{start}*",)
        if hidden := tuple(start + as_called(tool) for tool in server.disabled_tools):
            yield [*keys, "disabled_tools"], "deny", hidden
        if not server.enabled:
            yield [*keys, "enabled"], "deny", (f"{start}*",)


def _line_of(text: str, keys: list[str]) -> int:
    """The standard parser keeps no places, so each key is looked for after the one before."""
    at = 0
    for key in keys:
        pattern = re.compile(rf"""(?m)^[^#\n]*?(?<![\w-])({re.escape(key)})["']?\s*[=.\]]""")
        found = pattern.search(text, text.rfind("\n", 0, at) + 1)
        at = found.start(1) if found else at
    return text.count("\n", 0, at) + 1
