"""Times reading a synthetic audit log, against only parsing its rows with `json`.

    python -m benchmarks.audit_log [--rows 10000000] [--shape pages]

Exits 1 if reading takes too long or too much memory.
"""

import argparse
import csv
import json
import random
import subprocess
import sys
import tempfile
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks import workload
from benchmarks.replay import Report, timed
from benchmarks.workload import Json

TIMES_JSON = 2.3
GIGABYTES = 4

# In a process of its own, so that its peak is that of reading alone.
_READ = """
import resource, sys, time
from threatmodel.traces.read import read_traces
start = time.perf_counter()
calls = len(read_traces(sys.argv[1]))
print(calls, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
_SESSIONS_AT_ONCE = 20
_PREVIEW = 2_000
_PAGE = 500


def some_rows(count: int, chance: random.Random) -> Iterator[Json]:
    """Rows as `GET /audit` shows them, oldest first, of sessions that run side by side."""
    start = datetime(2027, 2, 1)
    for seq, (call, action, details) in enumerate(islice(_events(count, chance), count), 1):
        yield {
            "id": str(uuid.UUID(int=chance.getrandbits(128))),
            "action": action,
            "entity_type": "agent",
            "entity_id": call["agent"],
            "entity_name": call["tool"],
            "company_id": "example-co",
            "user_id": None,
            "details": {"seq": seq, **details},
            "created_at": (start + timedelta(microseconds=51_234 * seq)).isoformat(),
        }


def _events(count: int, chance: random.Random) -> Iterator[tuple[Json, str, Json]]:
    calls = workload.some_calls(count, chance)
    lanes: list[deque[tuple[Json, str, Json]]] = [deque() for _ in range(_SESSIONS_AT_ONCE)]
    while True:
        lane = lanes[number := chance.randrange(_SESSIONS_AT_ONCE)]
        if not lane:
            call = next(calls)
            session = int(call["session"].removeprefix("session-")) // _SESSIONS_AT_ONCE
            call |= {"session": f"ses_{session}_{number}", "agent": f"agent-{number}"}
            lane += ((call, *each) for each in _events_of(call, chance))
        yield lane.popleft()


def _events_of(call: Json, chance: random.Random) -> Iterator[tuple[str, Json]]:
    effect = chance.choices(["allow", "ask", "deny"], [90, 8, 2])[0]
    common = {"session_ref": call["session"], "provenance": "trusted"}
    decision = {"effect": effect, "reason": "a rule", "matched_rule": f"rule-{effect}"}
    decision |= {"mode": "enforce", "enforced": effect == "deny", "fail_closed": False}
    yield "policy_decision", decision | {"source": "workstation", **common}
    event = {"args_preview": json.dumps(call["args"])[:_PREVIEW], **common}
    event |= dict.fromkeys(("result_preview", "decision", "error", "client_ts"))
    yield "tool_event", event | {"phase": "before", "reason": "before", "decision": effect}
    if effect != "deny" and call.get("ok", True):
        result = json.dumps("some words that came back\n" * chance.randrange(20))
        yield "tool_event", event | {"phase": "after", "reason": "after", "result_preview": result}


def as_pages(log: Path) -> Path:
    """A folder of answers of `GET /audit`, each with its newest row first."""
    folder, rows = log.with_name("pages"), iter(workload.read_lines(log))
    folder.mkdir()
    for number, page in enumerate(iter(lambda: list(islice(rows, _PAGE)), [])):
        (folder / f"{number:06}.json").write_text(json.dumps(page[::-1]), encoding="utf-8")
    return folder


def as_csv(log: Path) -> Path:
    """A dump of the `auditlog` table."""
    with log.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for number, row in enumerate(workload.read_lines(log)):
            row["details_json"] = json.dumps(row.pop("details"))
            writer.writerows([row.values()] if number else [row, row.values()])
    return log.with_suffix(".csv")


SHAPES: dict[str, Callable[[Path], Path]] = {"lines": Path, "pages": as_pages, "csv": as_csv}


class Reading(NamedTuple):
    calls: int
    seconds: float
    peak: float


def read(log: Path) -> Reading:
    output = subprocess.check_output([sys.executable, "-c", _READ, str(log)])
    calls, seconds, peak = map(float, output.split())
    return Reading(int(calls), seconds, peak * (1 if sys.platform == "darwin" else 1024))


def decisions_in(log: Path) -> int:
    """The yardstick. Each call has one decision."""
    return sum(row["action"] == "policy_decision" for row in workload.read_lines(log))


def judge(reading: Reading, decisions: int, parsing: float) -> bool:
    report, ratio = Report(), reading.seconds / parsing
    report.line("parsing the rows with json", f"{parsing:.1f} s")
    figure = f"{reading.seconds:.1f} s, {ratio:.1f} times"
    report.line("reading the log", figure, f"{TIMES_JSON} times", ratio <= TIMES_JSON)
    report.line("  calls", f"{reading.calls:,}", f"{decisions:,}", reading.calls == decisions)
    report.memory(reading.peak, GIGABYTES)
    return report.passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--shape", choices=SHAPES, default="lines")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "audit.jsonl")
        workload.write_calls(log, some_rows(given.rows, random.Random(5)))
        decisions, parsing = timed(lambda: decisions_in(log))
        sys.exit(not judge(read(SHAPES[given.shape](log)), decisions, parsing))


if __name__ == "__main__":
    main()
