"""Data goes to standard output, warnings to standard error."""

import json
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from threatmodel.core.findings import Finding
from threatmodel.core.masking import mask_data, one_line

if TYPE_CHECKING:
    from threatmodel.render.blocks import Block


def say(message: str) -> None:
    """Tell the user something that is not the command's data."""
    print(one_line(message), file=sys.stderr)


def warn(warnings: Iterable[Finding]) -> None:
    for warning in warnings:
        loud = warning.severity in ("high", "critical")
        say(f"{'WARNING' if loud else 'warning'}: {warning}")


def print_json(data: Any) -> None:
    import msgspec

    # Asked to indent, the standard encoder is several times slower.
    text = json.dumps(mask_data(data))
    with suppress(msgspec.DecodeError):  # Half a surrogate pair, or a NaN: it stays on one line.
        text = msgspec.json.format(text, indent=2)
    print(text)


def show(
    output_format: str,
    data: Callable[[], Any],
    view: Callable[[], Iterable["Block"]],
    warnings: Iterable[Finding] = (),
    only: str | None = None,
) -> None:
    """Print a result as JSON or as text. Only the form that is asked for is computed.

    With `only`, the text is the opening answer and the top of the part with that title.
    """
    warn(warnings)
    if output_format == "json":
        print_json(data())
    else:
        from threatmodel.render.excerpt import brief
        from threatmodel.render.terminal import print_blocks

        print_blocks(brief(list(view()), only) if only else view())
