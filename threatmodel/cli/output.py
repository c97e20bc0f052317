"""Data goes to standard output, warnings to standard error."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from threatmodel.cli import formats
from threatmodel.core.findings import Finding
from threatmodel.core.masking import one_line

if TYPE_CHECKING:
    from threatmodel.api import Workspace
    from threatmodel.render.result import Result


def say(message: str) -> None:
    """Tell the user something that is not the command's data."""
    print(one_line(message), file=sys.stderr)


def warn(warnings: Iterable[Finding]) -> None:
    for warning in warnings:
        loud = warning.severity in ("high", "critical")
        say(f"{'WARNING' if loud else 'warning'}: {warning}")


def print_json(data: Any) -> None:
    sys.stdout.write(formats.json_text(data))


def show(
    result: "Result",
    output_format: str,
    *,
    brief: bool = False,
    workspace: "Workspace | None" = None,
    **view_options: Any,
) -> None:
    """Print a result, and below it its warnings. Only the format asked for is computed.

    `workspace` is for the SARIF form of lint, and `view_options` go to the result's view.
    """
    from threatmodel.render.result import warnings_of

    if output_format == "text":
        from threatmodel.render.blocks import Text
        from threatmodel.render.terminal import print_blocks

        blocks = result.blocks_with(**view_options) if view_options else result.blocks()
        if brief and (short := result.brief().blocks()) != blocks:
            blocks = [*short, Text("Leave out --brief for the rest.", "muted")]
        try:
            print_blocks(blocks)
        finally:
            # Also when the reader of the answer has gone, as `head` does.
            if warnings := warnings_of(result, blocks):
                say("")
                warn(warnings)
    else:
        warn(warnings_of(result))
        sys.stdout.flush()
        sys.stdout.buffer.writelines(formats.encode(result, output_format, workspace))
        sys.stdout.flush()
