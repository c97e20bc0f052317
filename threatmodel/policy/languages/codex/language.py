"""Codex, behind the interface that every harness's own language has."""

import shlex
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import product
from pathlib import Path

from threatmodel.core.findings import Finding
from threatmodel.core.terms import EFFECTS, Effect, Mode
from threatmodel.policy.call import NOWHERE, Call, Context
from threatmodel.policy.conditions import ArgumentFits
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import Decision, Part, RuleSet, as_calls, strictest
from threatmodel.policy.languages.codex import (
    checks,
    documents,
    exporting,
    gates,
    measures,
    own_calls,
    taking_out,
)
from threatmodel.policy.languages.codex.config import FULL_ACCESS, SANDBOXES
from threatmodel.policy.languages.codex.documents import LAYERS, CodexPolicy
from threatmodel.policy.languages.codex.loosening import looser_settings, mutants
from threatmodel.policy.languages.codex.parts import BUILT_IN, Parts, parts_of
from threatmodel.policy.languages.codex.prefixes import SHELL_TOOL, pattern_of
from threatmodel.policy.languages.codex.session import APPROVALS, PROTECTED, Loaded, Session
from threatmodel.policy.languages.doubted_gates import with_started_files
from threatmodel.policy.languages.interface import Subject
from threatmodel.policy.languages.measures import Measure, Setting
from threatmodel.policy.languages.native import Confinement, NativeLanguage, Written
from threatmodel.policy.proofs.gates import Weakest
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.rules import Rule
from threatmodel.policy.wishes import Restated, Wish

_SOCKETS = "with network_access, a command in the sandbox can use Unix sockets such as Docker's"


