"""The options that commands share, and the workspace that they describe together."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from threatmodel.cli.output import say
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
Candidates = Annotated[
    list[Path] | None,
    Option(
        "--candidate",
        metavar="FILE",
        help="A change to try. Several are applied in order.",
        rich_help_panel=_RULES,
    ),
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
Brief = Annotated[bool, Option("--brief", help="Print only the answer and the worst of it.")]
Force = Annotated[bool, Option("--force", help="Replace the output file if it exists.")]
TracePaths = Annotated[
    list[str] | None,
    Argument(
        metavar="TRACE",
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


@dataclass(frozen=True)
class Rules:
    """The rules in force for a command: a workspace or its stand-ins, then what changes it."""

    folder: WorkspaceDir = None
    policies: Policies = None
    taint_sources: TaintSources = None
    candidates: Candidates = None
    replaces: Replaces = None
    add: Add = False
    mode: Mode = None

    def open(self, *, lenient: bool = False) -> "Workspace":
        """With `lenient`, a --policy from which no rule is read gives a warning, not an error."""
        from threatmodel.workspace.candidates import read_candidates, together

        if (self.replaces or self.add) and not self.candidates:
            raise InputError(
                "--replaces and --add say how to apply a --candidate, and none is given."
            )
        workspace = self._unchanged(lenient)
        changes = read_candidates(self.candidates or (), self.replaces, self.add)
        for change in together(changes, standalone=workspace.root is None):
            workspace = workspace.with_candidate(change)
        return workspace.with_mode(self.mode) if self.mode else workspace

    def _unchanged(self, lenient: bool) -> "Workspace":
        from threatmodel.workspace.folder import is_workspace
        from threatmodel.workspace.load import load_workspace, standalone

        if self.policies or self.taint_sources:
            if self.folder:
                raise InputError(
                    "--policy and --taint-source stand in for a workspace, so they cannot go with "
                    "-w. To try a change on a workspace, use --candidate."
                )
            return standalone(self.policies or [], self.taint_sources or None, lenient=lenient)
        if self.folder or is_workspace(Path()):
            return load_workspace(self.folder or Path())
        _warn_of_unused_workspace()
        return standalone()


@dataclass(frozen=True)
class Calls:
    """The named traces, or else the workspace's own, under the inventory's agent names."""

    traces: TracePaths = None
    agent: Agent = None
    since: Since = None
    until: Until = None

    def open(self, workspace: "Workspace") -> "Traces":
        from threatmodel.api.workspace import own_traces
        from threatmodel.replays.selection import select
        from threatmodel.traces.read import read_traces

        found = read_traces(*self.traces) if self.traces else own_traces(workspace)
        return select(found, workspace, self.agent, self.since, self.until)

    def open_if_any(self, workspace: "Workspace") -> "Traces | None":
        return self.open(workspace) if self.traces or workspace.has_traces else None


def _warn_of_unused_workspace() -> None:
    """Whoever stands in or below what looks like a workspace expects its rules to be used."""
    from threatmodel.workspace.folder import is_workspace, near_misses

    similar = near_misses(Path(), "organization.yaml") if os.access(".", os.R_OK) else []
    if similar:
        say(f"warning: {similar[0]} is not read. A workspace's file is named 'organization.yaml'.")
    elif above := next(filter(is_workspace, Path.cwd().parents), None):
        say(f"warning: The workspace in {above} is not used here. Name it with -w.")
    elif Path("departments").is_dir():
        say(
            "warning: departments/ is not read, since there is no organization.yaml here. "
            "'threatmodel init . --empty' makes this folder a workspace."
        )
