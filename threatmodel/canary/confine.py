"""Runs a program with loopback as its only network, and ends all that it started."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from threading import Event, Thread
from typing import IO, Any, Self

import psutil

from threatmodel.core.errors import InputError

_INSIDE = Path(__file__).with_name("inside.py")
# When the first process of a PID namespace ends, the kernel ends the rest, daemons included.
_OWN_PROCESSES = ("--pid", "--fork", "--kill-child", "--mount-proc")
_START_SECONDS = 60
_LAST_WORDS_SECONDS = 5

Talk = Callable[[IO[bytes], IO[bytes]], None]
"""Converses with a program: it is given the program's output, and then its input."""


@cache
def namespace() -> tuple[str, ...]:
    """The command that puts another in a network namespace. Empty where none can be had."""
    unshare = shutil.which("unshare")
    ip = shutil.which("ip") or shutil.which("ip", path="/usr/sbin:/sbin")
    if not unshare or not ip:
        return ()
    loopback = ("/bin/sh", "-c", '"$0" link set lo up && exec "$@"', ip)
    for processes in (_OWN_PROCESSES, ()):
        for user in ((), ("--map-root-user",)):
            command = (unshare, "--net", *user, *processes, *loopback)
            tried = subprocess.run([*command, "/bin/sh", "-c", ":"], capture_output=True, env={})
            if tried.returncode == 0:
                return command
    return ()


class Confinement:
    """Runs one program in `folder`. It can reach `listener`, on its own loopback."""

    listener: socket.socket

    def __init__(self, folder: Path, log: Path) -> None:
        self._folder, self._log = folder, log
        self._stack = ExitStack()
        self._waiting: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            undo.push(self._stack)
            made = self._listen_inside() if namespace() else socket.create_server(("127.0.0.1", 0))
            self.listener = self._stack.enter_context(made)
            undo.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def run(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        seconds: float,
        stop: Event,
        talk: Talk | None = None,
    ) -> bool:
        """Whether the program ended by itself, before the time was up or `stop` was set."""
        if self._waiting:
            process, channel = self._waiting
            channel.sendall(json.dumps([command, dict(environment)]).encode())
            channel.shutdown(socket.SHUT_WR)
        else:
            process = self._start(command, env=environment)
        talking = Thread(target=_converse, args=(process, talk), daemon=True)
        talking.start()
        deadline = time.monotonic() + seconds
        while process.poll() is None:
            if stop.wait(0.05) or time.monotonic() > deadline:
                return False
        talking.join(_LAST_WORDS_SECONDS)
        return True

    def _listen_inside(self) -> socket.socket:
        channel, theirs = socket.socketpair()
        self._stack.enter_context(channel)
        with theirs:
            command = [*namespace(), sys.executable, "-I", str(_INSIDE), str(theirs.fileno())]
            process = self._start(command, env={}, pass_fds=[theirs.fileno()])
        self._waiting = process, channel
        channel.settimeout(_START_SECONDS)
        with suppress(TimeoutError):
            if descriptors := socket.recv_fds(channel, 1, 1)[1]:
                os.set_inheritable(descriptors[0], False)
                return socket.socket(fileno=descriptors[0])
        raise InputError("The network namespace was made, but Python did not start in it.")

    def _start(self, command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        with self._log.open("wb") as log:
            process = subprocess.Popen(
                command,
                cwd=self._folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
                **options,
            )
        self._stack.callback(_end, process)
        return process


def _converse(process: subprocess.Popen[bytes], talk: Talk | None) -> None:
    """After the talk the program's input ends, and what it still prints is dropped."""
    assert process.stdin
    assert process.stdout
    with process.stdout as output:
        with suppress(OSError), process.stdin as answers:
            if talk:
                talk(output, answers)
        while output.read(65536):
            pass


def _end(process: subprocess.Popen[bytes]) -> None:
    descendants = []
    if process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            descendants = psutil.Process(process.pid).children(recursive=True)
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    for each in descendants:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.kill()
    process.wait()
