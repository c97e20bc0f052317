"""A box for a rule or a file. Each text that it sends names what it was typed over."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

import anywidget
import traitlets


class TextBox(anywidget.AnyWidget):
    """`received` gets the edition that was on show, the text, and whether to apply it."""

    _esm = files("threatmodel.widgets").joinpath("text_box.js").read_text(encoding="utf-8")

    shown = traitlets.Dict().tag(sync=True)
    """`edition`, `text`, `label`, `disabled`, and whether lines are `numbered`."""

    def __init__(self, received: Callable[[int, str, bool], object], **options: Any) -> None:
        super().__init__(**options)
        self.on_msg(lambda _, sent, __: received(sent["edition"], sent["text"], sent["apply"]))
