"""Reads the plainest shell lines, which are most, as tree-sitter-bash would but far sooner."""

import re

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
_WORDS = re.compile(r"""(?:[^ '"]++|'[^']*+'|"[^"]*+")++""")
_WHOLE_COMMAND = re.compile(_COMMAND, re.ASCII)
_STEP = re.compile(
    rf" *+({_COMMAND})( 2>&1| 2?>/dev/null|) *+(?:(&&|\|\|?|;)(?!\Z)|\Z)|(?s:.+)", re.ASCII
)
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def plain_steps(line: str) -> list[tuple[str, str, str]] | None:
    """None unless the line is commands of literal words, joined by `&&`, `||`, `|` or `;`.

    Each command comes with its redirect, which is `2>&1`, to /dev/null or empty, and then with the
    operator after it, which is empty at the end of the line.
    """
    found = _STEP.findall(line) if len(line) <= _LONGEST else None
    return found if found and found[-1][0] else None


def is_plain(command: str) -> bool:
    """Whether it is one command of literal words."""
    return _WHOLE_COMMAND.fullmatch(command) is not None


def plain_words(command: str) -> tuple[list[str], list[str]]:
    """The words of a plain command as they were typed, and what they stand for."""
    if "'" not in command and '"' not in command:
        return (typed := command.split()), typed
    typed = _WORDS.findall(command)
    return typed, [_unquoted(word) if "'" in word or '"' in word else word for word in typed]


def _unquoted(word: str) -> str:
    return "".join(filter(None, _QUOTED.split(word)))
