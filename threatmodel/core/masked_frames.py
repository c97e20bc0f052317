"""A pandas DataFrame that is safe to display."""

from functools import cache, partial
from typing import TYPE_CHECKING, Any

from threatmodel.core.masking import mask_data, spelt_out, under

if TYPE_CHECKING:
    import pandas as pd

_MASKED = "masked"


def masked_cell(value: Any, column: str = "") -> Any:
    """Tabs and newlines are kept, since pandas spells them out when it displays a table."""
    shown = mask_data(under(column, value) if isinstance(value, str) else value, spelt_out)
    return tuple(shown) if isinstance(value, tuple) else shown


def already_masked(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Marks a large table whose cells went through `masked_cell` by some quicker way."""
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
        if any(new is not old and new != old for new, old in zip(cells, column, strict=True)):
            masked[name] = cells
    return masked.rename(index=masked_cell, columns=masked_cell)
