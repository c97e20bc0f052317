"""Deciding partitions on a Dask cluster."""

import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from itertools import islice
from typing import Any

from threatmodel.core.errors import InputError
from threatmodel.replays.partitions import Decided, Partition, decide_partition

Scheduler = Any
"""A scheduler's address, or a Dask client or cluster."""

_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 60
_LOOK_SECONDS = 0.1
_QUEUED_PER_THREAD = 2
_SAME_EVERYWHERE = ("threatmodel", "bashlex", "tree-sitter-bash", "polars")


def on_cluster(scheduler: Scheduler, partitions: Iterable[Partition]) -> Iterator[Decided]:
    """Each partition travels inside its task, so the scheduler can redo a lost worker's share."""
    with _connected(scheduler) as client:
        waiting = iter(partitions)
        running: set[Any] = set()
        _check_versions(client)
        try:
            while True:
                room = _threads(client) * _QUEUED_PER_THREAD - len(running)
                running.update(_submit(client, each) for each in islice(waiting, max(room, 0)))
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


def _submit(client: Any, partition: Partition) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(decide_partition, partition, pure=False)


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
