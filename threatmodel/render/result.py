"""What every result offers: it displays itself, has a brief form, and masks what it hands out."""

import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, wraps
from importlib import import_module
from inspect import getattr_static, isfunction
from types import ModuleType
from typing import Any, ClassVar

from threatmodel.core.findings import Finding, distinct
from threatmodel.core.masked_frames import masked_frame
from threatmodel.core.masking import mask_data
from threatmodel.render import excerpt as cut
from threatmodel.render.blocks import Block, Text, below_answer, brief_warnings, warning_callouts

_GIVE_DATA = ("to_json", "summary")
_MORE = Text("The result goes on. To see all of it, leave out tm.excerpt( ).", "muted")


class Shown:
    """Displays itself in a notebook and in a terminal.

    Its view is the module `view.py` beside the class, or the one that `_VIEW` names. That has a
    function `describe`, from the object to blocks, and is imported only when something is shown.
    """

    _VIEW: ClassVar[str] = "view"

    def _beside(self, name: str) -> ModuleType:
        """A module in this class's folder. It imports the class, so it is loaded on demand."""
        return import_module(f"..{name}", type(self).__module__)

    def blocks(self) -> list[Block]:
        """What is shown, without the warnings."""
        return self.blocks_with()

    def blocks_with(self, **options: Any) -> list[Block]:
        """The same, with options that the view's `describe` takes."""
        return list(self._beside(self._VIEW).describe(self, **options))

    def page_blocks(self) -> list[Block]:
        """What a page shows: each warning in one line, below the answer."""
        blocks = self.blocks()
        return below_answer(blocks, brief_warnings(warnings_of(self, blocks)))

    def _repr_html_(self) -> str:
        from threatmodel.render.html import to_notebook

        return str(to_notebook(self.page_blocks()))

    def __repr__(self) -> str:
        from threatmodel.render.terminal import print_blocks

        text, blocks = io.StringIO(), self.blocks()
        print_blocks(below_answer(blocks, warning_callouts(warnings_of(self, blocks))), text)
        return text.getvalue()


class Result(Shown):
    """The answer to one question: a frozen dataclass with `to_json()`, `table` and `warnings`.

    `to_json`, `summary` and each member that is declared to return a pandas DataFrame are masked
    here, and repeated warnings are dropped, so that no result has to think of either.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in dir(cls):
            if not name.startswith("_") and (masked := _masked(name, getattr_static(cls, name))):
                setattr(cls, name, masked)

    def __post_init__(self) -> None:
        if "warnings" in vars(self):
            object.__setattr__(self, "warnings", distinct(vars(self)["warnings"]))

    def to_json(self) -> Any:
        """What the command prints with `--format json`."""
        raise NotImplementedError

    def brief(self) -> "Excerpt":
        """The answer and the worst of it: the view's `brief`, or else its opening."""
        own = getattr(self._beside(self._VIEW), "brief", None)
        return Excerpt(tuple(own(self) if own else cut.opening(self.blocks())), warnings_of(self))


@dataclass(frozen=True, repr=False)
class Excerpt(Shown):
    shown: tuple[Block, ...]
    warnings: tuple[Finding, ...] = ()

    def blocks(self) -> list[Block]:
        return list(self.shown)


def excerpt(result: Shown, part: str | None = None) -> Excerpt:
    """A result's opening answer, or the section or table whose title starts with `part`.

    Its warnings are always kept.
    """
    blocks = result.blocks()
    if part is not None:
        return Excerpt(tuple(cut.part(blocks, part)), warnings_of(result))
    first = cut.opening(blocks)
    return Excerpt((*first, *[_MORE] * (len(first) < len(blocks))), warnings_of(result))


def warnings_of(result: Shown, shown: Iterable[Block] = ()) -> tuple[Finding, ...]:
    """A result's warnings, less those that the blocks `shown` tell in so many words."""
    told = {block.text for block in shown if isinstance(block, Text)}
    return tuple(each for each in getattr(result, "warnings", ()) if str(each) not in told)


def _masked(name: str, member: Any) -> Any:
    """A method or property like `member` that masks its answer. None if it gives no data."""
    function = getattr(member, "fget", getattr(member, "func", member))
    if not isfunction(function):
        return None
    gives_frame = "pd.DataFrame" in str(function.__annotations__.get("return"))
    if not (gives_frame or name in _GIVE_DATA):
        return None
    hide: Callable[[Any], Any] = masked_frame if gives_frame else mask_data

    @wraps(function)
    def masking(*arguments: Any, **options: Any) -> Any:
        return hide(function(*arguments, **options))

    if isinstance(member, cached_property):
        cached = cached_property(masking)
        cached.attrname = name
        return cached
    return property(masking) if isinstance(member, property) else masking
