"""Wishes as Codex's rules, and its rules as wishes."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence

from threatmodel.core.errors import InputError
from threatmodel.core.masking import one_line
from threatmodel.core.terms import EFFECTS
from threatmodel.policy.globs import Globs, fits, is_literal, literal_runs, literal_text
from threatmodel.policy.languages.codex.prefixes import (
    Words,
    globs_of,
    one_way,
    pattern_of,
    prefix_rule,
    rule_line,
    spellings,
)
from threatmodel.policy.languages.codex.rule_files import RuleFile
from threatmodel.policy.languages.codex.scripts import SHELLS, plain_commands
from threatmodel.policy.languages.codex.session import Session
from threatmodel.policy.languages.native import Written
from threatmodel.policy.proofs.text_kinds import TooHard
from threatmodel.policy.proofs.texts import find_text
from threatmodel.policy.rules import Rule
from threatmodel.policy.wishes import Wish, as_tuple

Unsaid = list[tuple[Wish, str]]

UNSPLIT = prefix_rule((SHELLS,), "ask", "No other rule sees inside a line that Codex cannot split.")
_FOLDERS = ("/usr/bin", "/bin", "/usr/local/bin", "/opt/homebrew/bin")


def rules_for(wishes: Sequence[Wish]) -> tuple[list[Rule], Unsaid]:
    rules: list[Rule] = []
    unsaid: Unsaid = []
    for at, wish in enumerate(wishes):
        tools = as_tuple(wish.tools)
        notes = []
        if wish.effect != "allow" and set(tools) != {"bash"}:
            notes.append("Codex's rules cover only commands: set other tools in config.toml.")
        if fits(tools, "bash"):
            earlier = tuple(rules)
            made = (
                _allows(wish, wishes[at + 1 :], earlier) if wish.effect == "allow" else _stops(wish)
            )
            for words, note in made:
                rules += [prefix_rule(one_way(words), wish.effect, wish.reason)] if words else []
                notes += [note] if note else []
        if notes:
            unsaid.append((wish, " ".join(dict.fromkeys(notes))))
    if any(rule.effect != "allow" for rule in rules):
        rules.append(UNSPLIT)
    return list({rule.id: rule for rule in rules}.values()), unsaid


def _commands(wish: Wish) -> Globs:
    on_command = (as_tuple(globs) for key, globs in wish.arguments if fits((key,), "command"))
    return next(on_command, ("*",))


def _words(text: str) -> Words:
    commands = plain_commands(text)
    return commands[0] if len(commands) == 1 else ()


def _stops(wish: Wish) -> Iterator[tuple[Words, str | None]]:
    """The longest prefix that the wish's commands share, and how it differs from them."""
    for glob in _commands(wish):
        start = literal_runs(glob)[0]
        ends_word = glob == f"{start}*" and start[-1:].isalnum()
        whole = literal_text(glob) is not None or ends_word
        words = _words(start if whole else start.rpartition(" ")[0])
        if not words:
            yield (), f"Nothing is written for '{glob}': a rule needs a command's first words."
        elif ends_word:
            yield words, f"`{shlex.join(words)}` is matched only as whole words."
        elif glob not in globs_of([words]) or not {*globs_of([words])} <= {*_commands(wish)}:
            yield words, f"It holds for every command that starts with `{shlex.join(words)}`."
        else:
            yield words, None
        if words and wish.only_tainted:
            yield (), "It holds in every session, since Codex knows no taint."
        if words and len(wish.arguments) > 1:
            yield (), "It holds whatever the other arguments are."
        if words and wish.effect == "deny":
            yield (
                (),
                "A line that Codex cannot split, such as one with `2>&1`, is only asked about.",
            )


def _allows(
    wish: Wish, later: Sequence[Wish], earlier: Sequence[Rule]
) -> Iterator[tuple[Words, str | None]]:
    """An allow also lifts the sandbox, so one is written only if all that it covers is wished."""
    globs = _commands(wish)
    stricter = [
        each for each in later if each.effect != "allow" and fits(as_tuple(each.tools), "bash")
    ]
    # Those that become rules of their own will win anyway.
    lost = tuple(g for w in stricter for g in _commands(w) if not _stops_all(g, w))
    stopped = globs_of(spellings(pattern_of(r))[0] for r in earlier if r.effect != "allow")
    for glob in globs:
        words = _words(literal_runs(glob)[0])
        covered = globs_of([words])
        plain = words and not wish.only_tainted and len(wish.arguments) == 1
        if not plain or _meet(covered[1:], ("*",), globs) or _meet(covered, lost):
            yield (), f"No allow is written for '{glob}', so Codex's sandbox and approvals decide."
        elif _meet(covered, stopped):
            yield words, "An earlier, stricter rule still wins, as the strictest always does."
        else:
            yield words, f"`{shlex.join(words)}` also runs outside Codex's sandbox."