@dataclass(frozen=True)
class CodexLanguage(NativeLanguage):
    name = CodexPolicy.language
    title = "Codex"
    file_name = "threatmodel.rules"
    settings_name = "config.toml"
    layers = LAYERS
    built_in = BUILT_IN
    mode_chooses_sandbox = True

    policies: tuple[CodexPolicy, ...] = ()
    """A scope's files, in the order of their layers."""

    def recognises(self, path: Path) -> bool:
        return documents.recognises(path)

    def read(self, path: Path, lenient: bool) -> Policy:
        return self.read_as(path, None)

    def read_as(self, path: Path, layer: str | None, trusted: bool = True) -> Policy:
        return documents.read_file(path, layer, trusted)

    def place_in(self, folder: Path | None) -> str:
        is_own = folder and (folder.resolve().name == ".codex" or (folder / "rules").is_dir())
        return f"rules/{self.file_name}" if is_own else self.file_name

    def combine(
        self,
        policies: Iterable[Policy],
        mode: Mode | None = None,
        default_effect: Effect | None = None,
    ) -> RuleSet:
        own = (each for each in policies if isinstance(each, CodexPolicy))
        ordered = sorted(own, key=lambda each: LAYERS.index(each.layer or "user"))
        language = CodexLanguage(tuple(ordered))
        trusted, untrusted = (set(each.rules) for each in language._loaded)
        trusted = trusted if language._trusted else untrusted
        rules = [
            rule if rule in trusted and rule in untrusted else _only_if(rule, rule in trusted)
            for policy in ordered
            for rule in policy.rules
            if rule in trusted or rule in untrusted
        ]
        rules.sort(key=lambda rule: EFFECTS.index(rule.effect) if pattern_of(rule) else -1)
        configs = (p for p in ordered if p.settings is not None)
        problems = (e for p in configs if p.trusted or p.layer != "project" for e in p.problems)
        return RuleSet((*BUILT_IN, *rules), problems=tuple(problems), language=language)

    @cached_property
    def _loaded(self) -> tuple[Loaded, Loaded]:
        others = [each for each in self.policies if each.layer != "project"]
        every = Loaded.of(self.policies)
        return every, every if len(others) == len(self.policies) else Loaded.of(others)

    @cached_property
    def _trusted(self) -> bool:
        return all(each.trusted for each in self.policies)

    @cached_property
    def session(self) -> Callable[[Context], Session]:
        return lru_cache(4096)(lambda context: Session.of(context, *self._loaded, self._trusted))

    def __reduce__(self) -> tuple[type["CodexLanguage"], tuple[object, ...]]:
        return CodexLanguage, (self.policies,)  # Without what it has cached.

    def own_call(self, call: Call) -> Call:
        return own_calls.own_call(call, self._loaded[0].config.mcp_servers)

    def _parts(self, call: Call) -> Parts:
        call = self.own_call(call)
        return parts_of(call, self.session(call.context))

    def split(self, call: Call) -> Sequence[Call | Decision]:
        return as_calls(self.split_with_key(call)[0], call)

    def split_with_key(self, call: Call) -> tuple[Sequence[Part], Hashable]:
        parts = self._parts(call)
        found = parts.calls
        if self._loaded[0] is not self._loaded[1]:
            project = ("project", "trusted" if parts.session.trusted else "untrusted")
            found = [(tool, (*texts, project)) for tool, texts in found]
        return found, (call.context, parts.kind, parts.leaves, parts.doubt)

    def splits_like(self, other: object) -> bool:
        return isinstance(other, CodexLanguage) and self._for_splitting == other._for_splitting

    @cached_property
    def _for_splitting(self) -> object:
        """All of the files that `split` looks at."""
        loaded = [(e.config, e.pins, e.by_path, e.for_shells) for e in self._loaded]
        return loaded, self._trusted, self._loaded[0] is self._loaded[1]

    def join(self, call: Call, decisions: Sequence[Decision]) -> Decision:
        """The mode says what becomes of an ask, and allow rules lift the sandbox."""
        parts = self._parts(call)
        session, winner = parts.session, strictest(decisions)
        if winner.fail_closed:
            return winner
        doubt, has_sandbox = parts.doubt, session.sandbox != FULL_ACCESS
        if winner.effect == "ask" and session.approval == "never":
            runs = parts.kind == "mcp" and not has_sandbox
            winner = Decision("allow") if runs else replace(winner, effect="deny")
        if winner.effect == "ask" and session.loaded.config.approvals_reviewer != "user":
            doubt = "a model answers Codex's prompts in place of a person"
        by_rules = all(each.rule and each.effect == "allow" for each in decisions)
        if winner.effect == "allow" and parts.kind == "command" and not by_rules:
            winner = Decision("allow")  # An allow for only some of its commands changes nothing.
        sandboxed = has_sandbox and parts.kind in ("command", "patch") and not by_rules
        if winner.effect == "ask":
            sandboxed &= parts.kind == "command" and not parts.leaves
        known = winner.effect != "deny" and not session.doubt
        return replace(winner, doubt=doubt, sandboxed=sandboxed if known else None)

    def whole_call(self, part: Call, context: Context) -> Call | None:
        if part.tool == own_calls.PATCH_TOOL:
            patch = own_calls.patch_of(part.args.get("path", "example.txt"))
            return Call(part.tool, {"input": patch}, part.provenance, context=context)
        if part.tool != SHELL_TOOL:
            return Call(part.tool, {}, part.provenance, context=context)
        try:
            command = shlex.join(shlex.split(str(part.args.get("command") or "true")))
        except ValueError:
            return None
        return Call(SHELL_TOOL, {"cmd": command}, part.provenance, context=context)

    def gate(
        self, ruleset: RuleSet, tool: str, harm: Harm, context: Context
    ) -> tuple[Weakest, Call | None]:
        if ruleset.problems:
            return Weakest("deny"), None
        session = self.session(context)
        gate_of = partial(gates.gate, ruleset, session, tool)
        return with_started_files(gate_of, harm, session.loaded.config.started())

    def starting_mode(self) -> str:
        session = self.session(NOWHERE)
        return f"{session.approval}/{session.sandbox}"

    def permission_modes(self) -> Iterable[str]:
        approvals = (*APPROVALS, "on-failure")
        return (*approvals, *SANDBOXES, *map("/".join, product(approvals, SANDBOXES)))

    def confinement(self, context: Context) -> Confinement | None:
        session = self.session(context)
        if session.sandbox == FULL_ACCESS:
            return None
        online = session.writable and session.loaded.config.sandbox_workspace_write.network_access
        roots = ("" if root == "." else f"{root.rstrip('/')}/" for root in session.writable)
        return Confinement(
            None if online else session.loaded.hosts,
            session.writable,
            tuple(f"{root}{name}/*" for root in roots for name in PROTECTED),
            ways_out=(_SOCKETS,) if online else (),
            asks_to_leave=session.approval != "never",
            started=tuple(session.loaded.config.started()),
        )

    def looser_settings(self, before: NativeLanguage) -> Iterable[str]:
        earlier = before if isinstance(before, CodexLanguage) else CodexLanguage()
        return looser_settings(earlier.session(NOWHERE), self.session(NOWHERE))

    def check(self, policies: Sequence[Policy], ruleset: RuleSet) -> Iterable[Finding]:
        # A voided file has its own finding, and must not hide the other mistakes.
        mended = self.combine(each.without_faults for each in policies)
        assert isinstance(mended.language, CodexLanguage)
        return checks.findings(mended.language.policies, mended, mended.language.session(NOWHERE))

    def misreadings(self, subject: Subject) -> Iterable[Finding]:
        return ()  # `check` has them all.

    def mutants(self, rule: Rule) -> Iterator[tuple[str, Rule]]:
        return mutants(rule)

    def add(self, wishes: Iterable[Wish | Restated]) -> list[Rule]:
        return exporting.rules_for([each for each in wishes if isinstance(each, Wish)])[0]

    def write(self, title: str, rules: Sequence[Rule]) -> str:
        return exporting.write(title, rules)

    def settings_for(self, measure: Measure, policies: Collection[Policy]) -> Sequence[Setting]:
        return measures.settings_for(measure, policies)

    def with_settings(
        self, files: Mapping[Policy, str], settings: Sequence[Setting]
    ) -> dict[Policy, str]:
        return measures.with_settings(files, settings)

    def without(self, text: str, allows: Collection[Rule]) -> str:
        return taking_out.without(text, allows)

    def grant(self, wishes: Sequence[Wish], existing: str | None) -> Written:
        return exporting.grant(wishes, existing)

    def carry(self, policy: Policy, existing: str | None) -> str:
        pins = policy.pins if isinstance(policy, CodexPolicy) else ()
        return exporting.with_rules(existing, list(filter(pattern_of, policy.rules)), pins)

    def carry_settings(self, policies: Sequence[Policy], existing: str | None) -> str | None:
        stated = [each for policy in policies for each in measures.sandbox_of(policy)]
        return measures.with_config(existing or "", stated) if stated else None

    def wishes(self, ruleset: RuleSet) -> tuple[Sequence[Wish], Sequence[str]]:
        return exporting.wishes_of(self.session(NOWHERE))


def _only_if(rule: Rule, trusted: bool) -> Rule:
    condition = ArgumentFits("project", ("trusted" if trusted else "untrusted",))
    return replace(rule, steps=(*rule.steps, condition))
