"""Picks out the lines that may run some commands, since parsing every line takes too long."""

from collections import defaultdict
from collections.abc import Iterable

import polars as pl

_START, _END = r"(?-u:\b)", r"(?:[^\w./-]|$)"
# A word of letters after a program is its subcommand. Options or a redirect may come first.
_GAP = r"(?:\s+(?:[^a-zA-Z\s].*)?|[^\w\s./-].*)"
# A variable that the line sets can stand for any part of a name.
_USES_VARIABLE = r"\w=.*\$[\w{]"


def may_run(lines: pl.Expr, names: Iterable[str], texts: Iterable[str] = ()) -> pl.Expr:
    """False only where no part of a line has one of these names, or holds one of these texts."""
    subcommands: defaultdict[str, set[str]] = defaultdict(set)
    for name in names:
        program, *rest = map(_word, name.split())
        subcommands[program].add(rest[0] if rest else "")
    forms = "|".join(
        program if "" in own else f"{program}{_GAP}(?:{'|'.join(sorted(own))})"
        for program, own in subcommands.items()
    )
    pattern = "|".join([_USES_VARIABLE, *map(pl.escape_regex, texts), f"(?:{forms}){_END}"])
    # A shell joins `c"ur"l` into one word.
    return lines.str.replace_all(r"""\\\n?|["']""", "").str.contains(f"(?s){pattern}")


def _word(name: str) -> str:
    is_plain = name[0].isascii() and name[0].isalnum()
    return _START * is_plain + ".*".join(map(pl.escape_regex, name.split("*")))
