"""Parsing or splitting many commands in several processes, which end with the work.

`multiprocessing` is no use here. It either forks a process that runs polars' threads, or runs the
user's script again in every worker.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice
from typing import Generic, TypeVar, cast

from threatmodel.core.progress import progress

# A worker gets the caller's import path, so that it never imports code from the current folder.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_BATCH = 2_500
_WORTH_A_PROCESS = 10_000
_MOST_PROCESSES = 8
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
"""A worker has one core, and numpy and polars would each start a thread for every core."""

_Batch = TypeVar("_Batch")
_Done = TypeVar("_Done")


@contextmanager
def parsing(
    parse: Callable[[list[str]], list[_Done]], texts: Iterable[str], count: int
) -> Iterator[Iterator[_Done]]:
    """What `parse` gives for these `count` texts, in order, to be read in the block."""
    waiting = iter(texts)
    batches = iter(lambda: list(islice(waiting, _BATCH)), [])

    def counted(parses: list[_Done]) -> list[_Done]:
        advance(len(parses))
        return parses

    with (
        progress("Parsing commands", count) as advance,
        in_processes(parse, batches, count // _WORTH_A_PROCESS) as parsed,
    ):
        yield chain.from_iterable(map(counted, parsed))


@contextmanager
def in_processes(
    job: Callable[[_Batch], _Done], batches: Iterable[_Batch], worth: int
) -> Iterator[Iterator[_Done]]:
    """`map(job, batches)`, to be read in the block. The work is `worth` so many processes."""
    processes = min(worth, os.cpu_count() or 1, _MOST_PROCESSES)
    with ExitStack() as stack:
        if processes > 1:
            yield _in_turn(deque(_Worker(job, stack) for _ in range(processes)), batches)
        else:
            yield map(job, batches)


def _in_turn(
    workers: "deque[_Worker[_Batch, _Done]]", batches: Iterable[_Batch]
) -> Iterator[_Done]:
    for batch in batches:
        yield from workers[0].exchange(batch)
        workers.rotate(-1)
    for worker in workers:
        yield from worker.exchange(None)


class _Worker(Generic[_Batch, _Done]):
    def __init__(self, job: Callable[[_Batch], _Done], stack: ExitStack) -> None:
        process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Ctrl-C reaches the workers too, and each would print a traceback.
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD,
        )
        stack.enter_context(suppress(BrokenPipeError))
        stack.enter_context(process)
        stack.callback(process.kill)
        assert process.stdin and process.stdout
        self._to, self._from = process.stdin, process.stdout
        self._job = job
        self._batch: _Batch | None = None
        # The job is small, so this does not wait, and all workers import its code at the same time.
        self._send(job)

    def exchange(self, batch: _Batch | None) -> list[_Done]:
        """Hand over a batch, and take the result of the one before, if there was one."""
        done = [] if self._batch is None else [self._take(self._batch)]
        self._batch = batch
        self._send(batch)
        return done

    def _send(self, value: object) -> None:
        with suppress(OSError):
            pickle.dump(value, self._to)
            self._to.flush()

    def _take(self, batch: _Batch) -> _Done:
        try:
            return cast(_Done, pickle.load(self._from))
        except (EOFError, pickle.UnpicklingError):
            # The worker has died, perhaps for want of memory.
            return self._job(batch)


def serve() -> None:
    """A worker's main loop. It stops when the pipe closes, so it cannot outlive its caller."""
    job = pickle.load(sys.stdin.buffer)
    while (batch := pickle.load(sys.stdin.buffer)) is not None:
        pickle.dump(job(batch), sys.stdout.buffer)
        sys.stdout.buffer.flush()
