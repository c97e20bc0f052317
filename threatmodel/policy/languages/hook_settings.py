"""The hooks in a settings file, and its other commands. Codex lists hooks as Claude Code does."""

from collections.abc import Iterator, Mapping
from typing import Any

from threatmodel.policy.languages.hook_lines import Started, line_of

SERVERS, PLUGINS, SKILLS = "mcpServers", "plugins", "skills"
"""A workspace's copy lists what these do as hooks on such an event, with names as matchers."""
_TITLES = {SERVERS: "the MCP server", PLUGINS: "the plugin", SKILLS: "the skill"}
HELPERS = (
    *("statusLine", "subagentStatusLine", "fileSuggestion"),
    *("apiKeyHelper", "otelHeadersHelper", "awsAuthRefresh", "awsCredentialExport"),
)
"""Each of these keys holds a command, bare or as a hook does."""

Hook = tuple[str, str, dict[str, Any]]
"""An event or key, a matcher, and what is run."""


def hooks_of(settings: Mapping[str, Any]) -> Iterator[Hook]:
    for event in events if isinstance(events := settings.get("hooks"), dict) else ():
        for group in items_of(events, event):
            for hook in (each for each in items_of(group, "hooks") if isinstance(each, dict)):
                yield event, str(group.get("matcher") or ""), hook
    for key in filter(settings.get, HELPERS):
        yield key, "", own if isinstance(own := settings[key], dict) else {"command": own}


def started_by(settings: Mapping[str, Any], hooks_run: bool = True) -> Iterator[Started]:
    for event, matcher, hook in hooks_of(settings):
        if (line := command_of(hook)) and (hooks_run or event in (*_TITLES, *HELPERS)):
            yield Started(title(event, matcher), line)


def title(event: str, matcher: str) -> str:
    if event in _TITLES:
        return f"{_TITLES[event]} {matcher}".strip()
    return f"the {event} {'command' if event in HELPERS else 'hook'}"


def command_of(program: Mapping[str, Any]) -> str:
    """The line of a hook or an MCP server. It is empty if that starts no program."""
    return line_of(program["command"], program.get("args")) if program.get("command") else ""


def items_of(holder: Any, key: str) -> list[Any]:
    found = holder.get(key) if isinstance(holder, dict) else None
    return found if isinstance(found, list) else []
