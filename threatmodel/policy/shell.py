"""Shell commands, parsed as the engine parses them."""

from collections.abc import Iterable

from threatmodel.policy.shell_programs import ParsedCommand, TooComplex

__all__ = ["ParsedCommand", "TooComplex", "parse_command", "parse_commands"]


def parse_command(text: str) -> ParsedCommand | None:
    """Return the engine's parse of a command, or None if the engine cannot parse it.

    Raises `TooComplex` if parsing had to be given up.
    """
    if not text.strip():
        return None
    # Importing bashlex builds its grammar, which is slow.
    from threatmodel.policy.shell_tree import parse_with_bashlex

    return parse_with_bashlex(text)


def parse_commands(texts: Iterable[str]) -> list[ParsedCommand | TooComplex | None]:
    """Parse many commands, in order. `TooComplex` is returned in place of being raised."""
    results: list[ParsedCommand | TooComplex | None] = []
    for text in texts:
        try:
            results.append(parse_command(text))
        except TooComplex as error:
            # A new one, since the traceback would keep the parser's whole state alive.
            results.append(TooComplex(*error.args))
    return results
