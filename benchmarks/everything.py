"""Times every command, reader and widget action, to show where the worst gap is.

    python -m benchmarks.everything [example] [traffic] [company] [readers]

Commands and widgets run on three synthetic workspaces: the example, the example with much
traffic, and a company of 500 agents. Each time is also given as a share of the plain loop's on
15,000 calls. It exits 1 if a job misses its entry in `TARGETS`. `lab`, `app` and `canary` are
left out, since they mostly wait for other programs.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import threatmodel as tm
from benchmarks import transcripts, workload
from benchmarks.paths import write_company
from benchmarks.plain_loop import loop_seconds
from benchmarks.replay import timed
from benchmarks.workload import Json
from threatmodel.widgets.form import Form

Jobs = Iterator[tuple[str, Callable[[], object]]]

CALLS = {"example": 200, "traffic": 1_000_000, "company": 30_000, "readers": 100_000}
COMMANDS = (
    *("--help", "runtimes", "schema department", "init {out}", "convert {department} {out}.xlsx"),
    *("inventory", "paths", "paths -o {out}.html", "lint", "export", "test", "test --mutate"),
    *("traces", "replay --format json", "replay", "replay --format csv", "disagreements"),
    *("budget --max-calls 50", "egress --allow docs.example", "explain --session session-1"),
    *("diff --candidate candidates/timed.yaml", "draft --department new -o {out}.yaml"),
    *("mechanisms", "fixes", "suggest", "check", "report -o {out}.html"),
)
LOOP, AS_JSON = "the loop", "replay --format json"
_EDITS = (
    *("add a rule", "rewrite it", "change its effect", "mark a tool", "enforce", "undo"),
    "make it about every tool",
)
TARGETS: dict[str, dict[str, tuple[float, str]]] = {
    "traffic": {
        **dict.fromkeys(("replay", "egress --allow docs.example", "mechanisms"), (1.2, AS_JSON)),
        "suggest": (1.5, AS_JSON),
    },
    "company": {
        **dict.fromkeys(("fixes", "test --mutate", "check", "report -o {out}.html"), (1, LOOP)),
        "suggest": (2, LOOP),
        **{f"simulator: {edit}": (0.1, LOOP) for edit in _EDITS},
        **{f"explorer: {action}": (0.1, LOOP) for action in ("filter", "click")},
    },
}
"""The most time that a job may take, as a multiple of another's in the same run."""
_RULE = {"id": "timed", "match": {"tool": "bash", "args": {"command": "*x*"}}, "effect": "deny"}
_PATIENCE_SECONDS = 120


def write_workspace(folder: Path, calls: int) -> None:
    if folder.name == "company":
        write_company(folder, 1)
    else:
        _run(folder.parent, "init", str(folder))
    for name in ("traces", "candidates", "tests"):
        (folder / name).mkdir(exist_ok=True)
    write_traffic(folder, folder / "traces" / "timed.jsonl", calls)
    case = {"name": "timed", "tool": "read", "expect": "allow"}
    for name, content in (("tests", {"decisions": [case]}), ("candidates", {"rules": [_RULE]})):
        (folder / name / "timed.yaml").write_text(json.dumps(content), encoding="utf-8")


def write_traffic(folder: Path, file: Path, calls: int) -> None:
    workload.write_calls(file, _traffic(folder, calls))


def _traffic(folder: Path, count: int) -> Iterator[Json]:
    """The synthetic calls, made by this workspace's agents, and half of them to its own tools."""
    chance, inventory = random.Random(5), tm.load(folder).model.inventory
    agents = list(inventory.agents.items())
    for call in workload.some_calls(count, chance):
        name, agent = agents[int(call["session"].removeprefix("session-")) % len(agents)]
        if call["tool"] != "bash" and chance.random() < 0.75:
            call["tool"] = inventory.tools[chance.choice(agent.tools)].short_name
        yield call | {"agent": name, "recorded_effect": "allow"}


def _run(folder: Path, *words: str) -> None:
    command = [sys.executable, "-m", "threatmodel", *words]
    run = subprocess.run(
        command,
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        timeout=_PATIENCE_SECONDS,
    )
    # Exit 1 is a check's answer, unless it comes with a traceback.
    if run.returncode not in (0, 1) or b"Traceback" in run.stderr:
        raise RuntimeError(run.stderr.decode()[-500:])


