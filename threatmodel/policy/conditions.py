"""The single tests that rules are made of. Equal tests compare equal, so answers can be shared."""

from dataclasses import dataclass

from threatmodel.policy.globs import Globs


@dataclass(frozen=True)
class ToolFits:
    globs: Globs


@dataclass(frozen=True)
class ProvenanceIs:
    value: str


@dataclass(frozen=True)
class OriginIs:
    value: str


@dataclass(frozen=True)
class ArgumentFits:
    """Some argument whose name fits the glob `key` has a value whose `str()` fits."""

    key: str
    globs: Globs


@dataclass(frozen=True)
class HasCommand:
    """The call has a `command` argument that is not null."""


@dataclass(frozen=True)
class CommandUnparseable:
    """The call has a command, and the engine cannot parse it."""


@dataclass(frozen=True)
class AnyProgram:
    globs: Globs


@dataclass(frozen=True)
class PipesInto:
    """Some pipeline has a program that fits after its first listed stage."""

    globs: Globs


@dataclass(frozen=True)
class ProgramFits:
    """Some one simple command has a program that fits, and the arguments asked for."""

    program: Globs
    all_of: Globs = ()
    any_of: Globs = ()
    """Empty means no condition."""

    @property
    def needs(self) -> tuple[Globs, ...]:
        """Lists of globs. Each list must be matched by some argument of the command."""
        return (*((glob,) for glob in self.all_of), *([self.any_of] if self.any_of else []))


ParseCondition = AnyProgram | PipesInto | ProgramFits
ArgumentCondition = ArgumentFits | HasCommand | CommandUnparseable | ParseCondition
Condition = ToolFits | ProvenanceIs | OriginIs | ArgumentCondition


@dataclass(frozen=True)
class Fault:
    """An error for the calls that get this far in a rule: all, or those that meet `when`."""

    reason: str
    when: Condition | None = None


UNPARSEABLE = Fault("the command cannot be parsed", CommandUnparseable())

RulePart = Condition | Fault
