"""Questions that are answered by clicking: choose one, tick some, or put in order."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import ipywidgets as ui

from threatmodel.render.blocks import Callout, Text
from threatmodel.widgets.parts import Frame, Panel, button, column, discard, row


class Feedback(NamedTuple):
    solved: bool
    text: str
    """What a right answer teaches, or why this wrong one is wrong."""


class Question(Frame):
    def __init__(self, question: str, *controls: ui.Widget) -> None:
        asked, self.feedback = Panel(), Panel()
        asked.say(question, "plain")
        super().__init__(asked, *controls, self.feedback)

    def tell(self, judge: Callable[[], Feedback]) -> None:
        with self.feedback.reporting():
            solved, text = judge()
            word = "Right." if solved else "Not yet."
            self.feedback.show([Callout(f"{word} {text}", "good" if solved else "warn")])


class ChooseOne(Question):
    """`choices` has each label with the value that `judge` is given."""

    def __init__(
        self, question: str, choices: Mapping[str, str], judge: Callable[[str], Feedback]
    ) -> None:
        self.choices = ui.RadioButtons(options=dict(choices), value=None, layout={"width": "auto"})
        self.choices.observe(lambda change: self.tell(partial(judge, change.new)), "value")
        super().__init__(question, self.choices)


class TickSome(Question):
    def __init__(
        self, question: str, choices: Mapping[str, str], judge: Callable[[set[str]], Feedback]
    ) -> None:
        self.boxes = {
            value: ui.Checkbox(description=label, indent=False) for label, value in choices.items()
        }
        self._judge = judge
        for box in self.boxes.values():
            box.observe(lambda _: self.feedback.show(()), "value")
        check = button("Check", self.check, main=True)
        super().__init__(question, *self.boxes.values(), row(check))

    def check(self) -> None:
        self.tell(lambda: self._judge({value for value, box in self.boxes.items() if box.value}))


class PutInOrder(Question):
    def __init__(
        self, question: str, items: Sequence[str], judge: Callable[[list[str]], Feedback]
    ) -> None:
        self.order, self._judge, self._list = list(items), judge, column()
        self._list.layout.flex = "none"
        super().__init__(question, self._list, row(button("Check", self.check, main=True)))
        self._draw()

    def move(self, item: str, by: int) -> None:
        at = self.order.index(item)
        self.order.insert(max(at + by, 0), self.order.pop(at))
        self.feedback.show(())
        self._draw()

    def check(self) -> None:
        self.tell(lambda: self._judge(self.order))

    def _draw(self) -> None:
        old, self._list.children = self._list.children, list(map(self._line, self.order))
        discard(*old)

    def _line(self, item: str) -> ui.Widget:
        at, words = self.order.index(item), Panel()
        words.show([Text(f"{at + 1}. {item}")])
        up = button("↑", partial(self.move, item, -1), "Move up")
        down = button("↓", partial(self.move, item, 1), "Move down")
        up.disabled, down.disabled = at == 0, at == len(self.order) - 1
        return row(up, down, words)
