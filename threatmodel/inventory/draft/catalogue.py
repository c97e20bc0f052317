"""What the harnesses' built-in tools read and write, under the names that the rules see."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from threatmodel.policy.commands.table import table
from threatmodel.policy.machine import globs_of
from threatmodel.runtimes.harness import harness
from threatmodel.runtimes.local_tools import INERT, READERS, WRITERS
from threatmodel.runtimes.profile import profile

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

_OF_COPILOT = (
    *("~/.copilot/", ".github/hooks/", ".github/copilot/", ".github/agents/"),
    *(".github/copilot-instructions.md", "AGENTS.md"),
)
_UNPROFILED = {
    "copilot-cli": _OF_COPILOT,
    "vscode-copilot": (*_OF_COPILOT, ".vscode/"),
    "cursor": (*profile("cursor-local").files.configuration, "AGENTS.md"),
    "opencode-2": profile("opencode").files.configuration,
}
"""The configuration of each harness that is no runtime. A runtime brings the sink for its own."""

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
    replaced = sink(f"{profile(runtime).title}'s login is replaced", "critical", credentials=True)
    return {**_configuration(runtime), _sink_name(runtime, "credentials"): replaced}


def _configuration(name: str) -> dict[str, Entry]:
    rewritten = f"{harness(name).title}'s configuration is rewritten"
    return {_sink_name(name, "config"): sink(rewritten, "critical", harness_config=True)}


def _sink_name(harness: str, kind: str) -> str:
    """By this name, paths know whose it is."""
    return f"{harness.replace('-', '_')}_{kind}"


def built_in(name: str, harnesses: Collection[str]) -> Guess | None:
    """None for a tool that is not in the catalogue."""
    tool = _tool(name, harnesses)
    own = {k: v for each in _UNPROFILED for k, v in _configuration(each).items()}
    return None if tool is None else guess_of(tool, sinks=own)


def _tool(name: str, harnesses: Collection[str]) -> Entry | None:
    if name in SHELLS:
        return _shell(name, is_unnamed=not harnesses)
    if name in READERS:
        return {"reads": ["dependencies", *["credentials"] * (name in ("read", "grep"))]}
    if name in WRITERS:
        files = _configuration_globs(harnesses).items()
        own = ({"sink": each, "when": {WRITERS[name]: globs}} for each, globs in files)
        return {"writes": ["file_changes", "developer_machine", "credentials", *own]}
    if name in ("webfetch", "fetch"):
        destination = {"argument": "url", "kind": "url"}
        return {"reads": ["web"], "writes": [{"sink": "data_leaving", "destination": destination}]}
    if name in ("websearch", "web_search"):
        return {"reads": ["web"], "writes": ["queries"]}
    if name == "read_mcp_resource":
        return {"reads": ["tool_results"]}
    return {} if name.rpartition("::")[2] in INERT else None


def _shell(name: str, is_unnamed: bool) -> Entry:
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
        *["agent_config"] * is_unnamed,
    ]
    return {"reads": reads, "writes": writes, "shell": name != "bash"}


def _configuration_globs(harnesses: Collection[str]) -> dict[str, list[str]]:
    """By sink. Where the traces name no harness, it is the one that the engine plugs into."""
    if harnesses:
        named = (each for each in _UNPROFILED if each in harnesses)
        return {_sink_name(each, "config"): list(globs_of(_UNPROFILED[each])) for each in named}
    # Either kind of slash can stand between folders.
    files = profile("opencode").files.configuration
    names = (file.removeprefix("~").strip("/").replace("/", "?") for file in files)
    return {"agent_config": list(dict.fromkeys(f"*{name}*" for name in names))}
