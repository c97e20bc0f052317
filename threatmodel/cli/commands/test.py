"""`threatmodel test`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from threatmodel.cli import options
from threatmodel.cli.output import show, warn


def command(
    rules: options.Rules,
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE]...", help="Tests in YAML. Default: the workspace's tests/."),
    ] = None,
    mutate: Annotated[
        bool, Option("--mutate", help="Also break each rule, and list what no test notices.")
    ] = False,
    output_format: Annotated[
        Literal["text", "json", "junit"],
        Option("--format", help="How to print it.", case_sensitive=False),
    ] = "text",
) -> None:
    """Check expected decisions and gates. Exits 1 if one fails."""
    from threatmodel.rules.expectations.outcomes import run_tests
    from threatmodel.rules.expectations.view import describe

    workspace = rules.open()
    run = run_tests(workspace, *files or (), mutate=mutate)
    if output_format == "junit":
        warn(run.warnings)
        print(run.to_junit(), end="")
    else:
        show(output_format, run.to_json, lambda: describe(run), run.warnings)
    if not run.passed:
        raise Exit(1)
