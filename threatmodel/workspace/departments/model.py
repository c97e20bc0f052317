"""The resolved inventory: every reference checked and qualified, every entry with its place.

Sources, sinks and tools are keyed by qualified name (`finance.order_notes`), agents by their own.
A question that nobody answered already holds its worse answer here, and is named in `unanswered`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

from threatmodel.core.errors import Location
from threatmodel.core.terms import HarmKind, Origin, Severity, Tier

Writer = Literal["stranger", "partner", "employee", "system"]
DestinationKind = Literal["email", "url", "name"]
Route = Literal["file", "apply_patch", "shell", "web", "mcp"]
"""The ways in which a harness acts. A control may see some and miss others."""

ROUTES: tuple[Route, ...] = get_args(Route)

_ROUTE_OF: dict[str, Route] = {
    **dict.fromkeys(("read", "glob", "grep", "write", "edit"), "file"),
    **dict.fromkeys(("patch", "apply_patch"), "apply_patch"),
    **dict.fromkeys(("webfetch", "fetch", "websearch"), "web"),
}

SHELL_STANDS_IN_FOR = tuple(_ROUTE_OF)
"""The tools whose work any shell can do, whether or not its agent lists them."""

SUB_AGENT_TOOL = "task"
"""The rules' name for the tool with which a harness starts a sub-agent in a clean session."""


def usual_route(tool: str, shell: bool) -> Route:
    """The route of a tool that does not state one."""
    return "shell" if shell else _ROUTE_OF.get(tool.lower(), "mcp")


@dataclass(frozen=True, slots=True, kw_only=True)
class Owned:
    """Something that belongs to a department."""

    name: str
    """Qualified: `finance.order_notes`."""
    department: str
    location: Location
    description: str = ""
    unanswered: tuple[str, ...] = ()
    """The keys that nobody answered."""
    guess: bool = False
    """Whether it was drafted by a program and nobody has confirmed it."""

    @property
    def short_name(self) -> str:
        """The name inside its department."""
        return self.name[len(self.department) + 1 :]


@dataclass(frozen=True, slots=True, kw_only=True)
class Source(Owned):
    """Text that agents read."""

    written_by: Writer
    sensitive: bool = False

    @property
    def outside(self) -> bool:
        """Whether someone outside the organization writes it, so that paths start here."""
        return self.written_by in ("stranger", "partner")


@dataclass(frozen=True, slots=True, kw_only=True)
class Sink(Owned):
    """Something that agents can change."""

    outcome: str
    severity: Severity
    tier: Tier
    approver: str | None = None
    sends_out: bool = False
    harness_config: bool = False
    credentials: bool = False
    permissions: bool = False
    harm: HarmKind | None = None
    feeds_sources: tuple[str, ...] = ()
    feeds_sinks: tuple[str, ...] = ()
    awaits: tuple[str, ...] = ()
    """What it feeds in departments that have not been added yet."""


@dataclass(frozen=True, slots=True)
class Destination:
    """The arguments that say where a call's effect goes."""

    arguments: tuple[str, ...]
    kind: DestinationKind


@dataclass(frozen=True, slots=True)
class Write:
    """One sink that a tool writes, and which of its calls are harmful."""

    sink: str
    when: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """(argument, globs) pairs, all of which a harmful call meets, as in a rule's `args`."""
    destination: Destination | None = None
    commands: tuple[str, ...] = ()
    """Of a shell: the commands and deeds that write it. Empty if any command may."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool(Owned):
    """A tool, as one department uses it."""

    reads: tuple[str, ...] = ()
    read_by: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Of a shell: those of its sources that name the commands and deeds which read them."""
    writes: tuple[Write, ...] = ()
    delegates_to: tuple[str, ...] = ()
    shell: bool = False
    """True for `bash` too."""
    route: Route = "mcp"
    input_schema: Mapping[str, Any] | None = field(default=None, hash=False)
    unbound: bool = False
    """True for a stand-in: no real tool has this name, so no rule can be said to guard it."""
    group: str | None = None
    """The entry that stands for it and for others."""
    seen_as: str | None = None
    """The name that rules see, if it is not the one written. `abilities.as_seen` sets it."""

    @property
    def engine_name(self) -> str:
        """The name that rules see."""
        return self.seen_as or self.short_name


@dataclass(frozen=True, slots=True)
class TraceNames:
    """What traces call an agent, besides its name."""

    agents: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    services: tuple[str, ...] = ()
    harnesses: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Agent:
    """An agent, and what reaches it or leaves it without a tool call."""

    name: str
    department: str
    location: Location
    description: str = ""
    tools: tuple[str, ...] = ()
    prompt_reads: tuple[str, ...] = ()
    answer_reaches: tuple[str, ...] = ()
    origin: Origin = "workstation"
    attended: bool = True
    runtime: str | None = None
    in_traces: TraceNames = TraceNames()
    guess: bool = False
    unbound: bool = False
    """True for the stand-in of a department that names no agent."""
    unanswered: tuple[str, ...] = ()
    assumed: tuple[str, ...] = ()
    """The keys that were not stated and hold their default. Results name them as assumptions."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Department:
    """A department's place in the organization."""

    name: str
    location: Location
    parent: str | None = None
    owner: str | None = None
    description: str = ""
    unbound: bool = False
    """Whether stand-ins take the place of some of its tools or agents."""


@dataclass(frozen=True, eq=False)
class Inventory:
    """What the whole organization has, by department name and then in the order written."""

    departments: Mapping[str, Department] = field(default_factory=dict)
    sources: Mapping[str, Source] = field(default_factory=dict)
    sinks: Mapping[str, Sink] = field(default_factory=dict)
    tools: Mapping[str, Tool] = field(default_factory=dict)
    agents: Mapping[str, Agent] = field(default_factory=dict)

    @cached_property
    def callable_by(self) -> dict[Agent, tuple[Tool, ...]]:
        """What `abilities.callable_tools` has worked out so far."""
        return {}

    @cached_property
    def abilities_of(self) -> dict[Agent, tuple[Any, ...]]:
        """What `abilities.abilities` has worked out so far."""
        return {}

    def lineage(self, department: str) -> tuple[str, ...]:
        """A department's ancestors from the top down, and then itself."""
        names = [department]
        while parent := self.departments[names[-1]].parent:
            names.append(parent)
        return tuple(reversed(names))

    def tools_of(self, agent: Agent) -> tuple[Tool, ...]:
        """The tools that an agent lists."""
        return tuple(self.tools[name] for name in agent.tools)
