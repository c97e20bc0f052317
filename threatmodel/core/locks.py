"""Lets one writer at a time change the files of a folder, across processes."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from threatmodel.core.errors import InputError, Location

LOCK_FILE = ".threatmodel.lock"
WAIT_SECONDS = 60.0

_held: set[tuple[int, Path]] = set()
"""Each lock that this process holds, with its thread."""


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """No other thread or process saves into the folder of `path` until the block ends.

    Blocks may be nested. The system releases the lock of a process that is killed.
    """
    lock = path.resolve().parent / LOCK_FILE
    if (key := (threading.get_ident(), lock)) in _held:
        yield
        return
    deadline = time.monotonic() + WAIT_SECONDS
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        while (handle := _take(lock)) is None:
            if time.monotonic() > deadline:
                message = "was not saved: another program is saving into its folder. Try again."
                raise InputError(message, Location(str(path)))
            time.sleep(0.02)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}.", Location(str(path))) from None
    try:
        _held.add(key)
        yield
    finally:
        _held.discard(key)
        # Windows deletes the file when it is closed.
        if sys.platform != "win32":
            with suppress(OSError):
                lock.unlink()
        os.close(handle)


if sys.platform == "win32":

    def _take(lock: Path) -> int | None:
        try:
            return os.open(lock, os.O_CREAT | os.O_EXCL | os.O_RDWR | os.O_TEMPORARY)
        except (FileExistsError, PermissionError) as error:
            # A file that is about to be deleted cannot be opened.
            if isinstance(error, FileExistsError) or lock in lock.parent.iterdir():
                return None
            raise

else:
    import fcntl

    def _take(lock: Path) -> int | None:
        """The open lock file, or None while someone else holds it."""
        try:
            handle = os.open(lock, os.O_CREAT | os.O_RDWR, 0o666)
        except PermissionError:
            # It may be another user's. Reading is enough for a lock, except on a network drive.
            handle = os.open(lock, os.O_CREAT | os.O_RDONLY, 0o666)
        taken = False
        try:
            with suppress(BlockingIOError, FileNotFoundError):
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # The last holder may have deleted the file since it was opened here.
                taken = os.path.samestat(os.fstat(handle), lock.stat())
        finally:
            if not taken:
                os.close(handle)
        return handle if taken else None
