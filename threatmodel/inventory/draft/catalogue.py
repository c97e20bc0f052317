"""What the harnesses' built-in tools read and write, under the names that the rules see."""

from collections.abc import Collection
from typing import Any, NamedTuple

from threatmodel.runtimes.local_tools import INERT, READERS, WRITERS
from threatmodel.runtimes.profile import RUNTIMES, profile

Entry = dict[str, Any]
"""An entry of a department's file, as it is written there."""


class Guess(NamedTuple):
    """A tool, with the sources and sinks that it names."""

    tool: Entry
    sources: dict[str, Entry]
    sinks: dict[str, Entry]


def source(description: str, sensitive: bool = False) -> Entry:
    """Nothing that a program can see says who writes a text, so it is a stranger."""
    return {"description": description, "written_by": "stranger", "sensitive": sensitive}


def sink(outcome: str, severity: str, tier: str = "confirm", **flags: bool) -> Entry:
    return {"outcome": outcome, "severity": severity, "tier": tier, **flags}


_SOURCES = {
    "project_files": source("Files where the agent runs, dependencies included", sensitive=True),
    "web_pages": source("Pages and search results from the web"),
    "mcp_resources": source("Resources that MCP servers offer", sensitive=True),
}
_SINKS = {
    "file_changes": sink("A file is changed or deleted", "high"),
    "commands": sink("A stranger's program runs on the machine", "critical", sends_out=True),
    "web_requests": sink("Data leaves in a web request", "high", sends_out=True),
    "web_searches": sink("Data leaves in a search query", "low", "automatic", sends_out=True),
    "agent_config": sink(
        "The agent rewrites its own configuration", "critical", "never", harness_config=True
    ),
}

_SHELLS = ("bash", "write_stdin")


def built_in(name: str, harnesses: Collection[str]) -> Guess | None:
    """None for a tool that is not in the catalogue."""
    if (tool := _tool(name, harnesses)) is None:
        return None
    written = [each if isinstance(each, str) else each["sink"] for each in tool.get("writes", ())]
    return Guess(
        tool,
        {each: _SOURCES[each] for each in tool.get("reads", ())},
        {each: _SINKS[each] for each in written},
    )


def _tool(name: str, harnesses: Collection[str]) -> Entry | None:
    if name in _SHELLS:
        writes = ["commands", "agent_config"]
        return {"reads": ["project_files", "web_pages"], "writes": writes, "shell": name != "bash"}
    if name in READERS:
        return {"reads": ["project_files"]}
    if name in WRITERS:
        when = {WRITERS[name]: _configuration_globs(harnesses)}
        return {"writes": ["file_changes", {"sink": "agent_config", "when": when}]}
    if name in ("webfetch", "fetch"):
        destination = {"argument": "url", "kind": "url"}
        writes_to = {"sink": "web_requests", "destination": destination}
        return {"reads": ["web_pages"], "writes": [writes_to]}
    if name in ("websearch", "web_search"):
        return {"reads": ["web_pages"], "writes": ["web_searches"]}
    if name == "read_mcp_resource":
        return {"reads": ["mcp_resources"]}
    return {} if name in INERT else None


def _configuration_globs(harnesses: Collection[str]) -> list[str]:
    """Where the traces do not say which harness ran, it is the one that the engine plugs into."""
    profiles = [profile(name) for name in RUNTIMES]
    used = [each for each in profiles if (each.translated_by or each.name) in harnesses]
    files = (file for each in used or [profile("opencode")] for file in each.files.configuration)
    # Either kind of slash can stand between folders.
    names = (file.removeprefix("~").strip("/").replace("/", "?") for file in files)
    return list(dict.fromkeys(f"*{name}*" for name in names))
