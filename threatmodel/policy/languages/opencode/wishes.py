"""Wishes as opencode's entries, never looser than they are, and its rules as wishes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from threatmodel.policy.globs import STAR, Globs, fits, is_literal, literal_runs, parse
from threatmodel.policy.languages.opencode.entries import (
    ACTION_ONLY,
    OUTSIDE,
    Entry,
    as_globs,
    entry_of,
)
from threatmodel.policy.languages.opencode.requests import EDITORS, SUBMITS, key_of
from threatmodel.policy.languages.opencode.standing import is_stricter
from threatmodel.policy.rules import Rule
from threatmodel.policy.wishes import Wish, as_tuple, mcp_pattern

BETWEEN_COMMANDS = re.compile(r"(\|\|?|&&|;)")

_TOOLS = (*SUBMITS, "todowrite", "lsp")
_NOT_FROM_THE_ROOT = ("/", "~", "$", "./", "*/", "**/")


class Said(NamedTuple):
    patterns: tuple[str, ...]
    loss: str | None = None
    """Why these patterns are not exactly the wish. They then fit more calls than it does."""


def entries_for(wishes: Sequence[Wish]) -> tuple[list[Entry], list[tuple[Wish, str]]]:
    """Entries in last-match order, and what stands in for each wish that cannot be said."""
    placed: list[tuple[Entry, str]] = []
    unsaid = []
    for wish in wishes:
        alike = (w for w in wishes if (w.effect, w.arguments) == (wish.effect, wish.arguments))
        tools = {tool for each in alike if not each.only_tainted for tool in as_tuple(each.tools)}
        for tool in as_tuple(wish.tools):
            patterns, loss = _said(wish, tool)
            if tool in EDITORS and not tools >= {"edit", "write"}:
                loss = loss or "one key governs edit, write and apply_patch"
            if loss and wish.effect == "allow":
                unsaid.append((wish, f"Nothing was written for {tool}, since {loss}."))
                continue
            key = key_of(tool)
            if loss:
                shown = ", ".join(f"'{pattern}'" for pattern in patterns)
                unsaid.append(
                    (wish, f"'{key}' always gets {wish.effect} on {shown}, since {loss}.")
                )
            # What fits more than the wish does must not loosen an earlier entry.
            kept = [
                (entry, owner)
                for entry, owner in placed
                if entry.key == key and is_stricter(entry.action, wish.effect)
                if loss or owner not in tools
            ]
            placed += [(Entry(key, pattern, wish.effect), tool) for pattern in patterns] + kept
            placed = list(reversed(dict.fromkeys(reversed(placed))))
    return [entry for entry, _ in placed], list(dict.fromkeys(unsaid))


def one_command(pattern: str) -> str:
    """For a pattern that spans several commands, one that fits the first that it names."""
    stages = BETWEEN_COMMANDS.split(pattern)[::2]
    return next((stage.lstrip().rstrip("* ") for stage in stages if stage.strip("* ")), "") + "*"


def last_name(pattern: str) -> str:
    """A path's pattern from its last fixed name on, which is true of it from any folder above."""
    names = pattern.split("/")[1:]
    last = max((at for at, each in enumerate(names) if each.strip("*")), default=0)
    return "/".join(names[last:])


def _said(wish: Wish, tool: str) -> Said:
    name = None if tool in (*ACTION_ONLY, "apply_patch") else SUBMITS.get(tool)
    seen = [globs for key, globs in wish.arguments if key == name]
    loss = "opencode's rules know nothing of taint" if wish.only_tainted else None
    if len(wish.arguments) > len(seen[:1]):
        loss = f"its rules see {f'only the {name}' if name else 'no argument'} of {tool}"
    globs = ("*",) if not seen else (seen[0],) if isinstance(seen[0], str) else seen[0]
    patterns: list[str] = []
    for glob in globs:
        some, why = _patterns(glob, name, wish)
        if glob.endswith(" *") and glob[:-2] not in globs and wish.effect != "deny":
            some = tuple(f"{each}*" for each in some)  # One star would fit the bare command too.
        if f"{glob} *" not in globs:
            patterns += some
        loss = loss or why
    return Said(tuple(dict.fromkeys(patterns)), loss)


def _patterns(glob: str, name: str | None, wish: Wish) -> Said:
    runs, stars = literal_runs(glob), parse(glob).count(STAR)
    pattern = re.sub(r"\[!?+\]?+[^\]]*+\]", lambda m: "[" if m[0] == "[[]" else "?", glob)
    loss = None
    if len(runs) - 1 != stars + glob.count("?") or pattern.count("?") != glob.count("?"):
        loss = "its patterns have no sets of characters"
    if "{env:" in pattern or "{file:" in pattern:
        pattern, loss = pattern.replace("{", "?"), "opencode would fill in the braces"
    if name == "command" and BETWEEN_COMMANDS.search(pattern):
        return Said((one_command(pattern),), "each command of a line is matched by itself")
    if name == "filePath" and pattern.startswith(_NOT_FROM_THE_ROOT):
        if pattern.startswith("*"):
            rest = pattern.partition("/")[2]
            return Said((pattern,) if wish.effect == "allow" else (rest, pattern), loss)
        rest = last_name(pattern)
        return Said((rest, f"*/{rest}"), "files are named from the git root")
    return Said((pattern,), loss)


def as_wishes(rules: Sequence[Rule], agent: str) -> tuple[list[Wish], list[str]]:
    """For one agent. opencode's opening `*: allow` is every language's default, and left out."""
    wishes, left = [], []
    for rule in rules[1:]:
        entry = entry_of(rule)
        if entry.agent not in (None, agent):
            left += [f"{rule.name} is only for that agent."] * bool(rule.location)
            continue
        keys = as_globs(entry.key)
        tools = [tool for tool in _TOOLS if fits(keys, key_of(tool))]
        if entry.key in (OUTSIDE, "doom_loop"):
            if rule.location or (entry.is_blanket and entry.agent is None):
                left.append(f"{rule.name} is about no one tool.")
        elif entry.is_blanket and entry.action != "allow" and (pattern := mcp_pattern(entry.key)):
            wishes.append(Wish(rule.effect, pattern, id=rule.id, tool_patterns=True))
        elif not all(map(is_literal, keys)):
            left.append(f"{rule.name} also covers MCP tools, which cannot be listed.")
        elif not tools and rule.location and entry.key not in EDITORS:
            tools = [entry.key]
        if entry.is_blanket and tools:
            wishes.append(Wish(rule.effect, tuple(tools), id=rule.id))
            continue
        for tool in tools:
            if globs := _argument_globs(entry, tool):
                wishes.append(Wish(rule.effect, tool, ((SUBMITS[tool], globs),), id=rule.id))
            else:
                left.append(f"{rule.name} cannot be said of {tool}.")
    return wishes, left


def _argument_globs(entry: Entry, tool: str) -> Globs:
    globs = as_globs(entry.pattern or "")
    if tool not in SUBMITS or (tool == "apply_patch" and entry.action == "allow"):
        return ()
    if tool == "apply_patch":
        return tuple(f"*File:*{glob}\n*" for glob in globs)
    if SUBMITS[tool] == "filePath" and entry.action != "allow":
        return (*globs, *(f"*/{glob}" for glob in globs if not glob.startswith("*")))
    return globs
