"""What a harness's own rule language can do, beyond what every language can.

These rules are in force today: they have no dry_run and no taint. `combine` gives the rule set a
copy of the language that holds whatever the files say besides rules, such as the default mode.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from threatmodel.core.files import as_if_saved
from threatmodel.core.findings import Finding
from threatmodel.policy.call import Call, Context
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.languages.hook_lines import Started
from threatmodel.policy.languages.interface import Language
from threatmodel.policy.languages.measures import Measure, Setting
from threatmodel.policy.proofs.gates import Weakest
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.rules import Rule
from threatmodel.policy.wishes import Wish


@dataclass(frozen=True)
class Confinement:
    """A harness's sandbox around the commands that it runs.

    A path is absolute, starts with `~/`, or is in the project.
    """

    hosts: tuple[str, ...] | None
    """The hosts that a command can reach unasked. None is any host."""
    writable: tuple[str, ...]
    """The folders that it can write. `.` is the project."""
    read_only: tuple[str, ...] = ()
    """Globs for the files in those folders that it cannot write."""
    hidden: tuple[str, ...] = ()
    """Globs for the files that it cannot read."""
    ways_out: tuple[str, ...] = ()
    """How a program in it can get out by itself, each as a clause.

    The commands that the harness lets out are not among them: `gate` proves those.
    """
    asks_to_leave: bool = True
    """Whether a person's yes can let a program in it reach another host."""
    shown: tuple[str, ...] = ()
    """Files and folders that it can read after all, unless something within them is hidden."""
    hidden_variables: tuple[str, ...] = ()
    """Globs for the environment variables that it does not get."""
    started: tuple[Started, ...] = ()
    """What the harness itself runs outside it, with nobody asked."""


@dataclass(frozen=True)
class Written:
    text: str
    unsaid: tuple[tuple[Wish, str], ...] = ()
    """Each wish that the file does not grant exactly, with what was written in its place."""


class NativeLanguage(Language):
    """Its `name` is also that of its harness."""

    title: ClassVar[str]
    file_name: ClassVar[str]
    """What an export calls its file."""
    settings_name: ClassVar[str | None] = None
    """The file of its other settings, if those are kept apart from its rules."""
    layers: ClassVar[tuple[str, ...]]
    """The places that a file can have, such as `user` and `project`."""
    file_readers: ClassVar[tuple[str, ...]] = ()
    """The tools, in the engine's names, that its rules can keep from reading a file."""
    mode_chooses_sandbox: ClassVar[bool] = False

    @abstractmethod
    def read_as(self, path: Path, layer: str | None, trusted: bool = True) -> Policy:
        """`read`, in a layer that is stated. With None, the file's place tells."""

    def place_in(self, folder: Path | None) -> str:
        """Where in this folder an export puts its file."""
        return self.file_name

    def read_text(self, text: str, layer: str) -> Policy:
        """A file of rules that is nowhere on disk."""
        path = Path(self.file_name)
        with as_if_saved({path: text.encode(errors="replace")}):
            return self.read_as(path, layer)

    @abstractmethod
    def own_call(self, call: Call) -> Call:
        """A call in the engine's names, or in another harness's, as this harness would make it."""

    @abstractmethod
    def whole_call(self, part: Call, context: Context) -> Call | None:
        """A call that splits into this part, to confirm a witness. None if there is none."""

    def splits_apart(self, other: object) -> Callable[[Call], bool] | None:
        """A quick test that holds of each call that the other may split differently.

        None if any call may be. A replay keeps the other's splits of the calls that fail it.
        """
        return None

    def for_proofs(self, ruleset: RuleSet, context: Context) -> RuleSet:
        """Rules with the same decisions, in which every part that a proof finds is a real one."""
        return ruleset

    @abstractmethod
    def gate(
        self, ruleset: RuleSet, tool: str, harm: Harm, context: Context
    ) -> tuple[Weakest, Call | None]:
        """The weakest decision on any harmful call, and the call that is its witness.

        `tool` and `harm` have the engine's names, and the witness has the harness's own.
        """

    def has_approvers(self) -> bool:
        """Whether a hook or a skill may approve a call that no rule asks about."""
        return False

    def asks_a_program(self) -> bool:
        """Whether a hook may answer an ask in place of the person."""
        return False

    def starting_mode(self) -> str | None:
        """The permission mode that a person's session starts in, if the harness has modes."""
        return None

    def unchosen_mode(self, context: Context) -> str | None:
        """A looser mode than that of the proofs, in which some people's sessions start unbidden."""
        return None

    def bypasses(self, context: Context) -> bool:
        """Whether the context's mode switches off the asks that the harness makes by itself."""
        return False

    @abstractmethod
    def confinement(self, context: Context) -> Confinement | None:
        """The sandbox that these settings put commands in, if any."""

    @abstractmethod
    def looser_settings(self, before: "NativeLanguage") -> Iterable[str]:
        """For diff: a sentence for each setting, other than a rule, that is looser than before."""

    @abstractmethod
    def check(self, policies: Sequence[Policy], ruleset: RuleSet) -> Iterable[Finding]:
        """For lint: all mistakes in one scope's files, each with a witness and a mended rule."""

    @abstractmethod
    def settings_for(self, measure: Measure, policies: Collection[Policy]) -> Sequence[Setting]:
        """For suggest: what says this in a scope with these files. Nothing, if nothing can."""

    @abstractmethod
    def with_settings(
        self, files: Mapping[Policy, str], settings: Sequence[Setting]
    ) -> dict[Policy, str]:
        """The texts of a scope's files, with each setting in the file where it belongs."""

    def allows(self, policy: Policy) -> list[Rule]:
        """A file's allow rules, and its other settings that let more through."""
        return [rule for rule in policy.rules if rule.effect == "allow"]

    @abstractmethod
    def without(self, text: str, allows: Collection[Rule]) -> str:
        """A file's text, less some of its `allows`."""

    def in_one_file(self, policies: Sequence[Policy], existing: str | None) -> str | None:
        """`existing` with all their rules. A project's file does not get one person's allows."""
        shared = [each for each in policies if each.layer == "project"]
        for policy in policies:
            if shared and policy.layer in ("user", "local") and not policy.name.endswith(".toml"):
                text = self.without(policy.text, self.allows(policy))
                policy = self.read_text(text, policy.layer)
            existing = self.carry(policy, existing)
        return existing

    @abstractmethod
    def grant(self, wishes: Sequence[Wish], existing: str | None) -> Written:
        """A file that is never looser than the wishes. It keeps all that `existing` has."""

    @abstractmethod
    def carry(self, policy: Policy, existing: str | None) -> str:
        """`existing`, with what a file of this language says about permissions added to it."""

    def carry_settings(self, policies: Sequence[Policy], existing: str | None) -> str | None:
        """The file `settings_name` with the sandbox that these state. None if they state none."""
        return None

    def keeping(self, existing: str, merged: str) -> str:
        """`merged`, with each value of `existing` back that it overrode without tightening it."""
        return merged

    @abstractmethod
    def wishes(self, ruleset: RuleSet) -> tuple[Sequence[Wish], Sequence[str]]:
        """These rules as wishes in the engine's names, and a sentence on each that has none."""
