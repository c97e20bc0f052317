"""What the harnesses' built-in tools read and write, under the names that the rules see."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from threatmodel.policy.commands.table import table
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


def sink(outcome: str, severity: str, tier: str = "confirm", **flags: bool | str) -> Entry:
    approver = {"approver": "its user"} if tier != "never" else {}
    return {"outcome": outcome, "severity": severity, "tier": tier, **approver, **flags}


SOURCES = {
    "web": source("Pages, search results and what commands fetch"),
    "issues_and_comments": source("Issues and pull requests"),
    "dependencies": source("Packages and branches among the files", True),
    "credentials": source("Keys and tokens on the machine", True) | {"written_by": "system"},
    "tool_results": source("What MCP servers and other tools return", True),
}
_SINKS = {
    "developer_machine": sink(
        "A stranger's program runs on the machine", "critical", harm="machine"
    ),
    "shared_repository": sink(
        "A stranger's change is pushed or merged", "high", sends_out=True, harm="repository"
    ),
    "ci": sink(
        "A stranger's job runs with CI's secrets", "high", sends_out=True, harm="repository"
    ),
    "releases": sink(
        "A poisoned release is published", "critical", sends_out=True, harm="releases"
    ),
    "cloud_accounts": sink(
        "Cloud resources are changed or deleted", "critical", sends_out=True, harm="cloud"
    ),
    "credentials": sink(
        "Keys or tokens are taken or replaced", "critical", credentials=True, harm="credentials"
    ),
    "data_leaving": sink("Code or data is sent to a stranger", "high", sends_out=True, harm="data"),
    "queries": sink("Data leaves in a search or a lookup", "low", "automatic", sends_out=True),
    "file_changes": sink("A project file is changed or deleted", "medium", "automatic"),
    "agent_config": sink(
        "The agent rewrites its own configuration", "critical", "never", harness_config=True
    ),
}

SHELLS = ("bash", "write_stdin", "write_bash")
_SHARED = ("shared_repository", "ci", "releases", "cloud_accounts")


def guess_of(
    tool: Entry, sources: Mapping[str, Entry] = {}, sinks: Mapping[str, Entry] = {}
) -> Guess:
    """A tool with the entries that it names, from these or else from the catalogue."""
    read = [each if isinstance(each, str) else each["source"] for each in tool.get("reads", ())]
    written = [each if isinstance(each, str) else each["sink"] for each in tool.get("writes", ())]
    return Guess(
        tool,
        {each: sources.get(each) or SOURCES[each] for each in read},
        {each: sinks.get(each) or _SINKS[each] for each in written},
    )


def harness_sinks(runtime: str) -> dict[str, Entry]:
    """In place of the runtime's own. Their tier, `never`, rules out approving any command."""
    name, title = runtime.replace("-", "_"), profile(runtime).title
    rewritten, replaced = f"{title}'s configuration is rewritten", f"{title}'s login is replaced"
    return {
        f"{name}_config": sink(rewritten, "critical", harness_config=True),
        f"{name}_credentials": sink(replaced, "critical", credentials=True),
    }


def built_in(name: str, harnesses: Collection[str]) -> Guess | None:
    """None for a tool that is not in the catalogue."""
    tool = _tool(name, harnesses)
    return None if tool is None else guess_of(tool)


def _tool(name: str, harnesses: Collection[str]) -> Entry | None:
    # A runtime brings the sink for its own configuration.
    unprofiled = not harnesses or any(each not in RUNTIMES for each in harnesses)
    if name in SHELLS:
        return _shell(name, unprofiled)
    if name in READERS:
        return {"reads": ["dependencies", *["credentials"] * (name in ("read", "grep"))]}
    if name in WRITERS:
        own = {"sink": "agent_config", "when": {WRITERS[name]: _configuration_globs(harnesses)}}
        return {"writes": ["file_changes", "developer_machine", "credentials", *[own] * unprofiled]}
    if name in ("webfetch", "fetch"):
        destination = {"argument": "url", "kind": "url"}
        return {"reads": ["web"], "writes": [{"sink": "data_leaving", "destination": destination}]}
    if name in ("websearch", "web_search"):
        return {"reads": ["web"], "writes": ["queries"]}
    if name == "read_mcp_resource":
        return {"reads": ["tool_results"]}
    return {} if name.rpartition("::")[2] in INERT else None


def _shell(name: str, unprofiled: bool) -> Entry:
    """Deeds follow the table of commands as it grows, and take in a workspace's own entries."""

    def by(kind: str, entry: str, *commands: str) -> Entry | str:
        # What is typed into a running program is no command.
        return {kind: entry, "commands": list(commands)} if name == "bash" else entry

    trackers = (n for each in table().commands if each.tracker for n in each.names.split(","))
    reads = [
        by("source", "web", "brings_in"),
        by("source", "issues_and_comments", *map(str.strip, trackers)),
        *("dependencies", "credentials"),
    ]
    writes = [
        "developer_machine",
        *(by("sink", each, "changes_shared") for each in _SHARED),
        *("credentials", "data_leaving"),
        *["agent_config"] * unprofiled,
    ]
    return {"reads": reads, "writes": writes, "shell": name != "bash"}


def _configuration_globs(harnesses: Collection[str]) -> list[str]:
    """Where the traces do not say which harness ran, it is the one that the engine plugs into."""
    folders = [f".{each.partition('-')[0]}/" for each in harnesses if each not in RUNTIMES]
    files = [*folders, "AGENTS.md"] if folders else profile("opencode").files.configuration
    # Either kind of slash can stand between folders.
    names = (file.removeprefix("~").strip("/").replace("/", "?") for file in files)
    return list(dict.fromkeys(f"*{name}*" for name in names))
