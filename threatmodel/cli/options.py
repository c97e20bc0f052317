"""The options that commands share, and the workspace that they describe together."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import threatmodel as tm
from threatmodel.cli.output import say
from threatmodel.core.errors import InputError
from threatmodel.core.terms import Mode as ModeName
from threatmodel.traces.readers import start_readers

if TYPE_CHECKING:
    from threatmodel.replays.overview.result import Traces

_rules = partial(Option, rich_help_panel="Which rules")
_calls = partial(Option, rich_help_panel="Which calls")


def output(help_text: str, metavar: str = "FILE") -> Any:
    return Option("--output", "-o", metavar=metavar, help=help_text)


WorkspaceDir = Annotated[
    Path | None,
    Option("--workspace", "-w", metavar="DIR", help="The workspace. Default: the current folder."),
]
Policies = Annotated[
    list[Path] | None,
    _rules(
        "--policy",
        metavar="FILE",
        help="Rules to use in place of a workspace: the engine's, or a settings.json, "
        "opencode.json or .rules file. Repeatable. A label states its layer or trust, as in "
        "user:FILE or untrusted:FILE.",
    ),
]
Language = Annotated[
    Literal["engine", "claude-code", "opencode", "codex"] | None,
    _rules(
        "--language",
        metavar="NAME",
        help="engine, claude-code, opencode or codex: for files whose content cannot tell.",
    ),
]
PermissionMode = Annotated[
    str | None,
    _rules(
        "--permission-mode",
        metavar="MODE",
        help="Decide a harness's own rules in this mode, whichever was recorded.",
    ),
]
TaintSources = Annotated[
    list[str] | None,
    _rules(
        "--taint-source",
        metavar="TOOL",
        help="A tool that taints a session, in place of the engine's list. Repeatable.",
    ),
]
Candidates = Annotated[
    list[Path] | None,
    _rules("--candidate", metavar="FILE", help="A change to try. Several are applied in order."),
]
Replaces = Annotated[
    str | None,
    _rules(
        "--replaces",
        metavar="NAME",
        help="The workspace's policy that a candidate document replaces.",
    ),
]
Add = Annotated[
    bool,
    _rules("--add", help="Add a candidate document after the organization's policies."),
]
Mode = Annotated[
    ModeName | None,
    _rules("--mode", help="Put the engine in this mode, in every scope.", case_sensitive=False),
]
Format = Annotated[
    Literal["text", "json"], Option("--format", help="How to print it.", case_sensitive=False)
]
FindingsFormat = Annotated[
    Literal["text", "json", "sarif", "markdown"],
    Option("--format", help="How to print it. The exit code is the same.", case_sensitive=False),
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
    _calls(
        "--agent",
        metavar="NAME",
        help="Keep this agent's calls. Calls that name no agent are taken for its own.",
    ),
]
Since = Annotated[
    str | None,
    _calls(
        "--since",
        metavar="TIME",
        help="Count calls from this day or time on (UTC unless stated). Earlier ones still taint.",
    ),
]
Until = Annotated[
    str | None,
    _calls(
        "--until", metavar="TIME", help="Count calls up to this time, or to the end of this day."
    ),
]


@dataclass(frozen=True)
class Rules:
    """The rules in force for a command: a workspace or loose policies, then any changes."""

    folder: WorkspaceDir = None
    policies: Policies = None
    taint_sources: TaintSources = None
    candidates: Candidates = None
    replaces: Replaces = None
    add: Add = False
    mode: Mode = None
    permission_mode: PermissionMode = None
    language: Language = None

    def open(self, *, lenient: bool = False) -> "tm.Workspace":
        """With `lenient`, a --policy from which no rule is read gives a warning, not an error."""
        from threatmodel.api import read_candidates

        if (self.replaces or self.add) and not self.candidates:
            raise InputError(
                "--replaces and --add say how to apply a --candidate, and none is given."
            )
        workspace = self._unchanged(lenient).with_candidates(
            read_candidates(self.candidates or (), self.replaces, self.add, self.language)
        )
        if self.permission_mode:
            workspace = workspace.with_permission_mode(self.permission_mode)
        return workspace.with_mode(self.mode) if self.mode else workspace

    def _unchanged(self, lenient: bool) -> "tm.Workspace":
        from threatmodel.api import is_workspace

        if self.policies or self.taint_sources:
            if self.folder:
                raise InputError(
                    "--policy and --taint-source stand in for a workspace, so they cannot go with "
                    "-w. To try a change on a workspace, use --candidate."
                )
            marks = self.taint_sources or None
            return tm.from_policies(
                *self.policies or (), taint_sources=marks, language=self.language, lenient=lenient
            )
        if self.folder or is_workspace(Path()):
            return tm.load(self.folder or Path())
        _warn_of_unused_workspace()
        return tm.from_policies()


@dataclass(frozen=True)
class Inventory:
    """For a command that reads the inventory and decides no call: a workspace and candidates."""

    folder: WorkspaceDir = None
    candidates: Candidates = None
    replaces: Replaces = None
    add: Add = False

    def open(self) -> "tm.Workspace":
        return Rules(**vars(self)).open()


@dataclass(frozen=True)
class Calls:
    """The named traces, or else the workspace's own, under the inventory's agent names."""

    traces: TracePaths = None
    agent: Agent = None
    since: Since = None
    until: Until = None

    def __post_init__(self) -> None:
        start_readers(self.traces or ["traces"])

    @property
    def selection(self) -> dict[str, Any]:
        return {"agent": self.agent, "since": self.since, "until": self.until}

    def open(self, workspace: "tm.Workspace") -> "Traces":
        return workspace.traces(self.traces, **self.selection)

    def open_if_any(self, workspace: "tm.Workspace") -> "Traces | None":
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
