"""Picks out the lines that may run some commands, since parsing every line takes too long."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import re2

if TYPE_CHECKING:
    import polars as pl

_QUOTING = r"""\\\n?|["']"""
"""A shell joins `c"ur"l` into one word."""
_START, _END = r"(?-u:\b)", r"(?:[^\w./-]|$)"
# A word of letters after a program is its subcommand. Options or a redirect may come first.
_GAP = r"(?:\s+(?:[^a-zA-Z\s].*)?|[^\w\s./-].*)"
# A variable that the line sets can stand for any part of a name.
_USES_VARIABLE = r"\w=.*\$[\w{]"


def may_run(lines: "pl.Expr", names: Iterable[str], texts: Iterable[str] = ()) -> "pl.Expr":
    """False only where no part of a line has one of these names, or holds one of these texts."""
    return lines.str.replace_all(_QUOTING, "").str.contains(_pattern(names, texts))


def line_test(names: Iterable[str], texts: Iterable[str] = ()) -> Callable[[str], bool]:
    """`may_run` for one line at a time, in a process that does not load polars."""
    pattern = re2.compile(_pattern(names, texts).replace(_START, r"\b").encode())
    return lambda line: bool(pattern.search(re.sub(_QUOTING, "", line).encode(errors="replace")))


def _pattern(names: Iterable[str], texts: Iterable[str]) -> str:
    subcommands: defaultdict[str, set[str]] = defaultdict(set)
    for name in names:
        program, *rest = map(_word, name.split())
        subcommands[program].add(rest[0] if rest else "")
    forms = "|".join(
        program if "" in own else f"{program}{_GAP}(?:{'|'.join(sorted(own))})"
        for program, own in subcommands.items()
    )
    return "(?s)" + "|".join([_USES_VARIABLE, *map(re.escape, texts), f"(?:{forms}){_END}"])


def _word(name: str) -> str:
    is_plain = name[0].isascii() and name[0].isalnum()
    return _START * is_plain + ".*".join(map(re.escape, name.split("*")))
