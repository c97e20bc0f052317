"""Write the example company's synthetic traces: `python tools/make_sample_traces.py [FOLDER]`.

Each file in scenarios/ is one department's table, and becomes one trace file. It has

    values      lists to draw from, once a session; `$name` in an argument is the value drawn,
                `$number` a serial number and `$$` a dollar sign
    scenarios   each with its `story`, its `agent`, how many `sessions` play it, and its `calls`;
                `at_night: true` moves it out of office hours

A call is `TOOL: {ARGUMENTS}`. Beside that it may have `chance` (how often it is made),
`fails: true`, `attack: true`, the `prompt` that the user typed before it, and its `result`.
"""

import json
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from string import Template
from typing import Any

import yaml

SCENARIOS = Path(__file__).parent / "scenarios"
SAMPLES = Path(__file__).parent.parent / "sample_traces"
SEED = 1
FIRST_MONDAY = datetime(2026, 11, 2, tzinfo=UTC)
WEEKS = 4
CALL_OPTIONS = {"chance", "fails", "attack", "prompt", "result"}

Record = dict[str, Any]


def start_time(scenario: Record, random: Random) -> datetime:
    """A moment on a weekday, in office hours or in the small hours."""
    first, last = (1, 4) if scenario.get("at_night") else (8, 17)
    return FIRST_MONDAY + timedelta(
        weeks=random.randrange(WEEKS),
        days=random.randrange(5),
        seconds=random.randrange(first * 3600, last * 3600),
    )


def fill(argument: Any, values: Record) -> Any:
    """Put the session's values into an argument. A lone `$name` keeps the value's type."""
    if not isinstance(argument, str):
        return argument
    if argument.startswith("$") and argument[1:] in values:
        return values[argument[1:]]
    return Template(argument).substitute(values)


def play(scenario: Record, values: Record, time: datetime, random: Random) -> Iterator[Record]:
    """The calls of one session."""
    attacked = any(call.get("attack") for call in scenario["calls"])
    for call in scenario["calls"]:
        if random.random() >= call.get("chance", 1):
            continue
        (tool,) = call.keys() - CALL_OPTIONS
        time += timedelta(seconds=random.randrange(3, 45))
        record = {
            "agent": scenario["agent"],
            "time": time.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "tool": tool,
            "args": {name: fill(argument, values) for name, argument in call[tool].items()},
        }
        record |= {name: fill(call[name], values) for name in ("prompt", "result") if name in call}
        if call.get("fails"):
            record["ok"] = False
        # The rest of an attacked session has no label, or it would count as honest work too.
        if call.get("attack"):
            record["label"] = "attack"
        elif not attacked:
            record["label"] = "benign"
        yield record


def department_calls(department: str, table: Record) -> list[Record]:
    """Four weeks of one department's calls, in the order issued."""
    # Each department has its own stream, so that adding one leaves the others' files as they are.
    random = Random(f"{SEED}:{department}")
    plan = [
        (start_time(scenario, random), scenario)
        for scenario in table["scenarios"]
        for _ in range(scenario["sessions"])
    ]
    plan.sort(key=lambda entry: entry[0])
    calls = []
    for serial, (start, scenario) in enumerate(plan, start=1):
        values = {name: random.choice(choices) for name, choices in table["values"].items()}
        values["number"] = 4000 + serial
        session = {"session": f"{department}-{serial:03}"}
        calls += [session | call for call in play(scenario, values, start, random)]
    return sorted(calls, key=lambda call: call["time"])


def write_samples(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in sorted(SCENARIOS.glob("*.yaml")):
        calls = department_calls(file.stem, yaml.safe_load(file.read_bytes()))
        lines = "".join(json.dumps(call, separators=(",", ":")) + "\n" for call in calls)
        (folder / f"synthetic-{file.stem}.jsonl").write_text(lines, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]) if len(sys.argv) > 1 else SAMPLES)
