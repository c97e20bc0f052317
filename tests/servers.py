"""For tests that start a Jupyter server, which announces its address before it listens there."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit


def own_port():
    """Arguments that keep two tests' servers from racing for the default port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return ["--port", str(probe.getsockname()[1])]


def wait_until_listening(url, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0:
                return
        assert time.monotonic() < deadline, f"nothing listens at {url}"
        time.sleep(0.1)


@contextmanager
def serving(command, scratch, seconds=120):
    """Runs `lab` or `app` and logs it in `scratch`. Gives the process, address and token."""
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    with (log := scratch / "server.log").open("wb") as stream:
        process = subprocess.Popen(
            [sys.executable, "-m", "threatmodel", *command, "--no-browser", *own_port()],
            env=os.environ | {name: str(scratch / name) for name in folders},
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            stderr=stream,
        )
    try:
        deadline = time.monotonic() + seconds
        address = r"(http://127\.0\.0\.1:\d+/)\S*\?token=(\w+)\s"
        while not (found := re.search(address, text := log.read_text("utf-8"))):
            assert process.poll() is None and time.monotonic() < deadline, text
            time.sleep(0.1)
        wait_until_listening(found[1])
        yield process, *found.groups()
    finally:
        process.terminate()
        process.wait(seconds)
