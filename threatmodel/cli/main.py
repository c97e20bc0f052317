"""The `threatmodel` program. Exit 0 is fine, 1 a failed check, 2 bad input."""

import atexit
import gc
import io
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from threatmodel.cli import answers, departments, enforcing, rules, start, traces
from threatmodel.cli.groups import with_groups
from threatmodel.cli.output import say
from threatmodel.core.errors import InputError
from threatmodel.core.inputs import separate_run
from threatmodel.core.memory import OBJECTS_BETWEEN_SEARCHES
from threatmodel.policy.shell.workers import workers_kept

# The headings of --help, each with its commands. A command is named after its function.
COMMANDS: dict[str, Sequence[Callable[..., None]]] = {
    "Start": (start.init, start.lab, start.app),
    "The three answers": (answers.inventory, answers.replay, answers.paths),
    "May we enforce?": (
        *(enforcing.check, enforcing.report, enforcing.accept, enforcing.fixes),
        *(enforcing.mechanisms, enforcing.canary, enforcing.runtimes),
    ),
    "Work on rules": (
        rules.diff,
        rules.explain,
        rules.lint,
        rules.test,
        rules.suggest,
        rules.apply,
        rules.export,
    ),
    "Look into traces": (
        *(traces.traces, traces.flows, traces.disagreements),
        *(traces.budget, traces.egress),
    ),
    "Department files": (departments.draft, departments.convert, departments.schema),
}
_BUILD_MUCH = {"paths", "check", "report", "accept", "fixes", "test", "suggest", "mechanisms"}
"""Nearly all that these build lasts until they end, so a search for cycles only costs time."""


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"threatmodel {version('threatmodel')}")
        raise typer.Exit


def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Options that come before the command."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="See what enforcing an AI agent policy would protect, and what it would break.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_common)
    for heading, commands in COMMANDS.items():
        for command in commands:
            app.command(rich_help_panel=heading)(with_groups(command))
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:
        gc.set_threshold(0 if _BUILD_MUCH.intersection(sys.argv[1:2]) else OBJECTS_BETWEEN_SEARCHES)
        atexit.register(gc.freeze)  # Python collects as it exits, even when told not to.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with separate_run(), workers_kept():
            build_app()(arguments, prog_name="threatmodel")
    except InputError as error:
        for problem in error.problems:
            say(f"error: {problem}")
        sys.exit(2)
