"""Tells the reader when the page has lost the Python behind it, which can then say nothing."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

import anywidget


class Heartbeat(anywidget.AnyWidget):
    """`beat` is called every few seconds while the page is in view."""

    _esm = files("threatmodel.widgets").joinpath("heartbeat.js").read_text(encoding="utf-8")

    def __init__(self, beat: Callable[[], object], **options: Any) -> None:
        super().__init__(**options)
        self._beat = beat
        self.add_class("tm-heartbeat")
        self.on_msg(self._answer)

    def _answer(self, *_: object) -> None:
        self.send({})
        self._beat()
