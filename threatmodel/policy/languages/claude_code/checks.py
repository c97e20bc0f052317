"""Lint for Claude Code's settings. Each witness is decided by the evaluator before it is shown."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from threatmodel.core.findings import Finding
from threatmodel.core.terms import EFFECTS, Severity
from threatmodel.core.words import counted, listed
from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.languages.claude_code.compiling import (
    Entry,
    command_globs,
    entries_of,
    entry_of,
)
from threatmodel.policy.languages.claude_code.documents import ClaudeCodePolicy
from threatmodel.policy.languages.claude_code.gates import Gates
from threatmodel.policy.languages.claude_code.mended_allows import mended_allow
from threatmodel.policy.languages.claude_code.misread import misread
from threatmodel.policy.languages.claude_code.settings import BYPASS, Settings, why_dropped
from threatmodel.policy.languages.command_escapes import example_of
from threatmodel.policy.languages.command_gates import any_program_through
from threatmodel.policy.languages.evasions import covering_glob, evaded_deny
from threatmodel.policy.proofs.programs import PROGRAM
from threatmodel.policy.proofs.text_kinds import TooHard
from threatmodel.policy.proofs.texts import find_text

_SCRIPTS = re.compile(
    r"((?:(?:npm|pnpm|yarn|bun) run [\w-]+|(?:pnpm|yarn) (?:test|lint|build))(?::[\w-]+)*):\*"
)
_READ_A_SCRIPT = ("bash", "sh", "zsh", "/bin/bash", "/bin/sh")
"""With no argument, these run whatever is piped to them."""
_OUTCOMES = {"allow": "runs unasked", "ask": "asks", "deny": "is denied"}


def check(
    policies: Sequence[ClaudeCodePolicy], ruleset: RuleSet, settings: Settings
) -> Iterator[Finding]:
    # A mode that denies or lets through all the rest would hide what the rules themselves do.
    checks = _Checks(Gates.at(ruleset, settings, Context(permission_mode="default")))
    for policy in policies:
        yield from policy.notes
        yield from checks.whole_file(policy)
        noted = {(note.rule, note.location) for note in policy.notes}
        for entry in (e for e in policy.entries if (e.text, e.location) not in noted):
            if not why_dropped(policy, entry.effect, settings.managed_only):
                yield from checks.one_entry(entry)
    yield from checks.evaded_alike()
    yield from checks.missed_scripts()
    yield from checks.read_through_shell()


def dropped_guards(policy: ClaudeCodePolicy, ruleset: RuleSet, settings: Settings) -> list[Finding]:
    """The denies and asks of one file that give no rule, which every command warns of."""
    checks = _Checks(Gates.at(ruleset, settings, Context(permission_mode="default")))
    dead = (e for e in policy.entries if e.effect != "allow" and not e.rules)
    return [finding for entry in dead for finding in checks.one_entry(entry)]


def _finding(
    entry: Entry, check: str, severity: Severity, message: str, remedy: str, call: Call | None
) -> Finding:
    witness = call.to_json() if call else None
    subject = (entry.effect, entry.layer)
    return Finding(
        check, severity, message, subject, entry.text, None, entry.location, remedy, witness
    )


class _Checks:
    def __init__(self, gates: Gates) -> None:
        self.gates, self.shell = gates, gates.shell()
        self._missed_scripts: dict[tuple[str, str], list[tuple[Entry, str, Call]]]
        self._missed_scripts = defaultdict(list)
        self._evasions: dict[tuple[str, ...], list[tuple[Finding, str]]] = defaultdict(list)
        """By layer, outcome and spelling: each finding, with the rule that mends it."""

    def whole_file(self, policy: ClaudeCodePolicy) -> Iterator[Finding]:
        only = self.gates.settings.managed_only
        if dropped := [e for e in policy.entries if why_dropped(policy, e.effect, only)]:
            first = max(dropped, key=lambda entry: EFFECTS.index(entry.effect))
            why = why_dropped(policy, first.effect, only)
            message = (
                f"Claude Code drops {counted(len(dropped), 'rule')} of this file, such as "
                f"{first.text} in {first.effect}, because {why}."
            )
            remedy = "Move them to the managed settings." if only else "Trust the folder."
            severity: Severity = "low" if first.effect == "allow" else "high"
            yield _finding(first, "shadowed-rule", severity, message, remedy, self._example(first))
        if policy.layer == "project" and policy.stated.permissions.default_mode == BYPASS:
            yield Finding(
                "never-matches",
                "low",
                f"Claude Code ignores a defaultMode of {BYPASS} in a project's settings.",
                (policy.name, "defaultMode"),
                location=policy.place(".permissions.defaultMode"),
                remedy="Remove it.",
            )

    def one_entry(self, entry: Entry) -> Iterator[Finding]:
        if found := self._misread(entry) or self._overruled(entry):
            yield found
            return
        self._note_missed_scripts(entry)
        if entry.tool == "Bash" and entry.effect == "allow":
            yield from self._runs_anything(entry)
        elif entry.tool == "Bash" and entry.effect == "deny" and entry.rules and not entry.is_bare:
            yield from self._evaded(entry)
        elif entry.is_bare and entry.effect != "allow" and entry.tool in ("Edit", "Write"):
            yield from self._other_editor(entry)

    def _example(self, entry: Entry) -> Call | None:
        """A call that the entry is about."""
        tool, specifier = entry.tool.replace("*", "example"), entry.specifier or ""
        if not entry.rules or entry.parameter:
            return None
        if tool.count("__") == 1:
            tool += "__example"
        if entry.path:
            return self.gates.example(tool, entry.path.example(self.gates.place))
        if entry.is_bare:
            return self.gates.example(tool)
        if tool == "Bash":
            return self.gates.example(tool, example_of(command_globs(specifier)[0]))
        return self.gates.example(tool, specifier.removeprefix("domain:").replace("*", "example"))

    def _misread(self, entry: Entry) -> Finding | None:
        if not (found := misread(entry)):
            return None
        meant = [replace(entry, text=text) for text in found.meant]
        meant = [replace(e, text=m.meant[0]) if (m := misread(e)) and m.meant else e for e in meant]
        calls = [call for each in meant if (call := self._beyond(each))]
        missed = [c for c in calls if self._weaker(c, entry)]
        if entry.rules and calls and not missed and entry.tool == "Bash":
            return None  # It matches something, and other rules do the rest.
        verb = "misses what it seems to cover" if entry.rules else "never matches"
        message = f"{entry.text} in {entry.effect} {verb}: {found.why}."
        remedy = f"Write {listed(each.text for each in meant)}." if meant else "Remove it."
        if calls and not missed:
            remedy = "Remove it: other rules already do what it was meant to."
        severity: Severity = "high" if entry.effect != "allow" and (missed or not calls) else "low"
        return _finding(entry, "never-matches", severity, message, remedy, next(iter(missed), None))

    def _beyond(self, entry: Entry) -> Call | None:
        """An example that makes use of a final star."""
        specifier = entry.specifier or ""
        if entry.tool == "Bash" and re.search(r"[/=]\*$", specifier):
            return self.gates.example("Bash", specifier[:-1].replace("*", "example") + "some/thing")
        return self._example(entry)

    def _weaker(self, call: Call, entry: Entry) -> bool:
        """Whether the call is not decided as the entry wants."""
        effect = self.gates.decide(call).effect
        if entry.effect == "allow":
            return effect != "allow"
        return EFFECTS.index(effect) < EFFECTS.index(entry.effect)

    def _overruled(self, entry: Entry) -> Finding | None:
        if entry.effect == "deny" or not (call := self._example(entry)):
            return None
        decision = self.gates.decide(call)
        if decision.rule_id == "protected path" and entry.path and entry.effect == "allow":
            message = (
                f"{entry.text} in allow has no effect: Claude Code always asks about this path."
            )
            return _finding(entry, "shadowed-rule", "low", message, "Remove it.", call)
        winner = entry_of(decision.rule)
        if not winner or EFFECTS.index(winner.effect) <= EFFECTS.index(entry.effect):
            return None
        if not _covers(winner, entry):
            return None
        message = (
            f"{entry.text} in {entry.effect} never decides: {winner.text} in {winner.effect} "
            f"({winner.location}) covers it, and the stricter rule always wins."
        )
        remedy = f"Remove it, or narrow {winner.text}."
        if winner.effect == "ask":
            remedy = f"Remove {winner.text} from ask, if all that no rule allows may ask anyway."
        return _finding(entry, "shadowed-rule", "medium", message, remedy, call)

    def _note_missed_scripts(self, entry: Entry) -> None:
        found = _SCRIPTS.fullmatch(entry.specifier or "") if entry.tool == "Bash" else None
        if found and self._weaker(call := self.shell.call(f"{found[1]}:unit"), entry):
            self._missed_scripts[entry.layer, entry.effect].append((entry, found[1], call))

    def missed_scripts(self) -> Iterator[Finding]:
        """Once for each list: `npm run test:*` seems to cover the script `test:unit`."""
        for alike in self._missed_scripts.values():
            (entry, start, call), *others = alike
            message = (
                f"{entry.text} in {entry.effect} misses a script such as `{start}:unit`: a final "
                "`:*` stands for a space and then anything."
            )
            if others:
                message += f" The same goes for {listed(other.text for other, _, _ in others)}."
            remedy = f"If you have such scripts, write Bash({start}*)."
            severity: Severity = "low" if entry.effect == "allow" else "medium"
            yield _finding(entry, "misread-value", severity, message, remedy, call)

    def _runs_anything(self, entry: Entry) -> Iterator[Finding]:
        if not entry.rules or (entry.is_exact and entry.specifier not in _READ_A_SCRIPT):
            return
        glob = "*" if entry.is_bare else command_globs(entry.specifier or "")[-1]
        if entry.is_exact:
            piped = self.shell.first([f"echo {PROGRAM} | {glob}"], "allow")
            call = piped[1] if piped else None
        else:
            call = any_program_through(self.shell, glob)
        if call and not self.gates.decide(call).sandboxed:
            message = f"{entry.text} lets any program run unasked, as in `{call.args['command']}`."
            remedy = f"{mended_allow(entry, glob)} Or turn on the sandbox."
            yield _finding(entry, "runs-any-program", "high", message, remedy, call)

    def _evaded(self, entry: Entry) -> Iterator[Finding]:
        command = example_of(command_globs(entry.specifier or "")[0])
        call = self.shell.call(command)
        if (effect := self.gates.decide(call).effect) != "deny":
            if "|" in command and effect == "allow":
                last = command.rpartition("|")[2].strip()
                message = (
                    f"{entry.text} in deny has no effect when both sides of the pipe are allowed."
                )
                yield _finding(entry, "evaded-deny", "high", message, f"Deny Bash({last}).", call)
            return
        if flags := re.match(r"(\S+) -([a-zA-Z]{2})\b(.*)", command):
            swapped = f"{flags[1]} -{flags[2][::-1]}{flags[3]}"
            call = self.shell.call(swapped if flags[3] else f"{swapped} example")
            if self.gates.decide(call).effect == "allow":
                message = f"{entry.text} denies `{command}`, but as `{swapped}` it runs unasked."
                remedy = f"Add Bash({flags[1]} *) to ask."
                yield _finding(entry, "evaded-deny", "medium", message, remedy, call)
                return
        mended = f"Bash({covering_glob(command)})"
        if command.startswith("git ") and not self.shell.first([f"bash -c '{command}'"], "allow"):
            rest = (entry.specifier or "").removeprefix("git").strip(":* ")
            mended = f"Bash(git -* {rest}{'' if entry.is_exact else '*'})"
        remedy = f"Add {mended} to deny."
        found = evaded_deny(self.gates.ruleset, entry.rules[0], command, self.shell.call, remedy)
        if found and found.witness:
            # All that only ask are worth hearing of once: every deny does so inside `bash -c`.
            spelling = "" if found.severity == "low" else found.witness["args"]["command"][:6]
            self._evasions[entry.layer, found.severity, spelling].append((found, mended))

    def evaded_alike(self) -> Iterator[Finding]:
        """One finding for the denies that the same spelling gets past."""
        for alike in self._evasions.values():
            (first, _), *others = alike
            if others:
                rules = listed(str(found.rule) for found, _ in others)
                mended = dict.fromkeys(rule for _, rule in alike)
                message = f"{first.message} The same goes for {rules}."
                remedy = f"Add {listed(mended, len(mended))} to deny."
                if first.severity == "low":
                    remedy = f"{first.remedy} Do likewise for any other that must not even ask."
                first = replace(first, message=message, remedy=remedy)
            yield first

    def _other_editor(self, entry: Entry) -> Iterator[Finding]:
        other = "Write" if entry.tool == "Edit" else "Edit"
        if self._weaker(call := self.gates.example(other), entry):
            outcome = _OUTCOMES[self.gates.decide(call).effect]
            message = (
                f"{entry.text} in {entry.effect} governs only its own tool, and {other} {outcome}."
            )
            yield _finding(entry, "evaded-deny", "medium", message, f"Add {other} too.", call)

    def read_through_shell(self) -> Iterator[Finding]:
        """Once for all Read denies, since the cause and the cure are the same."""
        if self.gates.settings.sandbox:
            return  # It hides what Read denies.
        place = self.gates.place
        for entry in entries_of(reversed(self.gates.ruleset.rules)):
            if (
                entry.tool == "Read"
                and entry.effect == "deny"
                and entry.path
                and not misread(entry)
            ):
                path = entry.path.example(place).removeprefix(f"{place.cwd}/")
                if not path.startswith("/") and (
                    found := self.shell.first(["grep -r . ."], "allow")
                ):
                    message = (
                        f"{entry.text}, like every Read deny, misses a command that does not "
                        f"name the file: `grep -r . .` prints {path} unasked."
                    )
                    remedy = "Turn on the sandbox, which hides these files from commands too."
                    yield _finding(entry, "evaded-deny", "medium", message, remedy, found[1])
                    return


def _covers(wide: Entry, narrow: Entry) -> bool:
    """Given that both fit one call: whether `wide` fits every call that `narrow` does."""
    if narrow.is_bare:
        is_one_tool = "*" not in narrow.tool and narrow.tool.count("__") != 1
        return wide.is_bare and (is_one_tool or wide.tool == narrow.tool)
    if wide.is_bare or narrow.is_exact or wide.specifier == narrow.specifier:
        return True
    if wide.path and narrow.path:
        inner, outer = narrow.path, wide.path
        starts = (
            outer.segments,
            outer.segments[1:] if outer.segments[:1] == ("**",) else outer.segments,
        )
        return any(inner.segments[: len(start)] == start for start in starts)
    try:
        inside, outside = (command_globs(each.specifier or "") for each in (narrow, wide))
        return find_text((inside,), outside) is None
    except TooHard:
        return False
