"""The keys of the workspace's files, as they are written. None is a key that is not answered."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, InstanceOf

from threatmodel.core.terms import Effect, Mode, Origin, Severity, Tier
from threatmodel.inventory.model import DestinationKind, Writer
from threatmodel.inventory.values import (
    Answer,
    Entry,
    Flag,
    Globs,
    Names,
    SomeNames,
    StatedNames,
    Text,
    WrittenRules,
    as_list,
    one_of,
    or_empty,
)

_Value = TypeVar("_Value")
ByName = Annotated[dict[str, _Value], BeforeValidator(or_empty)]


class ScopeKeys(Entry):
    """What the organization, a department and an agent can each set."""

    mode: Annotated[Mode | None, one_of(Mode)] = None
    """The engine's mode. The nearest scope decides."""
    default_effect: Annotated[Effect | None, one_of(Effect)] = None
    """The effect when no rule matches. The nearest scope decides."""
    taint_sources: StatedNames = None
    """The tools that make a session untrusted. The nearest list replaces all wider ones."""
    policies: Names = ()
    """Files in policies/, in order."""
    rules: InstanceOf[WrittenRules] | None = None
    """Rules written in place. They come after this scope's policies."""


class Source(Entry):
    """Text that agents read."""

    description: Text = None
    written_by: Annotated[Writer | None, one_of(Writer, may_be_unanswered=True)] = None
    """The least trusted person who can put text there. Unanswered counts as stranger."""
    sensitive: Answer = False
    """Whether it would do harm if it left the organization."""


class Sink(Entry):
    """Something that agents can change."""

    description: Text = None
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
    feeds: Names = ()
    """Sources that others read, or further sinks that follow with no agent between."""


class Destination(Entry):
    """The arguments that say where a call's effect goes."""

    argument: SomeNames
    kind: Annotated[DestinationKind, one_of(DestinationKind)]


class Write(Entry):
    """A sink that a tool writes. Any call is harmful unless the other keys narrow that."""

    sink: str
    when: ByName[Globs] = Field(default_factory=dict)
    """Globs that the arguments of a harmful call fit."""
    destination: Destination | None = None

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {"sink": value.strip()} if isinstance(value, str) else value


class Tool(Entry):
    """A tool, under the name that rules and traces use."""

    description: Text = None
    reads: Names = ()
    """The sources whose text it returns."""
    writes: Annotated[tuple[Write, ...], BeforeValidator(as_list)] = ()
    """The sinks that it changes."""
    delegates_to: Names = ()
    """The agents that it hands work to."""
    shell: Flag = False
    """Whether it runs commands. A tool named bash always does."""


class Agent(ScopeKeys):
    """An agent, under the name that traces use."""

    description: Text = None
    tools: Names = ()
    prompt_reads: Names = ()
    """Sources that arrive with no tool call, so that they can never be marked."""
    answer_reaches: Names = ()
    """Sinks that need no tool: a rendered image, a person who acts."""
    origin: Annotated[Origin | None, one_of(Origin)] = None
    """Where it runs: workstation unless stated. A backend agent is never marked."""


class Department(ScopeKeys):
    """A file in departments/."""

    department: Text = None
    """Its name. The file's name if absent."""
    description: Text = None
    parent: Text = None
    """The department whose rules and settings it inherits."""
    sources: ByName[Source] = Field(default_factory=dict)
    sinks: ByName[Sink] = Field(default_factory=dict)
    tools: ByName[Tool] = Field(default_factory=dict)
    agents: ByName[Agent] = Field(default_factory=dict)


class Organization(ScopeKeys):
    """organization.yaml."""

    version: Annotated[Literal["1"], BeforeValidator(str)] = "1"
    organization: Text = None
    """Its name. The folder's name if absent."""


class ScopeChange(ScopeKeys):
    """What a candidate changes in one scope. Its rules are added, and other keys replace."""

    policies: StatedNames = None  # type: ignore[assignment]
    remove_rules: Names = ()
    """The ids of rules to take out of this scope and those within it."""


class AgentChange(ScopeChange):
    """What a candidate changes in one agent."""

    tools: StatedNames = None
    prompt_reads: StatedNames = None
    answer_reaches: StatedNames = None
    origin: Annotated[Origin | None, one_of(Origin)] = None


class Changes(ScopeChange):
    """A candidate file. Its own keys change the organization's scope."""

    description: Text = None
    departments: ByName[ScopeChange] = Field(default_factory=dict)
    agents: ByName[AgentChange] = Field(default_factory=dict)
