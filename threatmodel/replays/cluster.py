"""Reading files and deciding partitions on a Dask cluster."""

import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib.metadata import version
from itertools import islice
from typing import Any, TypeVar

from threatmodel.core.errors import InputError
from threatmodel.replays.partitions import Decided, Partition, decide_partition
from threatmodel.traces.side_by_side import Workers, local_processes

Scheduler = Any
"""A scheduler's address, or a Dask client or cluster."""

_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 60
_LOOK_SECONDS = 0.05
_QUEUED_PER_THREAD = 2
_SAME_EVERYWHERE = ("threatmodel", "bashlex", "tree-sitter-bash", "polars")

_Item = TypeVar("_Item")
_Done = TypeVar("_Done")


def on_cluster(scheduler: Scheduler, partitions: Iterable[Partition]) -> Iterator[Decided]:
    return _each(scheduler, decide_partition, partitions)


def readers_of(scheduler: Scheduler | None) -> Workers:
    """Who reads the files: the cluster's workers if there is one, or else local processes."""
    if scheduler is None:
        return local_processes
    return lambda job, shares: closing(_each(scheduler, job, shares))


def _each(
    scheduler: Scheduler, job: Callable[[_Item], _Done], items: Iterable[_Item]
) -> Generator[_Done, None, None]:
    """Each item travels inside its task, so the scheduler can redo a lost worker's share."""
    with _connected(scheduler) as client:
        waiting = iter(items)
        running: set[Any] = set()
        _check_versions(client)
        try:
            while True:
                room = _threads(client) * _QUEUED_PER_THREAD - len(running)
                running.update(_submit(client, job, each) for each in islice(waiting, max(room, 0)))
                if not running:
                    return
                time.sleep(_LOOK_SECONDS)
                for task in [task for task in running if task.done()]:
                    running.remove(task)
                    yield task.result()
        finally:
            # A Dask task that nothing refers to is cancelled, and a traceback would keep these.
            running.clear()


@contextmanager
def _connected(scheduler: Scheduler) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise InputError("A scheduler needs Dask: install the extra threatmodel[dask].") from None
    connect = partial(distributed.Client, timeout=_CONNECT_SECONDS, set_as_default=False)
    ours = not isinstance(scheduler, distributed.Client)
    try:
        if isinstance(scheduler, str):
            _check_address(scheduler)
        client = connect(scheduler) if ours else scheduler
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at '{scheduler}': {error}.") from None
    try:
        yield client
    except (OSError, distributed.KilledWorker, distributed.CancelledError) as error:
        raise InputError(f"The cluster could not finish the replay: {error}") from None
    finally:
        if ours:
            client.close()


def _check_address(address: str) -> None:
    """A client that is given an unusable address fails, and then hangs when the program ends."""
    from distributed.comm.addressing import get_address_host_port, resolve_address
    from distributed.security import Security

    get_address_host_port(resolve_address(address))
    if address.startswith(("tls:", "wss:")):
        settings: Any = Security
        if not settings().get_connection_args("client")["ssl_context"]:
            raise ValueError("TLS needs certificates in Dask's configuration")


def _submit(client: Any, job: Callable[[_Item], object], item: _Item) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(job, item, pure=False)


def _threads(client: Any) -> int:
    """How many tasks the cluster can run at once. Waits a while if that is none."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (threads := sum(client.nthreads().values())):
        if time.monotonic() > deadline:
            raise InputError(f"The cluster has had no worker for {_PATIENCE_SECONDS} seconds.")
        time.sleep(_LOOK_SECONDS)
    return int(threads)


def _check_versions(client: Any) -> None:
    """A worker with other releases could give other decisions, and nobody would notice."""
    _threads(client)
    for package in _SAME_EVERYWHERE:
        for worker, theirs in client.run(version, package, on_error="return").items():
            # A worker that has just gone is no reason to stop.
            if theirs != version(package) and not isinstance(theirs, OSError):
                raise InputError(
                    f"The worker at {worker} needs {package} {version(package)}, as installed "
                    f"here. It has {theirs if isinstance(theirs, str) else 'none'}."
                )
