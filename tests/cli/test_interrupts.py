"""Ctrl-C, as a real signal to a real process."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGINT for a process")

# The program as it is, but sure to spill to disk, to use workers, and to be caught while saving.
PROGRAM = """
import os, time
from threatmodel.cli.main import main
from threatmodel.policy.shell import workers
from threatmodel.traces import gather
gather.MAX_CALLS_IN_MEMORY = 1000
workers._cores = lambda: 3
os.fsync = lambda descriptor: time.sleep(60)
main()
"""


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*arguments):
        (tmp_path / "scratch").mkdir()
        process = psutil.Popen(
            [sys.executable, "-c", PROGRAM, *arguments],
            cwd=tmp_path,
            env={**os.environ, "TMPDIR": str(tmp_path / "scratch")},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            # A shell starts background jobs with the signal ignored, and children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(process)
        return process

    yield start
    for process in started:
        if process.poll() is None:
            process.kill()
            process.communicate()


def wait_until(condition, process):
    deadline = time.monotonic() + 60
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def interrupt(process, send):
    send(process.pid, signal.SIGINT)
    printed, errors = process.communicate(timeout=30)
    assert (process.returncode, printed) == (130, b"")
    assert b"Traceback" not in errors


@pytest.mark.parametrize("send", ["kill", "killpg"], ids=["notebook", "terminal"])
def test_an_interrupted_replay_leaves_no_process_and_no_file(start, write, tmp_path, send):
    calls = (
        {
            "session": "s",
            "tool": "bash",
            "args": {"command": f"echo $(cat {n}) $(ls {n})"},
        }
        for n in range(30_000)
    )
    write("calls.jsonl", "\n".join(map(json.dumps, calls)))
    write("rules.json", json.dumps([{"match": {"command": {"program": "rm"}}, "effect": "deny"}]))
    process = start("replay", "calls.jsonl", "--policy", "rules.json")
    wait_until(lambda: len(process.children()) == 2, process)
    workers = process.children()
    time.sleep(0.2)

    interrupt(process, getattr(os, send))

    assert not any(worker.is_running() for worker in workers)
    assert {path.name for path in tmp_path.rglob("*")} == {"calls.jsonl", "rules.json", "scratch"}


def test_an_interrupted_save_leaves_the_old_file_and_no_other(start, write, tmp_path):
    old = write("out/schema.json", "as it was")
    process = start("schema", "department", "-o", str(old), "--force")
    wait_until(lambda: sum(path.stat().st_size > 0 for path in old.parent.iterdir()) == 2, process)

    interrupt(process, os.kill)

    assert list(old.parent.iterdir()) == [old]
    assert old.read_text(encoding="utf-8") == "as it was"
