"""Wishes as entries of a settings file, never looser than they are, and entries as wishes."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

from threatmodel.core.errors import InputError
from threatmodel.core.terms import EFFECTS, Effect
from threatmodel.policy.globs import STAR, Globs, is_literal, parse
from threatmodel.policy.languages.claude_code.changes import looser_settings
from threatmodel.policy.languages.claude_code.compiling import (
    EDITORS,
    READERS,
    SUBJECTS,
    Entry,
    command_globs,
    star_glob,
)
from threatmodel.policy.languages.claude_code.documents import ClaudeCodePolicy, read_settings
from threatmodel.policy.languages.claude_code.names import engine_name, own_tool
from threatmodel.policy.languages.claude_code.paths import PathPattern
from threatmodel.policy.languages.claude_code.settings import BYPASS, Settings, merged
from threatmodel.policy.languages.hook_lines import OUTLINE
from threatmodel.policy.wishes import ANY_MCP_TOOL, Wish, as_tuple

_SEEN = {"Bash": "command", "WebFetch": "url", "Agent": "subagent_type", "Skill": "name"}
_SEEN |= dict.fromkeys(("Read", *EDITORS), "filePath")
_OPERATORS = re.compile(r"\s*[|&;<>]+\s*")
_CREDENTIAL = re.compile(r'\{\n\s*("(?:name|path)": .*),\n\s*("mode": "\w+")\n\s*\}')
"""An entry of `sandbox.credentials`, which reads best on one line."""
_URL = re.compile(r"(?:https?|\*|http\*)://((?:\*\.)?[\w.-]+)(/.*)?", re.DOTALL)


def entries_for(
    wishes: Sequence[Wish], others: Sequence[Entry] = ()
) -> tuple[list[Entry], list[tuple[Wish, str]]]:
    """The entries, and what stands in for each wish that cannot be said exactly."""
    placed: list[tuple[Wish, str, Entry]] = []
    unsaid = []
    for wish in wishes:
        for name in as_tuple(wish.tools):
            texts, loss = _said(wish, name, own_tool(name, others), wishes)
            if loss and wish.effect == "allow":
                unsaid.append((wish, f"Nothing was written for {name}, since {loss}."))
                continue
            if loss:
                unsaid.append(
                    (wish, f"{', '.join(texts)} always gets {wish.effect}, since {loss}.")
                )
            if not wish.only_tainted:
                # An earlier wish that this one wholly overrides is not written.
                same = (wish.arguments,)
                placed = [
                    p for p in placed if p[1] != name or same not in (((),), (p[0].arguments,))
                ]
            stricter = [e for _, n, e in placed if n == name and _is_stricter(e, wish)]
            if blocking := [e for e in stricter if any(_may_overlap(e, text) for text in texts)]:
                first = blocking[0]
                words = f"{first.text} in {first.effect} still wins where both fit"
                unsaid.append((wish, f"{words}, since Claude Code takes the stricter rule."))
            placed += [(wish, name, Entry(text, wish.effect)) for text in texts]
    return list(dict.fromkeys(entry for *_, entry in placed)), list(dict.fromkeys(unsaid))


def with_entries(existing: str | None, entries: Iterable[Entry]) -> str:
    """A settings file that has these entries, and all that `existing` has."""
    permissions: dict[str, list[str]] = {}
    for entry in entries:
        permissions.setdefault(entry.effect, []).append(entry.text)
    return with_values(existing, {"permissions": permissions})


def with_settings(existing: str | None, policy: ClaudeCodePolicy) -> str:
    """A project's file is meant to be shared. In any other, the rest may hold secrets."""
    is_whole = policy.layer == "project" and OUTLINE not in json.dumps(policy.data.get("hooks"))
    keys = policy.data if is_whole else ("permissions", "sandbox", "disableAutoMode")
    return with_values(existing, {key: policy.data[key] for key in keys if key in policy.data})


def with_old_values(existing: str, text: str) -> str:
    """Where both files state a value, the old one stands unless the new one is the stricter."""
    old, new = (
        read_settings(each.removeprefix("\ufeff"), "settings.json", "local").data
        for each in (existing, text)
    )

    def settings(data: Any) -> Settings:
        return merged([read_settings(json.dumps(data), "settings.json", "user")])[0]

    for restored in _old_values(old, new):
        back = _merged(new, restored)
        before, after = settings(back), settings(new)
        # A sandbox lets commands run unasked, and is still the stricter setting.
        boxed = after.sandbox and not before.sandbox
        tightens = any(looser_settings(after, before)) and not any(looser_settings(before, after))
        if not (boxed or tightens):
            new, text = back, with_values(text, restored)
    return text