def _stops_all(glob: str, wish: Wish) -> bool:
    return any(words for words, _ in _stops(Wish(wish.effect, "bash", (("command", glob),))))


def _meet(one: Globs, other: Globs, no: Globs = ()) -> bool:
    try:
        return find_text((one, other), no) is not None
    except TooHard:
        return True


def write(title: str, rules: Sequence[Rule]) -> str:
    if setting := next((rule for rule in rules if not pattern_of(rule)), None):
        raise InputError(f"{setting.name} is a setting, which a .rules file cannot hold.")
    return "".join(f"{line}\n" for line in (f"# {one_line(title)}", *map(_line, rules)))


def _line(rule: Rule) -> str:
    return rule_line(pattern_of(rule), rule.effect, rule.reason)


def pin_line(program: str, paths: Words = ()) -> str:
    """Keeps a script of the same name from passing for the program."""
    listed = json.dumps(paths or [f"{folder}/{program}" for folder in _FOLDERS], ensure_ascii=False)
    return f"host_executable(name={json.dumps(program)}, paths={listed})"


def grant(wishes: Sequence[Wish], existing: str | None) -> Written:
    rules, unsaid = rules_for(wishes)
    old = RuleFile(existing or "", "the existing file")
    # A pin would also let `./git push` past a rule against `git push`.
    stopped = {n for r in (*old.rules, *rules) if r.effect != "allow" for n in pattern_of(r)[0]}
    programs = dict.fromkeys(pattern_of(rule)[0][0] for rule in rules if rule.effect == "allow")
    pinned = (p for p in programs if p not in stopped and re.fullmatch(r"\w[\w.+-]*", p))
    return Written(with_rules(existing, rules, [(each, ()) for each in pinned]), tuple(unsaid))


def with_rules(
    existing: str | None, rules: Sequence[Rule], pins: Sequence[tuple[str, Words]]
) -> str:
    """A file with those of the rules and pins that it lacks added at its end."""
    old = RuleFile(existing or "", "the existing file")
    if old.problems:
        raise InputError(old.problems)
    held = {(rule.effect, pattern_of(rule)) for rule in old.rules}
    lines = [_line(rule) for rule in rules if (rule.effect, pattern_of(rule)) not in held]
    lines += [pin_line(program, paths) for program, paths in pins if program not in old.pins]
    before = existing or "# Written by threatmodel. It belongs in .codex/rules/.\n"
    return before + "\n" * (not before.endswith("\n")) + "".join(f"{line}\n" for line in lines)


def wishes_of(session: Session) -> tuple[list[Wish], list[str]]:
    wishes = []
    unsaid = [f"Codex's sandbox ({session.sandbox}) is not a rule, and is not carried over."]
    if session.approval == "untrusted":
        wishes.append(Wish("ask", ("bash", "edit", "write", "apply_patch")))
    forced = ("rm -f*", "rm -rf*", "rm -Rf*", "rm * -f*", "rm *--force*")
    wishes.append(Wish("ask", "bash", (("command", forced),), id="forced-rm"))
    for rule in sorted(session.loaded.rules, key=lambda rule: EFFECTS.index(rule.effect)):
        effect = "deny" if (rule.effect, session.approval) == ("ask", "never") else rule.effect
        if pattern := pattern_of(rule):
            globs = globs_of(spellings(pattern))
            wishes.append(Wish(effect, "bash", (("command", globs),), reason=rule.reason))
        elif all(map(is_literal, rule.raw["tools"])):
            names = (t.replace("web_search", "websearch") for t in rule.raw["tools"])
            tools = tuple(each.removeprefix("mcp__").replace("__", "_", 1) for each in names)
            wishes.append(Wish(effect, tools, id=rule.id))
        else:
            unsaid.append(f"{rule.name} covers a whole server, whose tools are not known here.")
    if session.loaded.config.mcp_servers:
        unsaid.append("Codex asks about MCP tools that are not marked read-only. No rule says so.")
    return wishes, unsaid
