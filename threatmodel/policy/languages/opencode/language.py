"""opencode's rules, behind the interface that every language has."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from threatmodel.core.findings import Finding
from threatmodel.core.terms import EFFECTS, Effect, Mode
from threatmodel.policy.call import Call, Context
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.languages.interface import Subject
from threatmodel.policy.languages.measures import Measure, Setting
from threatmodel.policy.languages.native import NativeLanguage, Written
from threatmodel.policy.languages.opencode import checks, files, gates, measures
from threatmodel.policy.languages.opencode.deciding import Deciding
from threatmodel.policy.languages.opencode.entries import AGENT, AGENTS, BUILT_IN, VALUE, entry_of
from threatmodel.policy.languages.opencode.files import OpencodePolicy
from threatmodel.policy.languages.opencode.merging import in_order, merged_rules
from threatmodel.policy.languages.opencode.requests import key_of
from threatmodel.policy.languages.opencode.standing import Standing
from threatmodel.policy.languages.opencode.wishes import as_wishes, entries_for
from threatmodel.policy.languages.opencode.writing import with_entries, with_old_denies
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.rules import Rule
from threatmodel.policy.wishes import Restated, Wish


@dataclass(frozen=True)
class OpencodeLanguage(Deciding, NativeLanguage):
    name = OpencodePolicy.language
    title = "opencode"
    file_name = "opencode.json"
    layers = files.LAYERS
    built_in = BUILT_IN

    def recognises(self, path: Path) -> bool:
        return files.recognises(path)

    def read(self, path: Path, lenient: bool) -> Policy:
        return files.read_file(path, None)

    def read_as(self, path: Path, layer: str | None, trusted: bool = True) -> Policy:
        return files.read_file(path, layer)  # opencode trusts every project.

    def combine(
        self,
        policies: Iterable[Policy],
        mode: Mode | None = None,
        default_effect: Effect | None = None,
    ) -> RuleSet:
        own = _own(policies)
        agents = dict.fromkeys(AGENTS, True)
        for agent, disable in (each for policy in own for each in policy.agents):
            agents[agent] = agents.get(agent, True) if disable is None else not disable
        language = OpencodeLanguage(
            merged_rules(own),
            tuple(problem for policy in own for problem in policy.problems),
            frozenset(agent for agent, is_on in agents.items() if is_on),
            next((each.default_agent for each in reversed(own) if each.default_agent), "build"),
            tuple(key for policy in own for key in policy.unknown_keys),
        )
        return RuleSet(language.rules, problems=language.problems, language=language)

    def whole_call(self, part: Call, context: Context) -> Call | None:
        if AGENT in part.args:
            context = replace(context, harness=None, permission_mode=str(part.args[AGENT]))
        value = str(part.args.get(VALUE, "*"))
        call = self._standing(RuleSet(), context).submitting(part.tool, value)
        parts = (each for each in self.split(call) if isinstance(each, Call))
        return call if any((p.tool, p.args[VALUE]) == (part.tool, value) for p in parts) else None

    def gate(self, ruleset: RuleSet, tool: str, harm: Harm, context: Context) -> gates.Gate:
        return gates.gate(self._standing(ruleset, context), tool, harm, self)

    def permission_modes(self) -> Iterable[str]:
        return {*self.agents, self.default_agent}

    def confinement(self, context: Context) -> None:
        return None

    def looser_settings(self, before: NativeLanguage) -> Iterator[str]:
        if isinstance(before, OpencodeLanguage) and before.default_agent != self.default_agent:
            yield (
                f"The default agent is {self.default_agent} in place of {before.default_agent}, "
                "so sessions start under other rules."
            )

    def check(self, policies: Sequence[Policy], ruleset: RuleSet) -> Iterable[Finding]:
        own = [policy.without_faults for policy in _own(policies)]
        sound = self.combine(own)
        shared = [replace(p, rules=tuple(r for r in p.rules if not entry_of(r).agent)) for p in own]
        return list(checks.findings(own, sound, self.combine(shared)))

    def misreadings(self, subject: Subject) -> Iterable[Finding]:
        return ()  # `check` finds them.

    def mutants(self, rule: Rule) -> Iterator[tuple[str, Rule]]:
        entry, pattern = entry_of(rule), entry_of(rule).pattern or "*"
        changes = {}
        if rule.effect != "allow":
            milder = EFFECTS[EFFECTS.index(rule.effect) - 1]
            changes[f"{milder} in place of {rule.effect}"] = entry._replace(action=milder)
            if pattern != "*" and pattern.endswith("*"):
                changes["without its last star"] = entry._replace(pattern=pattern.rstrip(" *"))
        elif not entry.is_blanket:
            if not pattern.endswith("*"):
                changes["with anything after it"] = entry._replace(pattern=f"{pattern}*")
            if len(words := pattern.rstrip(" *").split()) > 1:
                changes[f"for all of {words[0]}"] = entry._replace(pattern=f"{words[0]} *")
        return ((change, each.rule(rule.location)) for change, each in changes.items())

    def add(self, wishes: Iterable[Wish | Restated]) -> list[Rule]:
        rules = []
        for wish in wishes:
            if isinstance(wish, Wish):
                rules += [entry.rule() for entry in entries_for([wish])[0]]
            else:
                entry = entry_of(wish.rule)._replace(key=key_of(wish.tool), action=wish.effect)
                rules.append(entry.rule())
        return rules

    def write(self, title: str, rules: Sequence[Rule]) -> str:
        return with_entries(None, list(map(entry_of, rules)))

    def settings_for(self, measure: Measure, policies: Collection[Policy]) -> Sequence[Setting]:
        return measures.settings_for(measure)

    def with_settings(
        self, files: Mapping[Policy, str], settings: Sequence[Setting]
    ) -> dict[Policy, str]:
        return measures.with_settings(files, settings)

    def without(self, text: str, allows: Collection[Rule]) -> str:
        return measures.without(text, allows)

    def grant(self, wishes: Sequence[Wish], existing: str | None) -> Written:
        entries, unsaid = entries_for(wishes)
        return Written(with_entries(existing, entries), tuple(unsaid))

    def carry(self, policy: Policy, existing: str | None) -> str:
        return with_entries(existing, list(map(entry_of, policy.rules)))

    def keeping(self, existing: str, merged: str) -> str:
        return with_old_denies(existing, merged)

    def wishes(self, ruleset: RuleSet) -> tuple[Sequence[Wish], Sequence[str]]:
        return as_wishes(ruleset.rules, self.default_agent)

    def _standing(self, ruleset: RuleSet, context: Context) -> Standing:
        context = self.own_call(Call("", context=context)).context
        return Standing.at(ruleset, context.permission_mode or self.default_agent, context)


def _own(policies: Iterable[Policy]) -> list[OpencodePolicy]:
    return in_order(policy for policy in policies if isinstance(policy, OpencodePolicy))
