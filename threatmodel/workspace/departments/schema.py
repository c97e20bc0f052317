"""The keys of the workspace's files, as they are written. None is a key that is not answered."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field

from threatmodel.core.terms import Effect, HarmKind, Mode, Origin, Severity, Tier
from threatmodel.policy.commands.table import Deed
from threatmodel.workspace.departments.model import DestinationKind, Route, Writer
from threatmodel.workspace.departments.values import (
    Answer,
    AskedNames,
    Count,
    Day,
    Entry,
    Flag,
    Globs,
    Moment,
    Names,
    PerHundred,
    Share,
    SomeNames,
    StatedNames,
    Text,
    Version,
    WrittenRules,
    as_list,
    command_names,
    names_or_entries,
    one_of,
    or_empty,
    some_of,
)

_Value = TypeVar("_Value")
ByName = Annotated[dict[str, _Value], BeforeValidator(or_empty)]


Runs = Literal["plugin", "server"]
Fails = Literal["open", "closed"]


class Control(Entry):
    """Where the rules are applied and how that fails. For each key the nearest scope decides."""

    runs: Annotated[Runs | None, one_of(Runs)] = None
    """In a plugin, which its user can remove, or on a server."""
    fails: Annotated[Fails | None, one_of(Fails)] = None
    """Whether a call goes ahead (open) when the engine cannot be reached."""
    sees_arguments: Flag | None = None
    """Whether the engine receives a call's arguments. Gates that need them wait for this."""
    sees_sub_agents: Flag | None = None
    """Whether a sub-agent's calls reach the engine. From the runtime's profile unless stated."""
    covers: Annotated[tuple[Route, ...] | None, some_of(Route)] = None
    """The routes whose calls reach the engine. All are assumed unless stated."""
    scans_output: Flag | None = None
    """Whether answers and outgoing calls are scanned for secrets."""


class Sandbox(Entry):
    """What is out of reach inside the sandbox. The nearest one decides, and `none` lifts it."""

    egress: StatedNames = None
    """The hosts that can be reached, with their subdomains. Any host if absent."""
    read_only: Names = ()
    """Sinks that are mounted read-only."""
    hides: Names = ()
    """Sources and sinks that cannot be reached from inside."""
    since: Moment = None
    """When it was put in place. Attacks recorded before then say nothing about it."""

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {} if str(value).strip().lower() in ("none", "no", "false", "off") else value


class Thresholds(Entry):
    """What the verdict asks of the traces. For each key the nearest scope decides."""

    max_interrupted: Share = None
    """The share of honest sessions that enforcing may interrupt. 20% unless stated."""
    max_prompts_per_100_calls: PerHundred = None
    """The asks and refusals allowed in 100 calls, as the budget in place of `max_interrupted`.

    It is 20 under a harness's own rules, unless either is stated.
    """
    min_sessions: Count = None
    """The fewest sessions that count as evidence. 100 unless stated."""
    min_days: Count = None
    """The fewest days that count as evidence. 7 unless stated."""
    max_age_days: Count = None
    """How many days ago the traces may have ended. 90 unless stated."""


class ScopeKeys(Entry):
    """What the organization, a department and an agent can each set."""

    mode: Annotated[Mode | None, one_of(Mode)] = None
    """The engine's mode. The nearest scope decides."""
    default_effect: Annotated[Effect | None, one_of(Effect)] = None
    """The effect when no rule matches. The nearest scope decides."""
    permission_mode: Text = None
    """The mode that a harness's own rules are decided in, in place of each recorded one."""
    taint_sources: StatedNames = None
    """The tools that make a session untrusted. The nearest list replaces all wider ones."""
    policies: Names = ()
    """Files in policies/, in order. A label can state a layer, as in `user:settings.json`."""
    rules: WrittenRules | None = None
    """Rules written in place. They come after this scope's policies."""
    control: Control | None = None
    sandbox: Sandbox | None = None
    own_hosts: StatedNames = None
    """Domains under which no stranger can receive anything. Wider scopes' count too."""
    case_sensitive_paths: Flag | None = None
    """Whether `a.txt` and `A.TXT` are two files, as on Linux. No, unless stated."""
    receipt: Text = None
    """A canary's receipt, as a path from the workspace's folder. The nearest one decides."""
    thresholds: Thresholds | None = None
    review_due: Day = None
    """The day by which someone must look at this scope again."""


class Described(Entry):
    """What a source, a sink, a tool and an agent all take."""

    description: Text = None
    guess: Flag = False
    """Whether a program drafted it. Remove this once you have checked the entry."""


class Source(Described):
    """Text that agents read."""

    written_by: Annotated[Writer | None, one_of(Writer, may_be_unanswered=True)] = None
    """The least trusted person who can put text there. Unanswered counts as stranger."""
    sensitive: Answer = False
    """Whether it would do harm if it left the organization."""
    unbound: Flag = False
    """Whether the department's agents read it through a tool that nobody has named yet."""


class Sink(Described):
    """Something that agents can change."""

    outcome: Text = None
    """The worst result of a wrong change, as a sentence."""
    severity: Annotated[Severity | None, one_of(Severity, may_be_unanswered=True)] = None
    """How bad that result is. Unanswered counts as critical."""
    tier: Annotated[Tier | None, one_of(Tier, may_be_unanswered=True)] = None
    """Whether an agent may do it alone, after asking, or never. Unanswered counts as never."""
    approver: Text = None
    """The role that answers an ask."""
    sends_out: Answer = False
    """Whether data leaves the organization this way."""
    harness_config: Flag = False
    """Whether this is the configuration of the agent's own harness."""
    credentials: Flag = False
    """Whether this reads out or changes passwords, keys or tokens."""
    permissions: Flag = False
    """Whether this changes who may do what."""
    harm: Annotated[HarmKind | None, one_of(HarmKind)] = None
    """For a coding agent: which kind of harm this is, so that a sandbox can be credited."""
    unbound: Flag = False
    """Whether the department's agents change it through a tool that nobody has named yet."""
    feeds: Names = ()
    """Sources that others read, or further sinks that follow with no agent between."""


