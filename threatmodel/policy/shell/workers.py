"""Parsing or splitting many commands in several processes, which end with the work.

`multiprocessing` is no use here. It either forks a process that runs polars' threads, or runs the
user's script again in every worker.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from itertools import chain, islice
from typing import Any, TypeVar, cast

from threatmodel.core.memory import OBJECTS_BETWEEN_SEARCHES
from threatmodel.core.progress import progress

# A worker gets the caller's import path, so that it never imports code from the current folder.
_PROGRAM = (
    f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(sys.argv[1])"
)
_BATCH = 1_000
_WORTH_A_PROCESS = 3_000
_AHEAD = 4
_MOST_PROCESSES = 8
_SECONDS_BETWEEN_THREADS = 0.0002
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
    """`map(job, batches)`, to be read in the block. The work is `worth` so many processes.

    This process is one of them, so nothing waits for the others to start.
    """
    processes = processes_for(worth)
    if processes < 2:
        yield map(job, batches)
        return
    with ExitStack() as stack:
        # Each read from a worker's pipe waits for this thread to give up the interpreter's lock.
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SECONDS_BETWEEN_THREADS)
        workers: list[_Worker] = []
        stack.callback(_release, workers)
        for _ in range(processes - 1):
            workers.append(_kept.idle.pop() if _kept.idle else _Worker())
        unclaimed, own = list(workers), threading.local()
        # Only this thread pickles: in another, what it has cached on an object could change midway.
        opening = pickle.dumps(_Job(job))

        def claim() -> None:
            own.worker = unclaimed.pop()
            # The worker answers once it has imported the job's code.
            own.worker.do(opening)

        def ask(message: bytes) -> list[Any]:
            return cast(_Worker, own.worker).do(message)

        # Each thread only passes batches to its worker. It is freed by the worker's end.
        threads = ThreadPoolExecutor(len(workers), initializer=claim)
        stack.callback(threads.shutdown)
        for worker in workers:
            stack.callback(worker.interrupt)
        stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        tasks = (_Task(b, threads.submit(ask, pickle.dumps(b))) for b in batches)
        yield _in_order(job, tasks, processes * _AHEAD)


@contextmanager
def workers_kept() -> Iterator[None]:
    """Until the block ends, this thread's workers wait for their next job."""
    _kept.is_wanted = True
    try:
        yield
    finally:
        _kept.is_wanted = False
        idle, _kept.idle = _kept.idle, []
        _release(idle)


def start_early(module: str, worth: int) -> None:
    """Have kept workers import this module, while this process is busy with its own imports."""
    while _kept.is_wanted and len(_kept.idle) < processes_for(worth) - 1:
        _kept.idle.append(_Worker(module))


def processes_for(worth: int) -> int:
    return min(worth, _cores(), _MOST_PROCESSES)


class _Kept(threading.local):
    def __init__(self) -> None:
        self.is_wanted = False
        self.idle: list[_Worker] = []


_kept = _Kept()


def _release(workers: list["_Worker"]) -> None:
    for worker in workers:
        if _kept.is_wanted and worker.is_sound:
            _kept.idle.append(worker)
        else:
            worker.end()


def _cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


@dataclass
class _Task:
    batch: Any
    outcome: Future[list[Any]]
    """The result in a list, which is empty if the worker died, perhaps for want of memory."""


def _in_order(job: Callable[[Any], _Done], tasks: Iterator[_Task], ahead: int) -> Iterator[_Done]:
    pending = deque(islice(tasks, ahead))
    while pending:
        while not pending[0].outcome.done() and _take_over(job, pending):
            pass
        task = pending.popleft()
        pending.extend(islice(tasks, 1))
        yield (task.outcome.result() or [job(task.batch)])[0]


def _take_over(job: Callable[[Any], Any], pending: Iterable[_Task]) -> bool:
    """Do here the first task that no worker has begun, if there is one."""
    task = next((each for each in pending if each.outcome.cancel()), None)
    if task:
        task.outcome = Future()
        task.outcome.set_result([job(task.batch)])
    return task is not None


@dataclass(frozen=True)
class _Job:
    """What a worker is to do with the batches that follow."""

    work: Callable[[Any], Any]


class _Worker:
    def __init__(self, module: str = __name__) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, module, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Ctrl-C reaches the workers too, and each would print a traceback.
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD,
        )
        self.is_sound = True
        self._is_busy = False

    def do(self, message: bytes) -> list[Any]:
        assert self._process.stdin and self._process.stdout
        self._is_busy = True
        try:
            self._process.stdin.write(message)
            self._process.stdin.flush()
            return [pickle.load(self._process.stdout)]
        except (OSError, EOFError, pickle.UnpicklingError):
            self.is_sound = False
            return []
        finally:
            self._is_busy = False

    def interrupt(self) -> None:
        """Nobody wants the answer that it is working on."""
        if self._is_busy:
            self.is_sound = False
            self._process.kill()

    def end(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()


def serve(module: str) -> None:
    """A worker's main loop. It stops when the pipe closes, so it cannot outlive its caller."""
    gc.set_threshold(OBJECTS_BETWEEN_SEARCHES)
    import_module(module)
    job = _Job(id)
    while True:
        if isinstance(given := pickle.load(sys.stdin.buffer), _Job):
            job = given
        pickle.dump(None if given is job else job.work(given), sys.stdout.buffer)
        sys.stdout.buffer.flush()
