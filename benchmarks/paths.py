"""Paths on a large synthetic company, against the plain loop on 15,000 calls.

    python -m benchmarks.paths [--times 10]

A division has 50 departments, 500 agents, 2,000 tools and about 500 rules. Its stores and
sub-agents join its departments in cycles, so nearly every source reaches nearly every sink.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import TypeVar

from benchmarks.plain_loop import loop_seconds
from benchmarks.workload import Json
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.workspace.load import load_workspace

DEPARTMENTS = 50
_T = TypeVar("_T")
_COMMAND = """
import atexit, sys, time
atexit.register(lambda: print(time.process_time(), file=sys.stderr))
from threatmodel.cli.main import main
main()
"""


def write_company(folder: Path, divisions: int, seed: int = 3) -> None:
    chance = random.Random(seed)
    tools = ["bash", "write", "webfetch", "send_email"]
    top = {"version": 1, "organization": "Synthetic", "rules": _rules("all", 50, tools, chance)}
    (folder / "departments").mkdir(parents=True)
    (folder / "organization.yaml").write_text(json.dumps(top, indent=1), encoding="utf-8")
    for division in range(divisions):
        names = [f"d{division}_{number}" for number in range(DEPARTMENTS)]
        for name in names:
            text = json.dumps(_department(name, names, chance), indent=1)
            (folder / "departments" / f"{name}.yaml").write_text(text, encoding="utf-8")


def _department(name: str, neighbours: list[str], chance: random.Random) -> Json:
    writers = ["stranger", "stranger", "partner", "employee", "system", "system"]
    sources = {
        f"source{n}": {"written_by": writer, "sensitive": n == 3}
        for n, writer in enumerate(writers)
    }
    sinks: Json = {
        f"sink{n}": {
            "outcome": f"Harm {n} is done",
            "severity": chance.choice(["low", "medium", "high", "critical"]),
            "tier": chance.choice(["automatic", "confirm", "confirm", "never"]),
        }
        for n in range(8)
    }
    for number in (0, 1):
        sinks[f"sink{number}"]["feeds"] = [f"{chance.choice(neighbours)}.source{4 + number}"]
    sinks["sink2"]["sends_out"] = sinks["sink3"]["sends_out"] = True
    sinks["sink7"] |= {"harness_config": True, "tier": "never"}
    tools: Json = {
        "bash": {"writes": ["sink4"]},
        "write": {"writes": ["sink0", {"sink": "sink7", "when": {"filePath": "*opencode.json"}}]},
        "webfetch": {"reads": ["source0"], "writes": [_to("sink2", ["url"], "url")]},
        "send_email": {"writes": [_to("sink3", ["to", "cc"], "email")]},
        "task": {"delegates_to": [f"{name}_agent{n}" for n in chance.sample(range(10), 2)]},
        "hand_over": {"delegates_to": [f"{chance.choice(neighbours)}_agent0"]},
        **{f"get_{name}_{n}": {"reads": [chance.choice(list(sources))]} for n in range(17)},
        **{f"set_{name}_{n}": {"writes": [f"sink{chance.randrange(7)}"]} for n in range(17)},
    }
    return {
        "department": name,
        "taint_sources": ["webfetch", *chance.sample([t for t in tools if "get" in t], 12)],
        "rules": [
            {"id": "ask", "match": {"tool": "set_*", "provenance": "untrusted"}, "effect": "ask"},
            {"id": "guard", "match": {"tool": f"set_{name}_1*"}, "effect": "deny"},
            *_rules(name, 7, list(tools), chance),
        ],
        "sources": sources,
        "sinks": sinks,
        "tools": tools,
        "agents": {f"{name}_agent{n}": {"tools": chance.sample(list(tools), 8)} for n in range(10)},
    }


def _to(sink: str, arguments: list[str], kind: str) -> Json:
    return {"sink": sink, "destination": {"argument": arguments, "kind": kind}}


def _rules(prefix: str, count: int, tools: list[str], chance: random.Random) -> list[Json]:
    def rule(number: int) -> Json:
        word = f"{prefix}-{number}".replace("_", "-")
        matches: list[Json] = [
            {"tool": "bash", "command": {"program": word, "args_any_of": ["push", "-*f*"]}},
            {"tool": "bash", "args": {"command": f"{word} status"}},
            {"tool": "write", "args": {"filePath": f"*/{word}/*"}},
            {"tool": "webfetch", "args": {"url": f"https://{word}.example/*"}},
            {"tool": "send_email", "args": {"to": f"{word}@corp.example"}},
            {"tool": chance.choice(tools)},
        ]
        match = chance.choice(matches) | chance.choice([{}, {"provenance": "untrusted"}])
        return {"id": word, "match": match, "effect": chance.choice(["allow", "ask", "deny"])}

    return [rule(number) for number in range(count)]


def timed(work: Callable[[], _T]) -> tuple[_T, float]:
    """All of it runs on one core, and processor time is not upset by other work."""
    start = process_time()
    return work(), process_time() - start


def command_time(folder: Path) -> float:
    """The processor time of `paths --format json`, from Python's start to its last line."""
    run = subprocess.run(
        [sys.executable, "-c", _COMMAND, "paths", "-w", str(folder), "--format", "json"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=True,
    )
    return float(run.stderr.split()[-1])


def measure(folder: Path, divisions: int, yardstick: float) -> float:
    write_company(folder, divisions)
    paths, library = timed(lambda: find_paths(load_workspace(folder)))
    summary = paths.summary()
    del paths
    command = command_time(folder)
    print(f"{divisions * DEPARTMENTS:,} departments: {summary}")
    for name, time in (("library", library), ("command", command)):
        print(f"  {name}: {time:.1f} s, {time / yardstick:.2f} of the loop")
    return command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=10, help="the larger size; 0 leaves it out")
    times = parser.parse_args().times
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        yardstick = loop_seconds()
        print(f"plain loop on 15,000 calls: {yardstick:.1f} s")
        small = measure(folder / "small", 1, yardstick)
        met = [_verdict("the command takes at most 1 of the loop", small <= yardstick)]
        if times:
            growth = measure(folder / "large", times, yardstick) / small
            claim = f"{times} times the size takes about as many times as long ({growth:.1f})"
            met.append(_verdict(claim, growth <= 1.2 * times))
    sys.exit(not all(met))


def _verdict(target: str, met: bool) -> bool:
    print(f"  target: {target}: {'met' if met else 'MISSED'}")
    return met


if __name__ == "__main__":
    main()
