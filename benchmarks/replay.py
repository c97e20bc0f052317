"""Times replay against the plain loop, and against OPA if it is installed.

Run `python -m benchmarks.replay` from the project's folder, on Linux or macOS. It exits 1 if a
target is missed or if anyone's decisions differ from ours.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import threatmodel as tm
from benchmarks import workload
from benchmarks.native import write_native
from benchmarks.opa import decide_with_opa
from benchmarks.plain_loop import plain_loop
from benchmarks.workload import Json
from threatmodel.policy.languages.lookup import ENGINE, natives
from threatmodel.policy.languages.native import NativeLanguage

GIGABYTE = 1e9
_COUNTS = ("calls", "sessions", "allow", "ask", "deny", "fail_closed")


class Cold(NamedTuple):
    summary: Json
    seconds: float
    peak: float


class Report:
    def __init__(self) -> None:
        self.passed = True

    def line(self, job: str, figure: str, target: str = "", met: bool = True) -> None:
        self.passed &= met
        verdict = f"{'met' if met else 'MISSED'}: {target}" if target else ""
        print(f"{job:<42}{figure:>26}  {verdict}".rstrip(), flush=True)

    def speed(self, job: str, seconds: float, loop: float, target: int = 0) -> None:
        ratio = loop / seconds
        wanted = f"{target:,}x" if target else ""
        self.line(job, f"{seconds:,.3f} s {ratio:>9,.1f}x", wanted, ratio >= target)

    def memory(self, peak: float, limit: float) -> None:
        self.line(
            "  peak memory", f"{peak / GIGABYTE:.2f} GB", f"{limit} GB", peak <= limit * GIGABYTE
        )

    def agreement(self, theirs: list[Json], ours: list[Json]) -> None:
        same = sum(a.items() <= b.items() for a, b in zip(theirs, ours, strict=True))
        self.line(
            "  decisions equal to ours", f"{same:,} of {len(ours):,}", "all", same == len(ours)
        )


def timed(job: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    result = job()
    return result, time.perf_counter() - start


def cold(calls: Path, rules: Path) -> Cold:
    """The command line in a new process, start-up included."""
    command = [sys.executable, "-m", "threatmodel", "replay", str(calls), "--policy", str(rules)]
    start = time.perf_counter()
    with subprocess.Popen([*command, "--format", "json"], stdout=subprocess.PIPE) as process:
        # The summary fits in the pipe, so it can wait there until the process has ended.
        _, status, usage = os.wait4(process.pid, 0)
        output, _ = process.communicate()
    if status:
        sys.exit(f"The replay of {calls} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cold(json.loads(output), time.perf_counter() - start, peak)


def main() -> None:
    options = _options()
    report = Report()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folder = options.workload or scratch
        if not options.workload:
            workload.write_workload(folder, options.calls)
        # These come first, since a child's peak memory starts from that of its parent.
        first = cold(folder / "calls.jsonl", folder / "current.json")
        if options.scale:
            _at_scale(report, folder, scratch, options.scale, first)
        _against_the_loop(report, folder, scratch, options, first)
        for language in natives():
            _under_native_rules(report, language, folder, scratch, first)
        if options.commands:
            _on_commands(report, options.commands, folder / "current.json", scratch)
    sys.exit(not report.passed)


def _against_the_loop(
    report: Report, folder: Path, scratch: Path, options: argparse.Namespace, first: Cold
) -> None:
    calls, total = folder / "calls.jsonl", first.summary["calls"]
    written = json.loads((folder / "current.json").read_bytes())
    sample = list(workload.read_lines(calls, options.sample))
    plain, seconds = timed(lambda: list(plain_loop(sample, written)))
    loop = seconds * total / len(sample)

    traces = tm.read_traces(calls)
    tm.replay(traces)
    current, candidate = (tm.read_policy(folder / f"{n}.json") for n in ("current", "candidate"))
    _, new = timed(lambda: tm.replay(traces, current).summary())
    _, changed = timed(lambda: tm.replay(traces, candidate).summary())
    ours = tm.replay(traces, current).rows.head(len(sample)).to_dicts()

    report.speed(f"plain loop, {total:,} calls (from a sample)", loop, loop)
    report.agreement(plain, ours)
    if options.opa:
        given = [
            call | {"provenance": each["provenance"]}
            for call, each in zip(sample, plain, strict=True)
        ]
        theirs, seconds = decide_with_opa(
            options.opa, ENGINE.combine([current]).rules, given, scratch
        )
        report.speed("OPA, commands parsed (from a sample)", seconds * total / len(sample), loop)
        report.agreement(theirs, ours)
    else:
        report.line("OPA", "not installed")
    report.speed("cold: JSON Lines to summary", first.seconds, loop, 10)
    report.memory(first.peak, 1.5)
    report.speed("new rules, with the summary", new, loop, 200)
    report.speed("three rules changed, with the summary", changed, loop, 1000)


def _under_native_rules(
    report: Report, language: NativeLanguage, folder: Path, scratch: Path, engine: Cold
) -> None:
    """Each time is also given as a multiple of the engine's cold one."""

    def line(job: str, seconds: float, most: float = 0) -> None:
        ratio = seconds / engine.seconds
        wanted = f"{most:g}x at most" if most else ""
        report.line(job, f"{seconds:,.3f} s {ratio:>9,.2f}x", wanted, not most or ratio <= most)

    calls, current, candidate = write_native(language, folder / "calls.jsonl", scratch)
    line(f"cold, under {language.title}'s rules", cold(calls, current).seconds, 1.25)
    traces = tm.read_traces(calls)
    tm.replay(traces, current)
    line("  three rules changed", timed(lambda: tm.replay(traces, candidate).summary())[1])


def _on_commands(report: Report, commands: Path, rules: Path, scratch: Path) -> None:
    calls, path = workload.calls_running(commands), scratch / "commands.jsonl"
    workload.write_calls(path, calls)
    plain, loop = timed(lambda: list(plain_loop(calls, json.loads(rules.read_bytes()))))
    report.speed(f"plain loop, {len(calls):,} given commands", loop, loop)
    report.agreement(plain, tm.replay(path, rules).rows.to_dicts())
    report.speed("cold, on the same", cold(path, rules).seconds, loop)


def _at_scale(report: Report, folder: Path, scratch: Path, times: int, once: Cold) -> None:
    path = scratch / "repeated.jsonl"
    workload.write_calls(path, workload.repeated(folder / "calls.jsonl", times))
    large = cold(path, folder / "current.json")
    path.unlink()
    growth = large.seconds / once.seconds
    figure = f"{large.seconds:,.1f} s, {growth:.1f} times"
    job = f"cold, {large.summary['calls']:,} calls"
    report.line(job, figure, f"{times * 1.25:g} times", growth <= times * 1.25)
    report.memory(large.peak, 4)
    same = all(large.summary[key] == once.summary[key] * times for key in _COUNTS)
    report.line(f"  totals are {times} times as large", "yes" if same else "no", "yes", same)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--workload", type=Path, help="a folder like the one that workload.py describes")
    add("--calls", type=int, default=1_000_000, help="the size of the workload that is generated")
    add("--sample", type=int, default=20_000, help="the calls that the loop and OPA are timed on")
    add("--commands", type=Path, help="also time JSON Lines, each with a shell `command`")
    add("--scale", type=int, metavar="TIMES", help="also time the workload repeated this often")
    add("--opa", default=shutil.which("opa"), help="the program, if it is not on the PATH")
    return parser.parse_args()


if __name__ == "__main__":
    main()