def _old_values(old: dict[str, Any], new: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Each value that was overridden, alone under its keys."""
    for key, value in old.items():
        if isinstance(value, dict) and isinstance(new.get(key), dict):
            yield from ({key: each} for each in _old_values(value, new[key]))
        elif value != new.get(key) and not isinstance(value, list):
            yield {key: value}


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    if isinstance(new, list):
        kept = list(old) if isinstance(old, list) else []
        kept += (each for each in new if each not in kept)
        return kept
    return _merged({}, new) if isinstance(new, dict) else new


def with_values(existing: str | None, *settings: dict[str, Any]) -> str:
    """A file with these values merged in. Lists are joined."""
    text = (existing or "").removeprefix("\ufeff")
    old = read_settings(text, "settings.json", "project")
    if old.problems:
        raise InputError(old.problems)
    data = reduce(_merged, settings, old.data)
    indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    written = json.dumps(data, indent=indent[1] if indent else 2, ensure_ascii=False)
    written = _CREDENTIAL.sub(r"{\1, \2}", written)
    return written.encode(errors="backslashreplace").decode() + "\n"


def as_wishes(settings: Settings) -> tuple[list[Wish], list[str]]:
    asking = ["bash", "webfetch", "websearch"]
    asking += ["edit", "write", "apply_patch"] * (settings.default_mode != "acceptEdits")
    never_asks = settings.never_asks or settings.default_mode == "dontAsk"
    wishes, left = [], []
    if settings.default_mode != BYPASS:
        effect: Effect = "deny" if never_asks else "ask"
        wishes.append(Wish(effect, ANY_MCP_TOOL, id="default-mode-mcp", tool_patterns=True))
        wishes.append(Wish(effect, tuple(asking), id="default-mode"))
        left.append(
            "Claude Code also asks about protected paths and files outside the "
            "project, and runs read-only commands. None of that is a rule in the file."
        )
    for entry in sorted(settings.entries, key=lambda each: EFFECTS.index(each.effect)):
        if said := _as_wishes(entry):
            wishes += said
        else:
            left.append(f"{entry.text} in {entry.effect} cannot be said in another language.")
    return wishes, left


def _is_stricter(entry: Entry, wish: Wish) -> bool:
    return EFFECTS.index(entry.effect) > EFFECTS.index(wish.effect)


def _may_overlap(entry: Entry, text: str) -> bool:
    one, other = (each.rstrip(")").partition("*")[0] for each in (entry.text, text))
    return one.startswith(other) or other.startswith(one)


def _said(wish: Wish, name: str, tool: str, wishes: Sequence[Wish]) -> tuple[list[str], str | None]:
    """Entries, and why they fit more calls than the wish does, if they do."""
    loss = "Claude Code's rules know nothing of taint" if wish.only_tainted else None
    allows = wish.effect == "allow"
    if name == "apply_patch" and allows:
        return [], None  # Claude Code has no such tool.
    seen = _SEEN.get(tool)
    if not seen and not allows and tool.startswith("mcp__"):
        seen = next((key for key, _ in wish.arguments if re.fullmatch(r"\w+", key)), None)
    globs = next((value for key, value in wish.arguments if key == seen), None)
    if len(wish.arguments) > (globs is not None):
        loss = f"its rules see {f'only the {seen}' if seen else 'no argument'} of {tool}"
    listed = (globs,) if isinstance(globs, str) else globs
    if listed is None or "*" in listed:
        return [tool], loss
    if tool in EDITORS:
        alike = (w for w in wishes if (w.effect, w.arguments) == (wish.effect, wish.arguments))
        if not {"edit", "write"} <= {each for w in alike for each in as_tuple(w.tools)}:
            loss = loss or "one path rule governs both Edit and Write"
    texts = []
    for glob in (each for each in listed if f"{each} *" not in listed or tool != "Bash"):
        specifier, why = _specifier(tool, seen or "", glob, allows, listed)
        quoted = re.sub(r"([()\\])", r"\\\1", specifier)
        own = "Edit" if tool in EDITORS else tool
        texts.append(tool if specifier in ("", "*") else f"{own}({quoted})")
        loss = loss or why
    return texts, loss


def _specifier(
    tool: str, key: str, glob: str, allows: bool, beside: Globs
) -> tuple[str, str | None]:
    tokens = [_plain(token) for token in parse(glob)]
    pattern = re.sub(r"\*+", "*", "".join(token or "*" for token in tokens))
    loss = "its patterns have only stars" if None in tokens else None
    if tool == "Bash":
        if _OPERATORS.search(pattern):
            stages = (stage.rstrip("* ") for stage in _OPERATORS.split(pattern))
            first = "" if re.match(r"[* ]*[<>]", pattern) else next(filter(None, stages), "")
            return f"{first}*", "each command of a line is matched by itself"
        # With one star, `x *` would fit a bare `x` too, and `x:*` would mean `x *`.
        doubled = pattern.endswith(":*") or (
            allows and pattern.endswith(" *") and glob[:-2] not in beside
        )
        return pattern + "*" * doubled, loss
    if tool == "WebFetch":
        url = _URL.fullmatch(pattern)
        if not url:
            return "", "its rules see only the host of an address"
        return f"domain:{url[1]}", loss if url[2] == "/*" else "its rules see only the host"
    if tool == "Read" or tool in EDITORS:
        return path_specifier(pattern, allows), loss
    return (pattern if tool in SUBJECTS else f"{key}:{pattern}"), loss


def _plain(token: object) -> str | None:
    """A glob's token in a pattern that has only stars. None if it cannot be written."""
    if token == STAR:
        return "*"
    return token if isinstance(token, str) else "[" if token == parse("[[]")[0] else None


def path_specifier(pattern: str, allows: bool) -> str:
    """A glob's star can stand for slashes, and that of a path rule cannot."""
    start = "//" if pattern[0] in "*/" else "~/" if pattern.startswith("~/") else "./"
    names = []
    for name in filter(None, pattern.removeprefix(start).replace("[", "\\[").split("/")):
        if name == "*":
            names.append("**")
            continue
        names += ["**"] * name.startswith("*")
        if not allows and (wide := re.match(r"\*?[^*]+\*", name)):
            names.append(wide[0])
            break
        names.append(name)
    # Without a slash in it, a name would be found at any depth.
    return ("/" if start == "./" and allows else start) + "/".join(names)


def _as_wishes(entry: Entry) -> list[Wish]:
    tool, specifier = engine_name(entry.tool), entry.specifier or ""
    if not entry.rules:
        return []
    if "*" in tool or entry.tool.count("__") == 1:
        # An allow for `mail_*` would also be for the tools of a server named `mail_out`.
        if entry.effect == "allow" or not entry.tool.startswith("mcp__"):
            return []
        pattern = tool if entry.tool.count("__") > 1 else f"{tool}_*"
        return [Wish(entry.effect, pattern, id=entry.text, tool_patterns=True)]
    if entry.is_bare:
        return [Wish(entry.effect, tool, id=entry.text)]
    tools, key, globs = (tool,), _SEEN.get(entry.tool, ""), command_globs(specifier)
    if entry.path:
        hides = entry.tool in READERS and entry.effect == "deny"
        names = ("read", "edit", "write") if hides else ("edit", "write")
        globs = _path_globs(entry.path, entry.effect == "allow")
        own = names if hides or entry.tool == "Edit" else tools
        return [Wish(entry.effect, own, ((key, globs),), id=entry.text)] if globs else []
    if entry.tool == "WebFetch" and specifier.startswith("domain:"):
        host = star_glob(specifier.removeprefix("domain:"))
        if entry.effect == "allow" and not is_literal(host):
            return []  # In a glob for a whole address, the star could stand for another host.
        globs = (
            (f"https://{host}/*", f"http://{host}/*") if entry.effect == "allow" else (f"*{host}*",)
        )
    elif entry.parameter and entry.tool != "Bash":
        key, globs = entry.parameter[0], (star_glob(entry.parameter[1]),)
    return [Wish(entry.effect, tools, ((key, globs),), id=entry.text)] if key else []


def _path_globs(path: PathPattern, allows: bool) -> Globs:
    text = "/".join(path.segments).replace("**/", "*")
    if not allows:
        return (f"*{text}".replace("**", "*"), f"*{text}/*".replace("**", "*"))
    # A glob that begins with a star, or an anchor that is not known, would reach other folders.
    starts = {"root": "/", "cwd": "", "top": ""}
    if path.anchor not in starts or not path.is_plain or (starts[path.anchor] + text)[:1] == "*":
        return ()
    return (starts[path.anchor] + text, f"{starts[path.anchor]}{text}/*")
