"""Lint for opencode's rules. Every witness is a whole call that the evaluator has decided."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from threatmodel.core.findings import Finding
from threatmodel.core.terms import Severity
from threatmodel.policy.call import NOWHERE, Call
from threatmodel.policy.evaluate import Decision, RuleSet
from threatmodel.policy.globs import Globs, fits, literal_runs
from threatmodel.policy.languages.command_escapes import START_UP_FILE
from threatmodel.policy.languages.command_gates import any_program_through
from threatmodel.policy.languages.evasions import covering_glob, evaded_deny
from threatmodel.policy.languages.opencode.entries import (
    BUILT_IN,
    OUTSIDE,
    WITH_PATTERNS,
    as_globs,
    entry_of,
)
from threatmodel.policy.languages.opencode.files import OpencodePolicy
from threatmodel.policy.languages.opencode.gates import shell_of
from threatmodel.policy.languages.opencode.misread import as_json, example, misread
from threatmodel.policy.languages.opencode.standing import Standing, is_stricter
from threatmodel.policy.proofs.text_kinds import TooHard
from threatmodel.policy.proofs.texts import filled, find_text
from threatmodel.policy.rules import Rule

_BUILT_IN_GUARDS = (
    ("build", "read", ".env", "reading .env files asks"),
    ("build", OUTSIDE, "/etc/*", "paths outside the project ask"),
    ("plan", "edit", "README.md", "the plan agent cannot edit"),
)


def findings(
    policies: Sequence[OpencodePolicy], ruleset: RuleSet, shared: RuleSet
) -> Iterator[Finding]:
    """A rule for all agents is judged in `shared`, which lacks the rules of single agents."""
    agents = dict.fromkeys(entry_of(rule).agent for policy in policies for rule in policy.rules)
    standings = {name: Standing.at(ruleset, name or "build", NOWHERE) for name in agents}
    standings[None] = Standing.at(shared, "build", NOWHERE)
    for rule in (each for policy in policies for each in (*policy.overwritten, *policy.rules)):
        standing = standings.get(entry_of(rule).agent, standings[None])
        if found := misread(standing, rule) or _cancelled(standing, rule):
            yield found
            continue
        yield from _commands(standing, rule)
        if rule.effect == "deny":
            others = [
                each for name, each in standings.items() if name and standing is standings[None]
            ]
            yield from _softened([standing, *others], rule)
    yield from _lifted_guards(ruleset)


def _shown(found: Finding, witness: Call) -> Finding:
    return replace(found, witness=witness.to_json())


def _named(rule: Rule) -> str:
    return f"{rule.name} at {rule.location}" if rule.location else rule.name


def _plain_call(standing: Standing, rule: Rule) -> Call:
    key = entry_of(rule).key
    return standing.submitting(example(key), filled(standing.globs(rule)[-1]))


def _cancelled(standing: Standing, rule: Rule) -> Finding | None:
    """Merging dropped it, or later rules take all of its values, and the effect is another."""
    entry, call = entry_of(rule), _plain_call(standing, rule)
    steps = standing.steps(example(entry.key))
    at = next((at for at, step in enumerate(steps) if step.rule is rule), None)
    is_kept = any(each is rule for each in standing.ruleset.rules)
    decision = standing.decide(call)
    if decision.effect == rule.effect or decision.rule is None:
        return None
    if entry_of(decision.rule).key == OUTSIDE != entry.key:
        return None
    if at is not None:
        near = (step for step in steps[at + 1 :] if not _begin_apart(step.globs, steps[at].globs))
        later = tuple(glob for step in near for glob in step.globs)
        try:
            if find_text((steps[at].globs,), later) is not None:
                return None
        except TooHard:
            return None
    elif (
        is_kept and "*" in entry.key and not fits(as_globs(entry_of(decision.rule).key), entry.key)
    ):
        return None  # A wildcard key still covers other tools.
    looser = is_stricter(rule.effect, decision.effect)
    how = (
        "the last rule that fits wins" if is_kept else "a later value for the same key replaces it"
    )
    found = rule.finding(
        "shadowed-rule",
        "high" if looser else "medium",
        f"The rule {rule.name} never gives {rule.effect}: {how}. "
        f"The call shown gets {decision.effect} from {_named(decision.rule)}.",
        _restating(rule, decision) + " If the other is meant, remove this one.",
    )
    return _shown(found, call)


def _begin_apart(one: Globs, other: Globs) -> bool:
    """A quick proof that no value fits both patterns. The first glob of each is its shortest."""
    start, others_start = literal_runs(one[0])[0], literal_runs(other[0])[0]
    return not (start.startswith(others_start) or others_start.startswith(start))


def _restating(rule: Rule, decision: Decision) -> str:
    entry, winner = entry_of(rule), decision.rule
    if winner is None or winner.location is None or rule.location is None:
        return f"Write {as_json([entry._replace(pattern=entry.pattern or '*')])} in the last file."
    if winner.location.file == rule.location.file:
        if winner.id == rule.id:
            return f"Keep only {as_json([entry])}."
        return f"Put {as_json([entry])} after {winner.name}."
    # Said again in a later file, the same pattern would keep its early position.
    pattern = entry.pattern or "*"
    again = pattern.removesuffix(" *") + "*" if pattern.endswith("*") else f"{pattern}*"
    if entry.key not in WITH_PATTERNS:
        return f"Write {as_json([entry])} in {winner.location.file}."
    mended = as_json([entry._replace(pattern=again)])
    return f"Add {mended} last in {winner.location.file}; the same pattern would not move."


def _softened(standings: Sequence[Standing], rule: Rule) -> Iterator[Finding]:
    """A later rule cuts across a deny. An exception that lies wholly within it is meant."""
    entry = entry_of(rule)
    if entry.is_blanket:
        return
    for standing in standings:
        steps, own = standing.steps(entry.key), standing.globs(rule)
        start = next((at + 1 for at, step in enumerate(steps) if step.rule is rule), 0)
        for globs, later in steps[start:]:
            if later.effect == "deny" or not later.location or _begin_apart(own, globs):
                continue
            with suppress(TooHard):
                value = find_text((own, globs))
                if value is None or find_text((globs,), own) is None:
                    continue
                call = standing.submitting(entry.key, value)
                if (decision := standing.decide(call)).rule is later:
                    message = (
                        f"The rule {_named(later)} comes after {rule.name}, "
                        f"and gives {later.effect} to calls that fit both."
                    )
                    remedy = _restating(rule, decision)
                    yield _shown(rule.finding("softens-deny", "medium", message, remedy), call)
                    return


def _commands(standing: Standing, rule: Rule) -> Iterator[Finding]:
    entry = entry_of(rule)
    if not fits(as_globs(entry.key), "bash"):
        return
    shell, globs = shell_of(standing), standing.globs(rule)
    if rule.effect == "deny" and not entry.is_blanket:
        command = filled(globs[-1]).strip()
        remedy = f"Write {as_json([entry._replace(pattern=covering_glob(command))])} last."
        if found := evaded_deny(standing.ruleset, rule, command, shell.call, remedy):
            yield found
    elif rule.effect == "allow" and (entry.key == "bash" or not entry.is_blanket):
        call = any_program_through(shell, globs[-1])
        if call and standing.decide(call).rule is rule:
            yield _shown(_any_program(rule, str(call.args["command"])), call)


def _any_program(rule: Rule, command: str) -> Finding:
    entry = entry_of(rule)
    how = "run any program unasked"
    severity: Severity = "low" if entry.is_blanket else "high"
    asking = as_json([entry._replace(action="ask")])
    remedy = f"Write {asking}, and after it allow the whole commands that are needed."
    if START_UP_FILE in command:
        how, severity = f"write any file unasked, such as {START_UP_FILE}, which then runs", "low"
    elif "=" in command.split()[0]:
        spaced = entry._replace(pattern=f"{(entry.pattern or '').rstrip('*')} *")
        remedy = f"Write {as_json([spaced])}, with the space."
    message = f"The rule {rule.name} lets the agent {how}."
    return rule.finding("allows-any-program", severity, message, remedy)


def _lifted_guards(ruleset: RuleSet) -> Iterator[Finding]:
    """A blanket rule comes after opencode's own, and so replaces them unnoticed."""
    for agent, key, value, guard in _BUILT_IN_GUARDS:
        standing = Standing.at(ruleset, agent, NOWHERE)
        call = standing.submitting(key, value)
        decision, before = standing.decide(call), replace(standing, ruleset=RuleSet(BUILT_IN))
        steps = (step for step in standing.steps(key) if fits(step.globs, value))
        *_, (_, rule) = steps
        *_, (_, own) = (step for step in before.steps(key) if fits(step.globs, value))
        entry = entry_of(rule)
        is_meant = entry.key == OUTSIDE or entry.agent == "plan" or not entry.is_blanket
        if is_meant or not is_stricter(own.effect, decision.effect):
            continue
        severity: Severity = "medium" if decision.effect == "allow" else "low"
        mended = as_json([entry_of(own)])
        where = 'under "agent": {"plan": {"permission": ...}}' if agent == "plan" else "after it"
        message = f"The rule {rule.name} also overrides opencode's own rule that {guard}."
        remedy = f"Add {mended} {where}."
        yield _shown(rule.finding("undoes-default", severity, message, remedy, guard), call)
