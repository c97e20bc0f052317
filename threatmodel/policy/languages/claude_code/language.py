"""Claude Code's settings, behind the interface that every language has."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from threatmodel.core.files import read_text
from threatmodel.core.findings import Finding
from threatmodel.core.terms import Effect, Mode
from threatmodel.policy.call import Call, Context
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import Decision, Part, RuleSet, as_calls
from threatmodel.policy.languages.claude_code import (
    changes,
    checks,
    comparing,
    deciding,
    documents,
    measures,
    names,
)
from threatmodel.policy.languages.claude_code.built_in import BUILT_IN
from threatmodel.policy.languages.claude_code.compiling import (
    CONTACTS,
    LINE,
    READS,
    WRITES,
    entries_of,
    in_order,
)
from threatmodel.policy.languages.claude_code.confinement import confinement
from threatmodel.policy.languages.claude_code.documents import ClaudeCodePolicy
from threatmodel.policy.languages.claude_code.gates import Gates
from threatmodel.policy.languages.claude_code.sandbox import split_apart
from threatmodel.policy.languages.claude_code.settings import BYPASS, Settings, merged
from threatmodel.policy.languages.claude_code.wishes import (
    as_wishes,
    entries_for,
    with_entries,
    with_old_values,
    with_settings,
)
from threatmodel.policy.languages.doubted_gates import Gate, unless, with_started_files
from threatmodel.policy.languages.interface import Subject
from threatmodel.policy.languages.measures import Measure, Setting, shared_file
from threatmodel.policy.languages.native import Confinement, NativeLanguage, Written
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.rules import Rule
from threatmodel.policy.wishes import Restated, Wish

_PARTS = {LINE: "the whole line", READS: "reading", WRITES: "writing", CONTACTS: "contacting"}


@dataclass(frozen=True)
class ClaudeCodeLanguage(NativeLanguage):
    name = names.NAME
    title = "Claude Code"
    file_name = "settings.json"
    layers = documents.LAYERS
    file_readers = ("read", "grep")
    built_in = BUILT_IN

    settings: Settings = field(default_factory=Settings)

    def recognises(self, path: Path) -> bool:
        return documents.is_settings(path)

    def read(self, path: Path, lenient: bool) -> Policy:
        return self.read_as(path, None)

    def read_as(self, path: Path, layer: str | None, trusted: bool = True) -> Policy:
        text = read_text(path, documents.MAX_BYTES)
        read = documents.read_settings(text, str(path), layer or documents.layer_of(path), trusted)
        guessed = not layer and read.layer == "project" and path.absolute().parent.name != ".claude"
        if guessed and read.stated.permissions.default_mode == BYPASS:
            # Only a project's shared file cannot set this mode, and a guess must not hide it.
            read = documents.read_settings(text, str(path), "local", trusted)
        if all(entry.rules or entry.effect == "allow" for entry in read.entries):
            return read
        dropped = checks.dropped_guards(read, self.combine([read]), merged([read])[0])
        return replace(read, notes=tuple(dropped))

    def combine(
        self,
        policies: Iterable[Policy],
        mode: Mode | None = None,
        default_effect: Effect | None = None,
    ) -> RuleSet:
        settings, rules = merged(_own(policies))
        return RuleSet(in_order(rules), default_effect="ask", language=ClaudeCodeLanguage(settings))

    def split(self, call: Call) -> Sequence[Call | Decision]:
        return as_calls(deciding.split(call, self.settings, in_words=True).found, call)

    def split_with_key(self, call: Call) -> tuple[Sequence[Part | Decision], Hashable]:
        parts = deciding.split(call, self.settings, in_words=False)
        return parts.found, deciding.join_key(parts)

    def join(self, call: Call, decisions: Sequence[Decision]) -> Decision:
        return deciding.join(call, decisions, self.settings)

    def splits_like(self, other: object) -> bool:
        return isinstance(other, ClaudeCodeLanguage) and (
            self.settings.for_splitting == other.settings.for_splitting
        )

    def splits_apart(self, other: object) -> Callable[[Call], bool] | None:
        if not isinstance(other, ClaudeCodeLanguage):
            return None
        return split_apart(self.settings, other.settings)

    def part_words(self, part: Call) -> str:
        text = next((str(v) for k, v in part.args.items() if not k.startswith("mark")), "")
        if part.tool == "Bash":
            return text
        return f"{_PARTS.get(part.tool, part.tool)} {text}".strip()

    def own_call(self, call: Call) -> Call:
        return names.own_call(call, self.settings.entries)

    def whole_call(self, part: Call, context: Context) -> Call | None:
        return comparing.whole_call(part, Gates.at(RuleSet(), self.settings, context))

    def for_proofs(self, ruleset: RuleSet, context: Context) -> RuleSet:
        return comparing.for_proofs(Gates.at(ruleset, self.settings, context))

    def gate(self, ruleset: RuleSet, tool: str, harm: Harm, context: Context) -> Gate:
        def gate_under(gates: Gates) -> Gate:
            return with_started_files(partial(gates.gate, tool), harm, self.settings.started)

        gates = Gates.at(ruleset, self.settings, context)
        found, call = gate_under(gates)
        for looser, approver in gates.without_a_person(tool):
            why = f"no ask or deny rule covers it, and {approver}"
            found, call = unless((found, call), partial(gate_under, looser), why)
            if gates.context.permission_mode == "auto" and not (found.effect or found.why):
                found = found._replace(why=why)
        return found, call

    def starting_mode(self) -> str:
        return self.settings.starting_mode

    def unchosen_mode(self, context: Context) -> str | None:
        own, starting = names.own_context(context), self.settings.starting_mode
        return None if own.permission_mode or starting == self.settings.mode(own) else starting

    def permission_modes(self) -> Iterable[str]:
        return deciding.MODES

    def has_approvers(self) -> bool:
        return bool(self.settings.approving_hooks or self.settings.skills_allow)

    def asks_a_program(self) -> bool:
        return self.settings.hook_answers_asks

    def bypasses(self, context: Context) -> bool:
        return self.settings.mode(names.own_context(context)) == BYPASS

    def confinement(self, context: Context) -> Confinement | None:
        return confinement(self.settings, names.own_context(context))

    def looser_settings(self, before: NativeLanguage) -> Iterator[str]:
        old = before.settings if isinstance(before, ClaudeCodeLanguage) else Settings()
        return changes.looser_settings(old, self.settings)

    def check(self, policies: Sequence[Policy], ruleset: RuleSet) -> Iterable[Finding]:
        return checks.check(_own(policies), ruleset, self.settings)

    def misreadings(self, subject: Subject) -> Iterable[Finding]:
        return ()  # `check` finds them.

    def mutants(self, rule: Rule) -> Iterator[tuple[str, Rule]]:
        for entry in entries_of([rule]):
            yield from ((words, e.rules[0]) for words, e in changes.mutants(entry) if e.rules)

    def add(self, wishes: Iterable[Wish | Restated]) -> list[Rule]:
        """Order plays no part here, so nothing needs restating unless it gets stricter."""
        wishes = list(wishes)
        plain = [each for each in wishes if isinstance(each, Wish)]
        entries = entries_for(plain, self.settings.entries)[0]
        for each in wishes:
            if isinstance(each, Restated) and each.effect != each.rule.effect:
                entries += [replace(e, effect=each.effect) for e in entries_of([each.rule])]
        return [rule for entry in entries for rule in entry.rules]

    def write(self, title: str, rules: Sequence[Rule]) -> str:
        return with_entries(None, entries_of(rules))

    def settings_for(self, measure: Measure, policies: Collection[Policy]) -> Sequence[Setting]:
        return measures.settings_for(measure, shared_file(policies, self.layers).layer)

    def with_settings(
        self, files: Mapping[Policy, str], settings: Sequence[Setting]
    ) -> dict[Policy, str]:
        return measures.with_settings(files, settings)

    def allows(self, policy: Policy) -> list[Rule]:
        return [*super().allows(policy), *measures.loosenings(*_own([policy]))]

    def without(self, text: str, allows: Collection[Rule]) -> str:
        return measures.without(text, allows)

    def grant(self, wishes: Sequence[Wish], existing: str | None) -> Written:
        others = documents.read_settings(existing or "", self.file_name, "project").entries
        entries, unsaid = entries_for(wishes, others)
        return Written(with_entries(existing, entries), tuple(unsaid))

    def carry(self, policy: Policy, existing: str | None) -> str:
        return with_settings(existing, *_own([policy]))

    def keeping(self, existing: str, merged: str) -> str:
        return with_old_values(existing, merged)

    def wishes(self, ruleset: RuleSet) -> tuple[Sequence[Wish], Sequence[str]]:
        return as_wishes(self.settings)


def _own(policies: Iterable[Policy]) -> list[ClaudeCodePolicy]:
    return [policy for policy in policies if isinstance(policy, ClaudeCodePolicy)]
