"""The workload's calls as each harness would record them, with a hundred rules in its language."""

import json
import random
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from benchmarks import workload
from benchmarks.workload import Json
from threatmodel.policy.call import Call
from threatmodel.policy.languages.native import NativeLanguage

_PROGRAMS = ("git", "pytest", "grep", "curl", "docker", "sed", "make", "npm", "cargo", "gh")
_NEXT_WORDS = ("status", "diff", "log", "commit", "-q", "-s", "-X", "run", "logs", "test")

Prefixes = list[tuple[str, str]]
"""Each with its effect."""


def _claude_code(rules: Prefixes) -> str:
    lists = {
        effect: [f"Bash({prefix} *)" for prefix, own in rules if own == effect]
        for effect in ("allow", "ask", "deny")
    }
    return json.dumps({"permissions": lists})


def _opencode(rules: Prefixes) -> str:
    return json.dumps({"permission": {"bash": {f"{prefix} *": effect for prefix, effect in rules}}})


def _codex(rules: Prefixes) -> str:
    words = {"allow": "allow", "ask": "prompt", "deny": "forbidden"}
    return "".join(
        f'prefix_rule(pattern={json.dumps(prefix.split())}, decision="{words[effect]}")\n'
        for prefix, effect in rules
    )


_WRITERS: dict[str, Callable[[Prefixes], str]] = {
    "claude-code": _claude_code,
    "opencode": _opencode,
    "codex": _codex,
}


def write_native(language: NativeLanguage, calls: Path, folder: Path) -> tuple[Path, Path, Path]:
    """The calls, the current rules, and a candidate that differs from those in three."""
    chance = random.Random(7)
    effects = ["allow", "allow", "allow", "ask", "ask", "deny"]
    rules = [(f"{a} {b}", chance.choice(effects)) for a in _PROGRAMS for b in _NEXT_WORDS]
    changed = [(prefix, "ask" if effect == "deny" else "deny") for prefix, effect in rules[:3]]
    own, current, candidate = (
        folder / f"{language.name}-{name}"
        for name in ("calls.jsonl", language.file_name, f"new-{language.file_name}")
    )
    workload.write_calls(own, _as_made_by(language, workload.read_lines(calls)))
    current.write_text(_WRITERS[language.name](rules), encoding="utf-8")
    candidate.write_text(_WRITERS[language.name](changed + rules[3:]), encoding="utf-8")
    return own, current, candidate


def _as_made_by(language: NativeLanguage, calls: Iterable[Json]) -> Iterator[Json]:
    for call in calls:
        own = language.own_call(Call(call["tool"], call["args"]))
        place = {"harness": language.name, "cwd": "/srv", "home": "/home/user"}
        yield call | {"tool": own.tool, "args": own.args} | place
