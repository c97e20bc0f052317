"""Drives an ordinary Firefox over WebDriver BiDi. Playwright needs a build of its own."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from itertools import count

from websocket import create_connection

TAB, ENTER, RIGHT, DOWN = "\ue004", "\ue007", "\ue014", "\ue015"
_PREFERENCES = {"network.dns.disabled": True, "ui.systemUsesDarkTheme": 1}


class Firefox:
    def __init__(self, connection):
        self._connection, self._ids = connection, count()
        self._send("session.new", capabilities={})
        self._tab = self._send("browsingContext.create", type="tab")["context"]

    def visit(self, place):
        url = place if isinstance(place, str) else place.as_uri()
        self._send("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, expression):
        answer = self._send(
            "script.evaluate",
            expression=f"JSON.stringify({expression})",
            target={"context": self._tab},
            awaitPromise=False,
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def click(self, x, y):
        move = {"type": "pointerMove", "x": round(x), "y": round(y)}
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._perform("pointer", [move, *presses])

    def press(self, *keys):
        kinds = ("keyDown", "keyUp")
        self._perform("key", [{"type": kind, "value": key} for key in keys for kind in kinds])

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send("input.performActions", context=self._tab, actions=[source])

    def _send(self, method, **parameters):
        number = next(self._ids)
        self._connection.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (answer := json.loads(self._connection.recv())).get("id") != number:
            pass
        assert answer["type"] == "success", answer
        return answer["result"]


@contextmanager
def dark_firefox(program, folder):
    """One with a dark theme, that looks up no host and keeps its files in `folder`."""
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in _PREFERENCES.items())
    (folder / "user.js").write_text("".join(lines), encoding="utf-8")
    with subprocess.Popen(
        [program, "--headless", "--no-remote", "--profile", folder, "--remote-debugging-port=0"],
        env=os.environ | {"HOME": str(folder)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            found = (re.search(r"ws://127\.0\.0\.1:\d+", line) for line in process.stderr)
            address = next(filter(None, found))[0]
            connection = create_connection(f"{address}/session", 120, suppress_origin=True)
            yield Firefox(connection)
            connection.close()
        finally:
            process.terminate()
