"""Times `replay` and `flows` on harnesses' transcripts, against only parsing their lines.

Run `python -m benchmarks.real_transcripts FOLDER` from the project's folder, on Linux or macOS.
Without a folder it writes synthetic transcripts. It exits 1 if a target is missed. The targets are
for about 600 MB on two cores: on much less, start-up is most of the time.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from benchmarks import transcripts, workload
from benchmarks.native import write_native
from benchmarks.replay import GIGABYTE, Report, cold, timed
from benchmarks.workload import Json
from threatmodel.policy.languages.lookup import natives

MOST_FOR_REPLAY = 1.3
"""Times the parsing."""
MOST_FOR_FLOWS = 2.0
"""Times the replay under the engine's rules."""

_CALLS_A_MEGABYTE = 100
_LANGUAGES = {language.name: language for language in natives()}
_USAGE = {"input_tokens": 3, "output_tokens": 120, "cache_creation": {"ephemeral_5m": 0}}


def write_transcripts(folder: Path, count: int) -> list[Path]:
    """Synthetic sessions of Claude Code and Codex, with about 10 kB for each of `count` calls."""
    folder.mkdir(parents=True, exist_ok=True)
    chance, files = random.Random(7), []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        workload.write_workload(scratch, count)
        for harness, remainders in (("claude-code", (0, 1, 2)), ("codex", (3, 4))):
            own, _, _ = write_native(_LANGUAGES[harness], scratch / "calls.jsonl", scratch)
            sessions = groupby(workload.read_lines(own), itemgetter("session"))
            for number, (session, made) in enumerate(sessions):
                if number % 5 in remainders:
                    calls = [
                        call | {"id": f"{session}-{place}", "result": _output(chance)}
                        for place, call in enumerate(made)
                    ]
                    files.append(folder / f"{session}.jsonl")
                    records = _codex if harness == "codex" else _claude_code
                    workload.write_calls(files[-1], records(calls))
    return files


def _output(chance: random.Random) -> str:
    """Most results are short, and a few are very long."""
    lines = range(min(round(chance.lognormvariate(3.4, 1.2)), 2000))
    return "".join(
        f'{n:>6}\t    total = add(rows["item {n}"], limit={n * 7})  # → a\n' for n in lines
    )


def _claude_code(calls: list[Json]) -> Iterator[Json]:
    """A result is written twice, and other records lie between the calls."""
    for record in transcripts.claude_code(calls):
        record |= {"isSidechain": False, "version": "2.1.0", "gitBranch": "main"}
        (block,) = record["message"]["content"]
        if record["type"] == "user":
            yield record | {"toolUseResult": {"stdout": block["content"], "interrupted": False}}
            continue
        record["message"] |= {"role": "assistant", "usage": _USAGE}
        thought = {"type": "thinking", "thinking": "What next? " * 40, "signature": "x" * 600}
        message = record["message"] | {"content": [thought]}
        yield record | {"uuid": f"thought-{block['id']}", "message": message}
        yield record
        event = {"type": "hook_progress", "hookEvent": "PostToolUse"}
        yield {"type": "progress", "sessionId": record["sessionId"], "data": event}


def _codex(calls: list[Json]) -> Iterator[Json]:
    for record in transcripts.codex(calls):
        yield record
        if output := record["payload"].get("output"):
            ended = {"type": "exec_command_end", "aggregated_output": output, "exit_code": 0}
            yield {"type": "event_msg", "payload": ended}
            yield {"type": "event_msg", "payload": {"type": "token_count", "info": _USAGE}}
            thought = {"type": "reasoning", "encrypted_content": "x" * 1500}
            yield {"type": "response_item", "payload": thought}


def parse_lines(folder: Path) -> int:
    """The yardstick. Gives the number of bytes."""
    files = list(folder.rglob("*.jsonl"))
    for file in files:
        with file.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):
                    json.loads(line)
    return sum(file.stat().st_size for file in files)


def write_rules(folder: Path) -> dict[str, Path]:
    """A hundred rules of each kind, by what they are called in the report."""
    workload.write_workload(folder, 1)
    rules = {"the engine's rules": folder / "current.json"}
    for language in natives():
        _, rules[f"{language.title}'s"], _ = write_native(language, folder / "calls.jsonl", folder)
    settings = rules["Claude Code's"]
    sandboxed = folder / f"sandboxed-{settings.name}"
    with_sandbox = json.loads(settings.read_bytes()) | {"sandbox": {"enabled": True}}
    sandboxed.write_text(json.dumps(with_sandbox), encoding="utf-8")
    return rules | {"Claude Code's with a sandbox": sandboxed}


def measure(report: Report, folder: Path, scratch: Path) -> None:
    def line(job: str, seconds: float, yardstick: float, most: float) -> None:
        ratio = seconds / yardstick
        report.line(job, f"{seconds:,.3f} s {ratio:>9,.2f}x", f"{most:g}x at most", ratio <= most)

    # The first pass only brings the files into the system's cache.
    if not (size := parse_lines(folder)):
        sys.exit(f"There are no .jsonl files in {folder}.")
    _, parsing = timed(lambda: parse_lines(folder))
    report.line(f"parsing {size / 1e6:,.0f} MB with json", f"{parsing:,.3f} s {1:>9,.2f}x")
    rules = write_rules(scratch)
    replays = {name: cold(folder, file) for name, file in rules.items()}
    for name, each in replays.items():
        line(f"replay, under {name}", each.seconds, parsing, MOST_FOR_REPLAY)
    first = next(iter(replays.values()))
    report.line("  calls", f"{first.summary['calls']:,}")
    report.line("  peak memory", f"{max(each.peak for each in replays.values()) / GIGABYTE:.2f} GB")
    program = [sys.executable, "-m", "threatmodel"]
    subprocess.run([*program, "init", scratch / "workspace"], check=True, capture_output=True)
    flows = [*program, "flows", folder, "-w", scratch / "workspace", "--format", "json"]
    _, seconds = timed(lambda: subprocess.run(flows, check=True, stdout=subprocess.DEVNULL))
    line("flows, against the first replay", seconds, first.seconds, MOST_FOR_FLOWS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="transcripts, as .jsonl files")
    parser.add_argument("--megabytes", type=int, default=600, help="of synthetic transcripts")
    options, report = parser.parse_args(), Report()
    with tempfile.TemporaryDirectory() as name:
        folder = options.folder or Path(name, "transcripts")
        if not options.folder:
            write_transcripts(folder, options.megabytes * _CALLS_A_MEGABYTE)
        measure(report, folder, Path(name))
    sys.exit(not report.passed)


if __name__ == "__main__":
    main()
