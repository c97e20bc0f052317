"""Lint for Codex's rules. Each witness is a call that the evaluator has decided."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from posixpath import basename

from threatmodel.core.errors import Location
from threatmodel.core.findings import Finding
from threatmodel.core.terms import EFFECTS, Severity
from threatmodel.core.words import listed
from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import Decision, RuleSet, decide_call
from threatmodel.policy.languages import evasions
from threatmodel.policy.languages.codex.config import FULL_ACCESS
from threatmodel.policy.languages.codex.documents import CodexPolicy
from threatmodel.policy.languages.codex.exporting import pin_line
from threatmodel.policy.languages.codex.gates import allowed, impostors, shell_of
from threatmodel.policy.languages.codex.prefixes import (
    Pattern,
    Words,
    globs_of,
    one_way,
    pattern_of,
    rule_line,
    spellings,
)
from threatmodel.policy.languages.codex.scripts import SHELLS, script_of
from threatmodel.policy.languages.codex.session import Session
from threatmodel.policy.languages.command_gates import any_program_through
from threatmodel.policy.rules import Rule

MAX_ALIKE = 5

_SHELL_SYNTAX = re.compile(r"(\|\|?|&&?|;|\d?>>?(&\d)?|<)\Z|~/|\$[\w{]")


def findings(
    policies: Sequence[CodexPolicy], ruleset: RuleSet, session: Session
) -> Iterator[Finding]:
    checker = _Checker(ruleset, session)
    for policy in policies:
        if policy.layer == "project" and not session.trusted:
            message = "Codex does not read this file, since its project is not trusted."
            remedy = "Trust the project, or move its prompt and forbidden rules to ~/.codex/rules/."
            place = Location(policy.name)
            yield Finding(
                "ignored-file", "high", message, (policy.name,), None, None, place, remedy
            )
            continue
        found = [
            each for rule in filter(pattern_of, policy.rules) for each in checker.of_rule(rule)
        ]
        yield from (each for each in found if each.check != "evaded-deny")
        yield from _without_repeats([each for each in found if each.check == "evaded-deny"])
    yield from checker.impostor()


def _without_repeats(evaded: list[Finding]) -> Iterator[Finding]:
    """One mended rule serves many denies, so a long list of them is told as one."""
    alike: defaultdict[tuple[str, str | None], list[Finding]] = defaultdict(list)
    for each in evaded:
        alike[each.severity, each.remedy].append(each)
    for first, *rest in alike.values():
        if len(rest) < MAX_ALIKE:
            yield from (first, *rest)
        else:
            lines = dict.fromkeys(str(each.location.line) for each in rest if each.location)
            also = f"The same holds for the rules at lines {listed(lines, 30)}."
            yield replace(first, message=f"{first.message} {also}")


class _Checker:
    def __init__(self, ruleset: RuleSet, session: Session) -> None:
        self.session = session
        self.shell = shell_of(ruleset, session)
        self.allowed = set(allowed(session))
        self.by_program: defaultdict[str, list[int]] = defaultdict(list)
        for at, rule in enumerate(ruleset.rules):
            for program in (pattern_of(rule) or [[""]])[0]:
                self.by_program[shlex.quote(basename(program)).strip("'")].append(at)
        self.strictest: dict[Words, Rule] = {}
        for rule in sorted(session.loaded.rules, key=lambda rule: EFFECTS.index(rule.effect)):
            self.strictest |= dict.fromkeys(spellings(pattern_of(rule)), rule)

    def decide(self, command: str) -> Decision:
        return decide_call(self.shell.ruleset, self.shell.call(command))

    def shown(
        self, rule: Rule, check: str, severity: Severity, message: str, remedy: str, command: str
    ) -> Finding:
        found = rule.finding(check, severity, message, remedy, about=command)
        return replace(found, witness=self.shell.call(command).to_json())

    def of_rule(self, rule: Rule) -> Iterator[Finding]:
        if dead := [*self.dead(rule)] or [*self.overruled(rule)]:
            yield from dead[:1]
        elif rule.effect == "deny":
            yield from self.evaded(rule)
        if rule.effect == "allow":
            yield from self.any_program(rule)
        elif not dead:
            yield from self.moved_option(rule)

    def dead(self, rule: Rule) -> Iterator[Finding]:
        for words in spellings(pattern_of(rule)):
            if misread := _misread(words, rule.effect == "allow"):
                why, meant, command = misread
                if not self.is_taken_by(rule, command):
                    message = f"{rule.name} does not match `{command}`: {why}."
                    mended = f"Write {rule_line(one_way(meant), rule.effect)}." if meant else ""
                    severity: Severity = "medium" if rule.effect == "allow" else "high"
                    remedy = mended or "Name the command's first words, each in full."
                    yield self.shown(rule, "never-matches", severity, message, remedy, command)

    def is_taken_by(self, rule: Rule, command: str) -> bool:
        return self.decide(command).rule_id == rule.id

    def overruled(self, rule: Rule) -> Iterator[Finding]:
        for words in spellings(pattern_of(rule)):
            wider = (self.strictest.get(words[:end]) for end in range(1, len(words) + 1))
            if any(w and EFFECTS.index(w.effect) > EFFECTS.index(rule.effect) for w in wider):
                command = shlex.join(words)
                if (winner := self.decide(command).rule) and winner.effect != rule.effect:
                    message = (
                        f"{rule.name} never decides `{command}`: the strictest rule wins, and "
                        f"{winner.name} at {winner.location} matches too."
                    )
                    longer = (*pattern_of(winner), ("WORD", "OTHER"))
                    remedy = (
                        "Remove it, or have the stricter rule list the words that it is meant "
                        f"for: {rule_line(longer, winner.effect)}."
                    )
                    yield self.shown(rule, "shadowed-rule", "medium", message, remedy, command)

    def any_program(self, rule: Rule) -> Iterator[Finding]:
        shell = replace(self.shell, counts=lambda each: each.rule_id == rule.id)
        calls: dict[Words, Call] = {}
        for words in filter(self.allowed.__contains__, spellings(pattern_of(rule))):
            if call := any_program_through(shell, globs_of([words])[-1]):
                calls[words] = call
        if not calls:
            return
        command = next(iter(calls.values())).args["cmd"]
        names = listed(f"`{shlex.join(words)}`" for words in calls)
        message = (
            f"The allow for {names} lets any program run unasked and outside the sandbox, "
            f"as in `{command}`."
        )
        remedy = (
            "Remove that allow: the command will still run unasked, but inside the sandbox."
            if self.session.approval != "untrusted" and self.session.sandbox != FULL_ACCESS
            else f"Ask instead: {rule_line(one_way(next(iter(calls))), 'ask')}."
        )
        if kept := _without(pattern_of(rule), set(calls)):
            remedy += f" What is left is {rule_line(kept, 'allow')}."
        yield self.shown(rule, "runs-any-program", "high", message, remedy, command)

    def evaded(self, rule: Rule) -> Iterator[Finding]:
        words = spellings(pattern_of(rule))[0]
        guards: list[Pattern] = [((*SHELLS, "env", "timeout"),)]
        guards += [(("git",), ("-C", "-c"))] if words[0] == "git" and words[1:] else []
        remedy = f"Add {' and '.join(rule_line(each, 'ask') for each in guards)}."
        command = shlex.join(words)
        nearby = self.for_lines(command, *evasions.spellings(command))
        if found := evasions.evaded_deny(nearby, rule, command, self.shell.call, remedy):
            yield found

    def for_lines(self, *lines: str) -> RuleSet:
        """Without the rules for programs that these lines do not name, which is much quicker."""
        text, ruleset = " ".join((*lines, *SHELLS)), self.shell.ruleset
        named = (at for name, places in self.by_program.items() if name in text for at in places)
        return replace(ruleset, rules=tuple(ruleset.rules[at] for at in sorted(set(named))))

    def moved_option(self, rule: Rule) -> Iterator[Finding]:
        *start, last = spellings(pattern_of(rule))[0]
        if (
            not start
            or not last.startswith("-")
            or start[0] in SHELLS
            or last in ("-c", "-C", "-e")
        ):
            return
        command = shlex.join((*start, "example", last))
        if self.decide(command).effect == "allow":
            message = f"{rule.name} misses `{command}`: a pattern fixes the place of each word."
            remedy = f"Add {rule_line(pattern_of(rule)[:-1], 'ask')}."
            yield self.shown(rule, "misread-value", "medium", message, remedy, command)

    def impostor(self) -> Iterator[Finding]:
        """One finding for all the allows, since they share the cause and the cure."""
        if self.session.sandbox == FULL_ACCESS or not self.session.writable:
            return
        scripts = impostors(self.session)
        command = shlex.join(scripts[0]) if scripts else ""
        if scripts and (decision := self.decide(command)).rule and decision.effect == "allow":
            names = list(dict.fromkeys(words[0].removeprefix("./") for words in scripts))
            message = (
                f"An allow also covers any script of the same name. The agent can write "
                f"`{scripts[0][0]}` and run it unasked, outside the sandbox. "
                f"This holds for {listed(names)}."
            )
            remedy = f"Give each program's real paths, as in {pin_line(names[0])}."
            yield self.shown(decision.rule, "runs-any-program", "medium", message, remedy, command)


def _misread(words: Words, allows: bool) -> tuple[str, Words, str] | None:
    """Why a pattern misses, the words that were meant, and a command that it was meant for."""
    if script_of(words) is not None:
        return None
    for at, word in enumerate(words):
        # A saved approval holds a command's real arguments, such as a text to search for.
        is_value = at > 0 and words[at - 1].startswith("-")
        start = (*words[:at], *word.split())
        if len(word.split()) > 1 and (at == 0 or not (allows or is_value)):
            meant = (*start, *words[at + 1 :])
            return "each string is one word", meant, " ".join(meant)
        if word == "*" or (
            "*" in word and (at == 0 or not is_value) and (word[-1] == "*" or not allows)
        ):
            command = shlex.join(each.replace("*", "example") for each in words)
            meant = words[:at] if word == "*" or not allows else ()
            return "patterns have no wildcards", meant, command
        if _SHELL_SYNTAX.match(word) and not (allows and is_value):
            why = f"rules never see an unquoted `{word}`"
            return why, () if allows else words[:at], " ".join(words)
        if at == 0 and re.match(r"\w+=", word):
            return "a line with an assignment is not split", (), " ".join(words)
    return None


def _without(pattern: Pattern, gone: set[Words]) -> Pattern | None:
    """The pattern without these prefixes, if one pattern can say that."""
    left = [words for words in spellings(pattern) if words not in gone]
    smaller = tuple(tuple(dict.fromkeys(column)) for column in zip(*left, strict=True))
    return smaller if left and gone.isdisjoint(spellings(smaller)) else None
