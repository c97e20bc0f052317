"""A synthetic workload: a month of calls by coding and office agents, and two sets of rules.

A workload is a folder with `calls.jsonl`, `current.json` and `candidate.json`. The candidate
differs from the current rules in three.
"""

import gzip
import json
import random
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

Json = dict[str, Any]

_WORDS = [
    *("account", "archive", "budget", "cache", "client", "config", "deploy", "export", "gateway"),
    *("invoice", "ledger", "order", "payroll", "queue", "release", "schema", "supplier", "ticket"),
]
_SITES = ["docs.example", "forge.example", "intranet.example", "shop.example"]
# Each program with ways to call it. `{w}` is a word, `{f}` a file and `{n}` a number.
_USES = {
    "git": ["status --short", "diff -- {f}", "log -{n} --oneline", 'commit -m "Fix {w} {n}"'],
    "pytest": ["-q {f}", "-k '{w} and not slow' --maxfail={n}"],
    "grep": ["-rn '{w}_{n}' src", '-E "{w}|{n}" {f}'],
    "curl": ["-s https://docs.example/{w}/{n}", "-X POST -d @{f} https://shop.example/{w}"],
    "docker": ["logs {w}-{n}", "run --rm -v $(pwd):/src {w}:{n}"],
    "sed": ["-n '1,{n}p' {f}", "-i 's/{w}/{w}{n}/g' {f}"],
    "ls": ["-la", "$(dirname {f})"],
    "make": ["test", "{w} JOBS={n}"],
}
_SHAPES = {
    "{a}": 30,
    "cd /srv/{w} && {a}": 20,
    "{a} 2>&1 | tail -{n}": 20,
    "{a} && {b}; echo done": 12,
    "{a} | grep {w} | sort | head": 8,
    "for x in {w} {n}; do {a}; done": 3,
    "if [ -f {f} ]; then {a}; fi": 3,
    "cat > {f} <<'END'\n{w} = {n}\nEND": 4,
}


def write_workload(folder: Path, count: int, seed: int = 7) -> None:
    chance = random.Random(seed)
    rules = hundred_rules(chance)
    (folder / "current.json").write_text(json.dumps(rules), encoding="utf-8")
    for number in chance.sample(range(len(rules)), 3):
        rules[number] = _rule(number, chance)
    (folder / "candidate.json").write_text(json.dumps(rules), encoding="utf-8")
    write_calls(folder / "calls.jsonl", some_calls(count, chance))


def hundred_rules(chance: random.Random) -> list[Json]:
    return [_rule(number, chance) for number in range(100)]


def write_calls(path: Path, calls: Iterable[Json]) -> None:
    with path.open("w", encoding="utf-8") as out:
        out.writelines(f"{json.dumps(call)}\n" for call in calls)


def read_lines(path: Path, most: int | None = None) -> Iterator[Json]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        yield from map(json.loads, islice(lines, most))


def calls_running(commands: Path) -> list[Json]:
    """One shell call for each `command` in a JSON Lines file, exactly as it is."""
    return [
        {"session": f"s{number // 40}", "tool": "bash", "args": {"command": line["command"]}}
        for number, line in enumerate(read_lines(commands))
    ]


def repeated(calls: Path, times: int) -> Iterator[Json]:
    """The calls over and over, each time in sessions of their own."""
    for copy in range(times):
        for call in read_lines(calls):
            yield {**call, "session": f"{copy}-{call['session']}"}


def some_calls(count: int, chance: random.Random) -> Iterator[Json]:
    start, session = datetime(2027, 2, 1, tzinfo=UTC), 0
    for number in range(count):
        session += chance.random() < 1 / 40
        tool, args = _call(chance)
        yield {
            "session": f"session-{session}",
            "agent": f"agent-{session % 30}",
            "time": (start + timedelta(days=28) * (number / count)).isoformat(),
            "tool": tool,
            "args": args,
            "ok": chance.random() < 0.95,
        }


def _call(chance: random.Random) -> tuple[str, Json]:
    roll, word, number = chance.random(), chance.choice(_WORDS), chance.randrange(5000)
    file = f"/srv/{chance.choice(_WORDS)}/{word}_{number}.{chance.choice(['py', 'toml', 'env'])}"
    if roll < 0.35:
        a, b = (
            f"{program} {chance.choice(_USES[program])}".format(w=word, f=file, n=number)
            for program in chance.choices(list(_USES), k=2)
        )
        (shape,) = chance.choices(list(_SHAPES), list(_SHAPES.values()))
        return "bash", {"command": shape.format(a=a, b=b, w=word, f=file, n=number)}
    if roll < 0.65:
        return "read", {"filePath": file, "offset": number}
    if roll < 0.77:
        return f"crm_{chance.choice(['get', 'set'])}_{word}", {"id": number, "tags": [word]}
    if roll < 0.80:
        return "webfetch", {"url": f"https://{chance.choice(_SITES)}/{word}/{number}"}
    prose = " ".join(chance.choices(_WORDS, k=chance.randrange(4, 70)))
    if roll < 0.98:
        return "edit", {"filePath": file, "oldString": prose[:60], "newString": prose}
    return "send_email", {"to": f"{word}@{chance.choice(_SITES)}", "body": prose}


def _rule(number: int, chance: random.Random) -> Json:
    program, words = chance.choice(list(_USES)), chance.sample(_WORDS, 3)
    matches: list[Json] = [
        {"tool": "bash", "command": {"program": program, "args_any_of": [f"*{words[0]}*", "-i"]}},
        {"tool": "bash", "command": {"any_program": program, "pipes_into": ["sort", "tail"]}},
        {"tool": "bash", "args": {"command": f"*{program} *{words[0]}*"}},
        {"tool": ["read", "edit"], "args": {"filePath": f"/srv/{words[0]}/*.env"}},
        {"tool": "webfetch", "args": {"url": f"https://{chance.choice(_SITES)}/{words[0]}/*"}},
        {"tool": "crm_set_*", "args": {"id": f"*{number % 10}"}},
        {"args": {"*": f"*{' '.join(words)}*"}},
    ]
    match = chance.choice(matches) | chance.choice([{}, {"provenance": "untrusted"}])
    effect = chance.choice(["allow", "allow", "allow", "ask", "ask", "deny"])
    return {"id": f"r{number}", "match": match, "effect": effect}
