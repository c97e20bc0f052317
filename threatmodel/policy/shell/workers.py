"""Parsing many commands in several processes, which end with the work.

`multiprocessing` is no use here. It either forks a process that runs polars' threads, or runs the
user's script again in every worker.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice

from threatmodel.core.progress import progress
from threatmodel.policy.shell.parse import Parse, parse_commands

# A worker gets the caller's import path, so that it never imports code from the current folder.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_BATCH = 2_500
_WORTH_A_PROCESS = 10_000
_MOST_PROCESSES = 8


@contextmanager
def parsing(texts: Iterable[str], count: int) -> Iterator[Iterator[Parse]]:
    """What `parse_commands` gives for these `count` texts, in order, to be read in the block."""
    waiting = iter(texts)
    batches = iter(lambda: list(islice(waiting, _BATCH)), [])
    processes = min(count // _WORTH_A_PROCESS, os.cpu_count() or 1, _MOST_PROCESSES)

    def counted(parses: list[Parse]) -> list[Parse]:
        advance(len(parses))
        return parses

    with progress("Parsing commands", count) as advance, ExitStack() as stack:
        if processes > 1:
            parsed = _in_turn(deque(_Worker(stack) for _ in range(processes)), batches)
        else:
            parsed = map(parse_commands, batches)
        yield chain.from_iterable(map(counted, parsed))


def _in_turn(workers: "deque[_Worker]", batches: Iterable[list[str]]) -> Iterator[list[Parse]]:
    for batch in batches:
        yield from workers[0].exchange(batch)
        workers.rotate(-1)
    for worker in workers:
        yield from worker.exchange([])


class _Worker:
    def __init__(self, stack: ExitStack) -> None:
        process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Ctrl-C reaches the workers too, and each would print a traceback.
            stderr=subprocess.DEVNULL,
        )
        stack.enter_context(suppress(BrokenPipeError))
        stack.enter_context(process)
        stack.callback(process.kill)
        assert process.stdin and process.stdout
        self._to, self._from = process.stdin, process.stdout
        self._batch: list[str] = []

    def exchange(self, batch: list[str]) -> list[list[Parse]]:
        """Hand over a batch, and take the parses of the one before, if there was one."""
        done = [self._take()] if self._batch else []
        self._batch = batch
        with suppress(OSError):
            pickle.dump(batch, self._to)
            self._to.flush()
        return done

    def _take(self) -> list[Parse]:
        try:
            return list(pickle.load(self._from))
        except (EOFError, pickle.UnpicklingError):
            # The worker has died, perhaps for want of memory.
            return parse_commands(self._batch)


def serve() -> None:
    """A worker's main loop. It stops when the pipe closes, so it cannot outlive its caller."""
    while batch := pickle.load(sys.stdin.buffer):
        pickle.dump(parse_commands(batch), sys.stdout.buffer)
        sys.stdout.buffer.flush()
