"""For tests that start a Jupyter server, which announces its address before it listens there."""

import socket
import time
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
