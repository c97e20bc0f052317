"""`threatmodel runtimes`."""

from typing import Annotated

from typer import Argument

from threatmodel.cli import options
from threatmodel.cli.output import show


def command(
    name: Annotated[str | None, Argument(help="One runtime, to see it in full.")] = None,
    workspace: options.WorkspaceDir = None,
    output_format: options.Format = "text",
) -> None:
    """Show which routes each harness's hook sees, and how it fails."""
    from threatmodel.runtimes.matrix import runtime_matrix
    from threatmodel.runtimes.view import describe

    matrix = runtime_matrix(name)
    show(output_format, matrix.to_json, lambda: describe(matrix.profiles))
