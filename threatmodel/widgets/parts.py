"""What the widgets are built from. A `Panel` is the only part that takes markup."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import ipywidgets as ui
from markupsafe import Markup

from threatmodel.core.errors import InputError
from threatmodel.render.blocks import Block, Callout, Figure, Heading, Text, Tone
from threatmodel.render.html import templates, to_widget
from threatmodel.widgets.stills import display_with_still

_MOST_PROBLEMS = 12
_LINK = Markup(
    '<a class="tm-download" download="{name}" '
    'href="data:application/octet-stream;base64,{data}">{words}</a>'
)


class Panel(ui.HTML):  # type: ignore[misc]
    """Blocks in a widget, escaped and masked like every other page."""

    blocks: tuple[Block, ...] = ()

    def __init__(self, *blocks: Block) -> None:
        super().__init__()
        self.show(blocks)

    def show(self, blocks: Iterable[Block]) -> None:
        self.blocks = tuple(blocks)
        self.value = str(to_widget(self.blocks)) if self.blocks else ""
        shown_if(bool(self.blocks), self)

    def say(self, text: str, tone: Tone = "good") -> None:
        self.show([Callout(text, tone)])

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Shows what goes wrong inside, since nobody would see an error raised by a handler."""
        self.show(())
        try:
            yield
        except InputError as error:
            self.show(problem_callouts([str(problem) for problem in error.problems]))
        except Exception as error:
            self.say(f"That failed, and what is shown may be out of date: {error!r}", "bad")
            raise


class Frame(ui.VBox):  # type: ignore[misc]
    """The outermost box of a widget, which brings the styles."""

    def __init__(self, *children: ui.Widget) -> None:
        super().__init__([ui.HTML(_styles(), layout={"display": "none"}), *children])
        styled(self, "tm-widget", "mathjax_ignore")

    def _ipython_display_(self) -> None:
        display_with_still(self)


class Controls:
    """Connects controls to handlers that run on a person's changes, but not on the program's."""

    def __init__(self) -> None:
        self._filling = False

    @contextmanager
    def filling(self) -> Iterator[None]:
        """Setting a value inside this block calls no handler."""
        before, self._filling = self._filling, True
        try:
            yield
        finally:
            self._filling = before

    def watch(self, control: ui.Widget, handler: Callable[[Any], object]) -> Any:
        control.observe(lambda change: self._filling or handler(change.new), "value")
        return control


def problem_callouts(problems: list[str]) -> list[Block]:
    blocks: list[Block] = [Callout(problem, "bad") for problem in problems[:_MOST_PROBLEMS]]
    if (more := len(problems) - _MOST_PROBLEMS) > 0:
        blocks.append(Callout(f"... and {more:,} more.", "bad"))
    return blocks


def button(text: str, action: Callable[[], object], tooltip: str = "", main: bool = False) -> Any:
    made = ui.Button(description=text, tooltip=tooltip, button_style="primary" if main else "")
    made.on_click(lambda _: action())
    return made


def row(*children: ui.Widget) -> Any:
    return styled(ui.HBox(children), "tm-row")


def column(*children: ui.Widget) -> Any:
    return styled(ui.VBox(children), "tm-column")


def card(title: str, text: str, action: ui.Widget) -> Any:
    return styled(column(Panel(Heading(title, 3), Text(text, "muted")), action), "tm-card")


def styled(widget: ui.Widget, *classes: str) -> Any:
    for name in classes:
        widget.add_class(name)
    return widget


def shown_if(wanted: bool, *widgets: ui.Widget) -> None:
    for widget in widgets:
        widget.layout.display = None if wanted else "none"


def discard(*widgets: ui.Widget) -> None:
    """Close widgets and all within them, which the kernel and the browser would otherwise keep."""
    for widget in widgets:
        discard(*getattr(widget, "children", ()))
        widget.close()


def download(name: str, content: str | bytes, words: str) -> Block:
    """A link that hands a file to the browser."""
    data = content.encode() if isinstance(content, str) else content
    link = _LINK.format(name=name, data=b64encode(data).decode(), words=words)
    return Figure(lambda: link)


@cache
def _styles() -> str:
    return f"<style>{templates().get_template('widgets/widgets.css').render()}</style>"
