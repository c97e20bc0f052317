"""The `threatmodel` program. Exit 0 is fine, 1 a failed check, 2 bad input."""

import io
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from threatmodel.cli import commands
from threatmodel.cli.output import say
from threatmodel.core.errors import InputError


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="See what enforcing an AI agent policy would protect, and what it would break.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        app.command(module.name)(import_module(f"{commands.__name__}.{module.name}").command)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        build_app()(arguments, prog_name="threatmodel")
    except InputError as error:
        for problem in error.problems:
            say(f"error: {problem}")
        sys.exit(2)
