"""The `threatmodel` program. Exit 0 is fine, 1 a failed check, 2 bad input."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from threatmodel.cli.groups import with_groups
from threatmodel.cli.output import say
from threatmodel.core.errors import InputError
from threatmodel.core.inputs import separate_run

# Each is a module in cli/commands, under the heading that it has in the help.
COMMANDS = {
    "Start": ("init", "lab", "app"),
    "The three answers": ("inventory", "replay", "paths"),
    "May we enforce?": ("check", "report", "fixes", "mechanisms", "canary", "runtimes"),
    "Work on rules": ("diff", "explain", "lint", "test", "suggest", "export"),
    "Look into traces": ("traces", "disagreements", "budget", "egress"),
    "Department files": ("draft", "convert", "schema"),
}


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
    for heading, names in COMMANDS.items():
        for name in names:
            module = import_module(f"threatmodel.cli.commands.{name}")
            app.command(name, rich_help_panel=heading)(with_groups(module.command))
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with separate_run():
            build_app()(arguments, prog_name="threatmodel")
    except InputError as error:
        for problem in error.problems:
            say(f"error: {problem}")
        sys.exit(2)
