"""The options that commands share, and the workspace that they describe together."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from threatmodel.core.errors import InputError
from threatmodel.core.terms import Mode as ModeName

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces
    from threatmodel.workspace.model import Workspace

_RULES = "Which rules"
_CALLS = "Which calls"

WorkspaceDir = Annotated[
    Path | None,
    Option("--workspace", "-w", metavar="DIR", help="The workspace. Default: the current folder."),
]
Policies = Annotated[
    list[Path] | None,
    Option(
        "--policy",
        metavar="FILE",
        help="A policy to use in place of a workspace. Repeatable.",
        rich_help_panel=_RULES,
    ),
]
TaintSources = Annotated[
    list[str] | None,
    Option(
        "--taint-source",
        metavar="TOOL",
        help="A tool that taints a session, in place of the engine's list. Repeatable.",
        rich_help_panel=_RULES,
    ),
]
Candidate = Annotated[
    Path | None,
    Option("--candidate", metavar="FILE", help="A change to try.", rich_help_panel=_RULES),
]
Replaces = Annotated[
    str | None,
    Option(
        "--replaces",
        metavar="NAME",
        help="The workspace's policy that a candidate document replaces.",
        rich_help_panel=_RULES,
    ),
]
Add = Annotated[
    bool,
    Option(
        "--add",
        help="Add a candidate document after the organization's policies.",
        rich_help_panel=_RULES,
    ),
]
Mode = Annotated[
    ModeName | None,
    Option(
        "--mode", help="Put every scope in this mode.", case_sensitive=False, rich_help_panel=_RULES
    ),
]
Format = Annotated[
    Literal["text", "json"], Option("--format", help="How to print it.", case_sensitive=False)
]
Force = Annotated[bool, Option("--force", help="Replace the output file if it exists.")]
TracePaths = Annotated[
    list[str] | None,
    Argument(
        metavar="[TRACE]...",
        help="Trace files or folders. Default: the workspace's traces/ folder.",
        show_default=False,
    ),
]
Agent = Annotated[
    str | None,
    Option(
        "--agent",
        metavar="NAME",
        help="Keep this agent's calls. Calls that name no agent are taken for its own.",
        rich_help_panel=_CALLS,
    ),
]
Since = Annotated[
    str | None,
    Option(
        "--since",
        metavar="TIME",
        help="Count calls from this day or time on (UTC unless stated). Earlier ones still taint.",
        rich_help_panel=_CALLS,
    ),
]
Until = Annotated[
    str | None,
    Option(
        "--until",
        metavar="TIME",
        help="Count calls up to this time, or to the end of this day.",
        rich_help_panel=_CALLS,
    ),
]


def open_workspace(
    folder: Path | None,
    policies: list[Path] | None = None,
    taint_sources: list[str] | None = None,
    candidate: Path | None = None,
    replaces: str | None = None,
    add: bool = False,
    mode: ModeName | None = None,
) -> "Workspace":
    """The rules in force for a command: a workspace or its stand-ins, then what changes it."""
    from threatmodel.workspace.candidates import read_candidate
    from threatmodel.workspace.folder import is_workspace
    from threatmodel.workspace.load import load_workspace, standalone

    if folder and (policies or taint_sources):
        raise InputError(
            "--policy and --taint-source stand in for a workspace, so they cannot go with -w. "
            "To try a change on a workspace, use --candidate."
        )
    if (replaces or add) and not candidate:
        raise InputError("--replaces and --add say how to apply a --candidate, and none is given.")
    if folder or (not policies and not taint_sources and is_workspace(Path())):
        workspace = load_workspace(folder or Path())
    else:
        workspace = standalone(policies or [], taint_sources or None)
    if candidate:
        workspace = workspace.with_candidate(read_candidate(candidate, replaces=replaces, add=add))
    return workspace.with_mode(mode) if mode else workspace


def open_traces(
    sources: list[str] | None,
    workspace: "Workspace",
    agent: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> "Traces":
    """The named traces, or else the workspace's own, under the inventory's agent names."""
    from threatmodel.api.workspace import own_traces
    from threatmodel.replay.selection import select
    from threatmodel.traces.read import read_traces

    found = read_traces(*sources) if sources else own_traces(workspace)
    return select(found, workspace, agent, since, until)
