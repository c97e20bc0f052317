"""Reads the plainest shell lines, which are most, as tree-sitter-bash would but far sooner."""

import re
from functools import lru_cache
from typing import NamedTuple

_LONGEST = 400
"""So short a line passes none of the parser's limits."""
_KEYWORDS = (
    "if|then|elif|else|fi|for|select|while|until|do|done|case|esac|in|function"
    "|declare|typeset|export|readonly|local|unset|unsetenv"
)
# Between double quotes: printable ASCII but for the quote, `$`, the backtick and the backslash.
# The grammar has ways of its own with `=` at the start or after a quote, and with `- 2>`.
_WORD = r"""(?!- +\d+>)(?:(?!=)[\w./:=@%+,-]++|'[ -&(-~]++'|"[ !#%-\[\]-_a-~]++")++"""
_COMMAND = rf"(?!(?:{_KEYWORDS})\b)[A-Za-z_./][\w./-]*+(?: ++(?!\d+>){_WORD})*+"
_WORDS = re.compile(_WORD, re.ASCII)
_WHOLE_COMMAND = re.compile(_COMMAND, re.ASCII)
_STEP = re.compile(
    rf" *+({_COMMAND})( 2>&1| 2?>/dev/null|) *+(?:(&&|\|\|?|;)(?!\Z)|\Z)|(?s:.+)", re.ASCII
)
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


class Step(NamedTuple):
    command: str
    redirect: str
    """One that names no file: `2>&1`, or to /dev/null. It may be empty."""
    operator: str
    """The one after the command. It is empty at the end of the line."""


def plain_steps(line: str) -> list[Step] | None:
    """None unless the line is commands of literal words, joined by `&&`, `||`, `|` or `;`."""
    found = _STEP.findall(line) if len(line) <= _LONGEST else ()
    return list(map(Step._make, found)) if found and found[-1][0] else None


def is_plain(command: str) -> bool:
    """Whether it is one command of literal words."""
    return _WHOLE_COMMAND.fullmatch(command) is not None


def plain_words(command: str) -> list[str]:
    """The words of a plain command, as they were typed."""
    return _WORDS.findall(command) if "'" in command or '"' in command else command.split()


@lru_cache(maxsize=16384)
def unquoted(word: str) -> str:
    """What one of those words stands for."""
    return "".join(filter(None, _QUOTED.split(word)))
