"""A pandas DataFrame that is safe to display."""

from collections.abc import Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from threatmodel.core.masking import mask, mask_data, spelt_out, under

if TYPE_CHECKING:
    import pandas as pd

_MASKED = "masked"


class _Record(dict[Any, Any]):
    """A dict that pandas displays on one line.

    pandas writes a plain dict's newlines as they are, but uses the `repr` of what has `__next__`.
    """

    __next__ = None


def masked_cell(value: Any, column: str = "") -> Any:
    """Tabs and newlines are kept, since they are spelt out when the table is displayed."""
    if isinstance(value, Mapping):
        return _Record(mask_data(value))
    if isinstance(value, list | tuple):
        return type(value)(map(masked_cell, mask_data(value)))
    return spelt_out(mask(under(column, value))) if isinstance(value, str) else value


def _differs(new: Any, old: Any) -> bool:
    return new is not old and (isinstance(new, _Record) or new != old)


def already_masked(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Marks a large table whose cells went through `masked_cell` in a quicker way."""
    frame.attrs[_MASKED] = True
    return frame


def masked_frame(frame: "pd.DataFrame") -> "pd.DataFrame":
    """A copy with every text masked: in cells, in the index and in the columns' names."""
    if frame.attrs.pop(_MASKED, False):
        return frame
    masked = frame.copy()
    for name, column in frame.select_dtypes(exclude=["number", "bool", "datetime"]).items():
        any_cell = partial(masked_cell, column=str(name))
        text = cache(any_cell)
        cells = [text(cell) if isinstance(cell, str) else any_cell(cell) for cell in column]
        if any(map(_differs, cells, column)):
            masked[name] = cells
    return masked.rename(index=masked_cell, columns=masked_cell)