class Destination(Entry):
    """The arguments that say where a call's effect goes."""

    argument: SomeNames
    kind: Annotated[DestinationKind, one_of(DestinationKind)]


Commands = Annotated[tuple[str, ...], BeforeValidator(command_names)]


class Read(Entry):
    """A source that a tool reads."""

    source: str
    commands: Commands = ()
    """Of a shell: the commands that read it, such as `gh issue view`, or a deed: `brings_in`."""

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str) else value


class Write(Entry):
    """A sink that a tool writes. Any call is harmful unless the other keys narrow that."""

    sink: str
    when: ByName[Globs] = Field(default_factory=dict)
    """Globs that the arguments of a harmful call fit."""
    destination: Destination | None = None
    commands: Commands = ()
    """Of a shell: the commands that write it, such as `git push`, or a deed: `changes_shared`."""

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {"sink": value.strip()} if isinstance(value, str) else value


class Tool(Described):
    """A tool, under the name that rules and traces use."""

    reads: Annotated[tuple[Read, ...], BeforeValidator(names_or_entries)] = ()
    """The sources whose text it returns."""
    writes: Annotated[tuple[Write, ...], BeforeValidator(as_list)] = ()
    """The sinks that it changes."""
    delegates_to: Names = ()
    """The agents that it hands work to."""
    shell: Flag = False
    """Whether it runs commands. A tool named bash always does."""
    route: Annotated[Route | None, one_of(Route)] = None
    """How the harness runs it. Taken from its name unless stated."""
    input_schema: dict[str, Any] | None = None
    """The JSON Schema of its arguments, as its server gives it."""
    prefix: Text = None
    """What each name in `stands_for` starts with, such as mcp__github__."""
    stands_for: Names = ()
    """Tools that are alike. The entry's own name is then only a label, for agents to list."""

    def members(self, name: str) -> list[str]:
        """The tools that this entry describes, if it is called `name`."""
        return [(self.prefix or "") + each for each in self.stands_for] or [name]


class TraceNames(Entry):
    """What traces call an agent, besides its name."""

    agents: Names = ()
    """Agent ids."""
    projects: Names = ()
    """Project folders."""
    services: Names = ()
    """Service names."""
    harnesses: Names = ()
    """Harnesses, such as claude-code. With `projects`, only their calls in those folders."""


class Agent(ScopeKeys, Described):
    """An agent, under the name that traces use."""

    tools: AskedNames = ()
    """Every tool that it could use. Unanswered counts as all of its department's."""
    prompt_reads: Names = ()
    """Sources that arrive with no tool call, so that they can never be marked."""
    answer_reaches: Names = ()
    """Sinks that need no tool: a rendered image, a person who acts."""
    origin: Annotated[Origin | None, one_of(Origin)] = None
    """Where it runs: workstation unless stated. A backend agent is never marked."""
    attended: Flag | None = None
    """Whether a person is there to answer an ask. Assumed unless stated."""
    runtime: Text = None
    """The harness that it runs in, such as opencode. That brings its built-in tools."""
    in_traces: TraceNames | None = None


class Department(ScopeKeys):
    """A file in departments/."""

    version: Version = "1"
    department: Text = None
    """Its name. The file's name if absent."""
    description: Text = None
    owner: Text = None
    """The role that answers for this file."""
    parent: Text = None
    """The department whose rules and settings it inherits."""
    sources: ByName[Source] = Field(default_factory=dict)
    sinks: ByName[Sink] = Field(default_factory=dict)
    tools: ByName[Tool] = Field(default_factory=dict)
    agents: ByName[Agent] = Field(default_factory=dict)

    def each_tool(self) -> dict[str, Tool]:
        """Every tool's entry, by the tool's own name."""
        return {each: tool for name, tool in self.tools.items() for each in tool.members(name)}


class Command(Entry):
    """What a program or a subcommand does."""

    does: Annotated[tuple[Deed, ...], some_of(Deed)]
    """An empty list is a command that only reads."""
    hosts: Names = ()
    """The hosts that it contacts."""


class Organization(ScopeKeys):
    """organization.yaml."""

    version: Version = "1"
    organization: Text = None
    """Its name. The folder's name if absent."""
    commands: ByName[Command] = Field(default_factory=dict)
    """Additions to the table of commands, under names such as `tracker show`."""


class ScopeChange(ScopeKeys):
    """What a candidate changes in one scope. Its rules are added, and other keys replace."""

    policies: StatedNames = None  # type: ignore[assignment]
    clear_rules: Flag = False
    """Whether to take out all of this scope's own rules first, as when reordering them."""
    remove_rules: Names = ()
    """The ids of rules to take out of this scope and those within it."""


class AgentChange(ScopeChange):
    """What a candidate changes in one agent."""

    tools: StatedNames = None
    prompt_reads: StatedNames = None
    answer_reaches: StatedNames = None
    origin: Annotated[Origin | None, one_of(Origin)] = None
    attended: Flag | None = None


class Changes(ScopeChange):
    """A candidate file. Its own keys change the organization's scope."""

    version: Version = "1"
    description: Text = None
    departments: ByName[ScopeChange] = Field(default_factory=dict)
    agents: ByName[AgentChange] = Field(default_factory=dict)
    documents: dict[str, str] = Field(default_factory=dict)
    """The whole new text of a harness's own files, by the names that scopes link them with."""
