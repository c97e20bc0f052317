"""A progress bar for long work, in a terminal or a notebook. Quick work and pipes get none."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.2
_inside_another: ContextVar[bool] = ContextVar("inside_another", default=False)


def draw_no_bars() -> None:
    """For a page that is shown only once the work is done, where a bar would leave an error."""
    _inside_another.set(True)


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each amount done. Only the outermost work draws a bar."""
    if _inside_another.get():
        yield lambda amount: None
        return
    done, due = 0, time.monotonic() + _QUIET_SECONDS
    draw: Callable[[int], None] | None = None

    def advance(amount: int) -> None:
        nonlocal done, due, draw
        done += amount
        if time.monotonic() >= due:
            draw = draw or stack.enter_context(_bar(label, total))
            draw(done)
            due = time.monotonic() + _REDRAW_SECONDS

    with ExitStack() as stack:
        stack.callback(_inside_another.reset, _inside_another.set(True))
        yield advance


@contextmanager
def _bar(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, ProgressColumn, TimeRemainingColumn

    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        yield lambda done: None
        return
    count = "{task.completed:,}" + (f" of {total:,}" if total else "")
    columns: list[str | ProgressColumn] = [label, BarColumn(), count]
    if total:
        columns.append(TimeRemainingColumn())
    # Without redirect_stdout=False, data printed meanwhile would end up on standard error.
    with Progress(
        *columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done, refresh=True)
