"""How a result comes to display itself, and to mask whatever it hands out."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import fields
from functools import cached_property, wraps
from inspect import getattr_static, isfunction
from typing import Any, Self

from threatmodel.core.masked_frames import masked_frame
from threatmodel.core.masking import mask_data
from threatmodel.render.blocks import Block, warning_callouts

_GIVE_DATA = ("to_json", "summary")


class Shown(ABC):
    """Mixed into a frozen result: `class Paths(Shown, paths.Paths)`, then `Paths.of(result)`.

    The result's `to_json`, its `summary` and each member that is declared to return a pandas
    DataFrame are masked here, so the result itself need not think of it.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in dir(cls):
            if not name.startswith("_") and (masked := _masked(name, getattr_static(cls, name))):
                setattr(cls, name, masked)

    @abstractmethod
    def _describe(self) -> list[Block]:
        """The result's view, without its warnings."""

    @classmethod
    def of(cls, result: Any) -> Self:
        return cls(
            **{each.name: getattr(result, each.name) for each in fields(result) if each.init}
        )

    def _blocks(self) -> list[Block]:
        return [*warning_callouts(getattr(self, "warnings", ())), *self._describe()]

    def _repr_html_(self) -> str:
        from threatmodel.render.html import to_html

        return str(to_html(self._blocks()))

    def __repr__(self) -> str:
        from threatmodel.render.terminal import print_blocks

        text = io.StringIO()
        print_blocks(self._blocks(), text)
        return text.getvalue()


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
