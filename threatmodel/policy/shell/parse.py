"""Parses commands: with the quick parser where it is sure, and with bashlex elsewhere."""

from collections.abc import Callable, Iterable
from functools import cache

from threatmodel.policy.shell.programs import ParsedCommand, TooComplex

__all__ = ["MAX_LENGTH", "Parse", "ParsedCommand", "TooComplex", "parse_command", "parse_commands"]

MAX_LENGTH = 200_000

Parse = ParsedCommand | TooComplex | None


def parse_command(text: str) -> ParsedCommand | None:
    """Return the engine's parse of a command, or None if the engine cannot parse it.

    Raises `TooComplex` if parsing had to be given up.
    """
    if not text.strip():
        return None
    if len(text) > MAX_LENGTH:
        raise TooComplex(f"it is longer than {MAX_LENGTH:,} characters")
    return _parser()(text)


def parse_commands(texts: Iterable[str]) -> list[Parse]:
    """Parse many commands, in order. `TooComplex` is returned in place of being raised."""
    results: list[Parse] = []
    for text in texts:
        try:
            results.append(parse_command(text))
        except TooComplex as error:
            # A new error, since the old one's traceback keeps the parser's whole state alive.
            results.append(TooComplex(*error.args))
    return results


@cache
def _parser() -> Callable[[str], ParsedCommand | None]:
    # Importing bashlex builds its grammar, which work without shell commands should not wait for.
    from threatmodel.policy.shell.quick import Unsure, parse_quickly
    from threatmodel.policy.shell.tree import parse_with_bashlex

    def parse(text: str) -> ParsedCommand | None:
        try:
            return parse_quickly(text)
        except Unsure:
            return parse_with_bashlex(text)

    return parse
