"""Lists and texts that a trace store keeps as JSON text, and may have cut off."""

from typing import Any

from threatmodel.traces.values import dig, object_in


def decoded(recorded: Any) -> Any:
    """The value that was recorded as itself or as JSON, or None if the text is not JSON."""
    if not isinstance(recorded, str):
        return recorded
    # Only objects are decoded within the limits, so wrap what may be something else.
    wrapped = f'{{"value": {recorded}{"" if is_cut(recorded) else "}"}'
    return object_in(recorded)[0] or dig(object_in(wrapped)[0], "value")


def is_cut(recorded: Any) -> bool:
    return isinstance(recorded, str) and not recorded.rstrip().endswith(("}", "]"))