def commands(folder: Path) -> Jobs:
    department = min((folder / "departments").iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        for number, line in enumerate(COMMANDS):
            out = Path(scratch, f"out{number}")
            words = [word.format(out=out, department=department) for word in line.split()]
            yield line, partial(_run, folder, *words)


def widget_actions(folder: Path) -> Jobs:
    """Opening includes loading the files. Each action follows the ones before it."""
    opened = []
    yield "simulator: open", lambda: opened.append(tm.load(folder).simulator())
    simulator = opened.pop()
    yield "simulator: add a rule", simulator.editor.add
    yield "simulator: rewrite it", partial(simulator.editor.rewrite, json.dumps(_RULE))
    yield "simulator: change its effect", partial(simulator.editor.set_effect, "ask")
    yield "simulator: mark a tool", simulator.switch_mark
    yield "simulator: enforce", partial(simulator.set_mode, "enforce")
    yield "simulator: undo", simulator.bench.undo
    broad = json.dumps({"id": "timed", "match": {"tool": "*"}, "effect": "ask"})
    yield "simulator: make it about every tool", partial(simulator.editor.rewrite, broad)
    yield "explorer: open", lambda: opened.append(tm.load(folder).explorer())
    explorer = opened.pop()
    yield "explorer: filter", partial(setattr, explorer.only_weak, "value", True)
    graph = explorer.graph
    boxes = graph.browsing.page.scene.boxes
    at = next(number for number, box in enumerate(boxes) if box.node.kind == "agent")
    click = ["select", at, boxes[at].paths[0]]
    yield "explorer: click", partial(graph.receive, click, graph.screen["edition"])
    yield "form: open", lambda: opened.append(Form(folder))
    form = opened.pop()
    yield "form: check again", form.discard
    yield "form: save", form.save


def readers(scratch: Path, calls: int) -> Jobs:
    sample = list(workload.some_calls(calls, random.Random(5)))
    for name, write in transcripts.WRITERS.items():
        folder = scratch / name
        folder.mkdir(exist_ok=True)
        write(folder, sample)
        yield name, partial(_read, folder, calls)


def _read(folder: Path, calls: int) -> None:
    if (found := len(tm.read_traces(folder))) != calls:
        raise RuntimeError(f"{found:,} of {calls:,} calls were read.")


def show(part: str, jobs: Jobs, yardstick: float) -> bool:
    """Print each job's time, and tell whether all ran to the end and met their targets."""
    print(f"\n{part}, with {CALLS[part]:,} generated calls")
    passed, times = True, {LOOP: yardstick}
    for name, job in jobs:
        try:
            _, times[name] = timed(job)
        except (RuntimeError, subprocess.TimeoutExpired) as error:
            print(f"  {name:<42}FAILED: {error}", flush=True)
            passed = False
            continue
        line = f"  {name:<42}{times[name]:>8.2f} s{times[name] / yardstick:>8.2f}"
        most, other = TARGETS.get(part, {}).get(name, (0, ""))
        if other in times:
            ratio = times[name] / times[other]
            line += (
                f"   {ratio:.2f} of {other}, at most {most}: {'met' if ratio <= most else 'MISSED'}"
            )
            passed &= ratio <= most
        print(line, flush=True)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(CALLS), help=", ".join(CALLS))
    parts = parser.parse_args().parts
    if unknown := set(parts) - CALLS.keys():
        parser.error(f"There is no part '{min(unknown)}'.")
    yardstick = loop_seconds()
    print(f"plain loop on 15,000 calls: {yardstick:.1f} s")
    finished = True
    for part in parts:
        with tempfile.TemporaryDirectory() as scratch:
            folder, calls = Path(scratch, part), CALLS[part]
            if part == "readers":
                jobs = readers(Path(scratch), calls)
            else:
                write_workspace(folder, calls)
                jobs = chain(commands(folder), widget_actions(folder))
            finished &= show(part, jobs, yardstick)
    sys.exit(not finished)


if __name__ == "__main__":
    main()
