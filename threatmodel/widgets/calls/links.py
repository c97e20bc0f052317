"""A panel whose parts can be clicked, each of which runs a function in Python."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib.resources import files
from itertools import count
from typing import Any

import anywidget
import traitlets

from threatmodel.render.blocks import Block, Figure
from threatmodel.render.html import templates, to_widget
from threatmodel.widgets.parts import Panel, shown_if

Action = Callable[[], object]

_HERE = files("threatmodel.widgets.calls")


class LinkPanel(anywidget.AnyWidget):
    """A click on something that has been replaced since does nothing. Errors go to `status`."""

    _esm = _HERE.joinpath("links.js").read_text(encoding="utf-8")
    _css = _HERE.joinpath("calls.css").read_text(encoding="utf-8")

    value = traitlets.Unicode().tag(sync=True)
    marks = traitlets.Dict().tag(sync=True)

    def __init__(self, status: Panel, **options: Any) -> None:
        super().__init__(**options)
        self._status, self._numbers = status, count()
        self._actions: dict[int, Action] = {}
        self.on_msg(lambda _, sent, __: self.follow(sent["go"]))
        self.show(())

    def show(
        self, blocks: Iterable[Block], marks: Mapping[str, Sequence[Action]] | None = None
    ) -> None:
        """`marks` makes links of what each CSS selector finds, in order."""
        self.blocks, self._actions = tuple(blocks), {}
        with self.hold_sync():
            self.value = str(to_widget(self.blocks)) if self.blocks else ""
            self.marks = {at: list(map(self._link, each)) for at, each in (marks or {}).items()}
        shown_if(bool(self.blocks), self)

    def figure(self, template: str, **values: object) -> Figure:
        """In the template, `data-go="{{ go(function, argument) }}"` makes a link."""
        render = templates().get_template(f"widgets/{template}").render
        return Figure(partial(render, go=self._link, **values))

    def follow(self, number: int) -> None:
        try:
            if action := self._actions.get(number):
                with self._status.reporting():
                    action()
        finally:
            self.send({"done": True})

    def reveal(self, box: str) -> None:
        """Scroll to the enclosing box that this CSS selector finds."""
        self.send({"reveal": box})

    def download(self, name: str, parts: Iterable[bytes]) -> None:
        for part in parts:
            self.send({"file": name}, [part])
        self.send({"file": name, "last": True})

    def _link(self, action: Callable[..., object], *arguments: object) -> int:
        self._actions[number := next(self._numbers)] = partial(action, *arguments)
        return number
