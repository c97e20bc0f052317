"""For lint: entries that opencode does not read as they seem, each with what was meant."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from threatmodel.core.findings import Finding
from threatmodel.core.terms import Severity
from threatmodel.policy.call import Call
from threatmodel.policy.languages.opencode.commands import CHANGES_FOLDER
from threatmodel.policy.languages.opencode.entries import (
    ACTION_ONLY,
    OUTSIDE,
    WITH_PATTERNS,
    Entry,
    as_globs,
    entry_of,
    with_home,
)
from threatmodel.policy.languages.opencode.places import within
from threatmodel.policy.languages.opencode.standing import Standing, is_stricter
from threatmodel.policy.languages.opencode.wishes import BETWEEN_COMMANDS, last_name, one_command
from threatmodel.policy.proofs.texts import filled
from threatmodel.policy.rules import Rule

_KEYS = (*WITH_PATTERNS, *ACTION_ONLY)
_OTHER_NAMES = {
    **dict.fromkeys(("write", "patch", "apply_patch", "multiedit"), "edit"),
    **{"shell": "bash", "fetch": "webfetch", "web_fetch": "webfetch", "web_search": "websearch"},
}
_NO_COMMANDS = (*CHANGES_FOLDER, "export", "declare", "unset", "local", "readonly", "[", "[[")
_ALTERNATIVES = re.compile(r"(?<!\$)\{([^{},]*+(?:,[^{},]*+)++)\}")


class Misreading(NamedTuple):
    cause: str
    meant: Call
    """A call that the entry seems to cover."""
    mended: Sequence[Entry] = ()
    advice: str = "Remove it."
    """For an entry that cannot be mended."""
    is_dead: bool = True


def as_json(entries: Sequence[Entry]) -> str:
    """Entries of one key, as they are written in a file."""
    value = (
        entries[0].action if entries[0].pattern is None else {e.pattern: e.action for e in entries}
    )
    return json.dumps({entries[0].key: value}, ensure_ascii=False)[1:-1]


def example(pattern: str | None) -> str:
    return filled(as_globs(pattern or "*")[-1])


def misread(standing: Standing, rule: Rule) -> Finding | None:
    """It counts only if the call that was meant is decided by something else."""
    entry = entry_of(rule)
    for cause, meant, mended, advice, is_dead in _misreadings(standing, entry):
        decision = standing.decide(meant)
        if decision.rule is rule or (decision.effect == rule.effect and not is_dead):
            continue
        severity: Severity = "low"
        if decision.effect != rule.effect:
            severity = "high" if is_stricter(rule.effect, decision.effect) else "medium"
        fault = "has no effect" if is_dead else "misses calls that it seems to cover"
        outcome = f" The call shown gets {decision.effect}." * (decision.effect != rule.effect)
        found = rule.finding(
            "never-matches" if is_dead else "misread-value",
            severity,
            f"The rule {rule.name} {fault}: {cause}.{outcome}",
            f"Write {as_json(mended)}." if mended else advice,
        )
        return replace(found, witness=meant.to_json())
    return None


def _misreadings(standing: Standing, entry: Entry) -> Iterator[Misreading]:
    key, pattern = entry.key, entry.pattern or "*"
    meaning = partial(_meaning, standing, entry)
    yield from _keys(standing, entry)
    if key not in _KEYS or entry.is_blanket:
        return
    if pattern != pattern.strip() and pattern.strip():
        yield meaning("the space at its edge must match too", pattern.strip())
    if found := _ALTERNATIVES.search(pattern):
        each = (pattern.replace(found[0], one, 1) for one in found[1].split(","))
        yield meaning("braces are plain text, not alternatives", *each, is_dead=key != "bash")
    if key == "bash":
        if pattern.endswith(":*") and not re.search(r"\b(run|yarn|pnpm|rake|task|just) ", pattern):
            yield meaning("the colon is plain text here", f"{pattern[:-2]} *", is_dead=False)
        yield from _commands(standing, entry, pattern)
    elif key in ("read", "edit"):
        if pattern.startswith(("**/", "*/")) and (rest := pattern.partition("/")[2]).strip("*"):
            yield meaning("at the project's top there is no slash", rest, pattern, is_dead=False)
        if pattern.endswith("/"):
            yield meaning("a folder's name does not cover its files", f"{pattern}*")
        yield from _paths(standing, entry, pattern)
    elif key == OUTSIDE:
        yield from _folders(standing, entry, pattern)
    elif key == "grep" and re.search(r"^\*+[./]|/\*+$|^\.env", pattern):
        meant = standing.call("grep", pattern="KEY", path=example(pattern))
        advice = 'No rule keeps grep from a file in the project. Write "grep": "ask".'
        cause = "grep's rules see the text searched for, not the path"
        yield Misreading(cause, meant, advice=advice, is_dead=False)


def _meaning(
    standing: Standing, entry: Entry, cause: str, *patterns: str, is_dead: bool = True
) -> Misreading:
    meant = standing.submitting(entry.key, example(with_home(patterns[0], standing.place.home)))
    mended = [entry._replace(pattern=each) for each in patterns]
    return Misreading(cause, meant, mended, is_dead=is_dead)


def _folders(standing: Standing, entry: Entry, pattern: str) -> Iterator[Misreading]:
    if not pattern.startswith(("/", "~", "$HOME", "*", "?", "{")) and pattern[1:2] != ":":
        meant = standing.submitting(OUTSIDE, standing.place.absolute(pattern).rstrip("/*"))
        advice = "Begin it with / or ~/. A folder in the project needs no such rule."
        yield Misreading("folders are matched by their full path", meant, advice=advice)
    elif not pattern.endswith(("*", "?")):
        cause = "a folder is matched with /* after it"
        yield _meaning(standing, entry, cause, f"{pattern.rstrip('/')}/*")


def _keys(standing: Standing, entry: Entry) -> Iterator[Misreading]:
    key = entry.key
    meant = _OTHER_NAMES.get(key.lower(), key.lower())
    if meant != key and meant in _KEYS:
        call = standing.submitting(meant, example(entry.pattern))
        yield Misreading(f"opencode's key for this is '{meant}'", call, [entry._replace(key=meant)])
    elif found := re.fullmatch(r"mcp__(.+?)(?:__(.+))?", key):
        mended = entry._replace(key=f"{found[1]}_{found[2] or '*'}")
        cause = "an MCP tool's key is its server and its name, joined by one underscore"
        yield Misreading(cause, standing.call(example(mended.key)), [mended])
    elif (key == "lsp" or key not in _KEYS) and "*" not in key and (entry.pattern or "").strip("*"):
        call = standing.call(key, value=example(entry.pattern))
        if key == "lsp" or "_" in key:  # A plugin's tool may submit values of its own.
            whole = as_json([entry._replace(pattern=None, action="ask")])
            advice = f"Decide the whole tool, as in {whole}."
            yield Misreading("rules see no argument of this tool", call, advice=advice)


def _commands(standing: Standing, entry: Entry, pattern: str) -> Iterator[Misreading]:
    meant = standing.submitting("bash", example(pattern))
    if pattern.split(" ")[0] in _NO_COMMANDS:
        yield Misreading(f"opencode puts {pattern.split(' ')[0]} to no bash rule", meant)
    elif BETWEEN_COMMANDS.search(pattern) and not re.search(r"""['"\\]""", pattern):
        cause = "each command of a line is matched by itself, without what joins them"
        mended = [] if entry.action == "allow" else [entry._replace(pattern=one_command(pattern))]
        yield Misreading(cause, meant, mended, "Allow each command by itself.", is_dead=False)


def _paths(standing: Standing, entry: Entry, pattern: str) -> Iterator[Misreading]:
    if not pattern.startswith(("/", "~/", "$HOME", "./")):
        return
    place = standing.place
    path = place.absolute(with_home(pattern, place.home), place.top)
    if within(path, place.top):
        mended = [entry._replace(pattern=place.relative(path))]
    elif entry.action == "allow":
        folder = pattern if pattern.endswith("*") else f"{pattern.rpartition('/')[0]}/*"
        mended = [entry._replace(key=OUTSIDE, pattern=folder)]
    else:
        # A full path may well lead into the project, whose folder is not known here.
        rest = last_name(pattern) if pattern[0] == "/" else pattern.partition("/")[2]
        mended = [entry._replace(pattern="*" + rest.lstrip("*"))]
    meant = standing.submitting(entry.key, example(path))
    yield Misreading("a file is matched by its path from the git root", meant, mended)
