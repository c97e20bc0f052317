import socket
import sys
from threading import Event

import psutil
import pytest

from threatmodel.canary import confine

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="namespaces are Linux's")

LINGER = """
import socket, subprocess, sys, time
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"], start_new_session=True)
socket.create_connection(("127.0.0.1", int(sys.argv[1]))).send(b"started")
time.sleep(300)
"""


class StopOnceStarted(Event):
    def __init__(self, listener):
        super().__init__()
        self.listener = listener

    def wait(self, timeout=None):
        self.listener.settimeout(60)
        self.listener.accept()[0].close()
        self.running = set(psutil.Process().children(recursive=True))
        return True


@pytest.mark.parametrize("in_namespace", [True, False])
def test_all_that_a_run_started_is_ended(tmp_path, monkeypatch, in_namespace):
    if not in_namespace:
        monkeypatch.setattr(confine, "namespace", tuple)
    before = set(psutil.Process().children(recursive=True))

    with confine.Confinement(tmp_path, tmp_path / "log") as place:
        stop = StopOnceStarted(place.listener)
        command = [sys.executable, "-c", LINGER, str(place.listener.getsockname()[1])]
        assert not place.run(command, {}, 60, stop)

    started = stop.running - before
    _, left = psutil.wait_procs(started, timeout=3)
    assert len(started) >= 2
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in left)


def test_a_run_ends_at_its_time_limit(tmp_path):
    with confine.Confinement(tmp_path, tmp_path / "log") as place:
        assert not place.run(
            [sys.executable, "-c", "import time; time.sleep(300)"], {}, 0.2, Event()
        )


def test_the_only_network_is_a_loopback_of_its_own(tmp_path, isolated):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        check = (
            "import socket, sys; "
            f"refused = socket.socket().connect_ex({ours.getsockname()}); "
            "routes = open('/proc/net/route').readlines()[1:]; "
            "print(bool(refused), routes, file=sys.stderr)"
        )
        with confine.Confinement(tmp_path, tmp_path / "log") as place:
            assert place.run([sys.executable, "-c", check], {}, 60, Event())

    assert (tmp_path / "log").read_text("utf-8") == "True []\n"
