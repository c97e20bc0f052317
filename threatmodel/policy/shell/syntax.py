"""Patterns for the everyday subset of shell, cut where bashlex's tokenizer cuts it.

No word or command gives back what it has matched, so matching takes linear time.
"""

import re


def _any_number(*choices: str) -> str:
    # An atomic group, because a possessive group can match wrongly before Python 3.11.5.
    return f"(?>(?:{'|'.join(choices)})*)"


def _double_quoted(*more: str) -> str:
    return '"' + _any_number(r'[^"\\$]++', r"\\.", r"\$(?!\()", *more) + '"'


def _substitution(*more: str) -> str:
    inside = _any_number(
        r"""[^'"\\$()<]++""",
        r"\\.",
        r"\$(?!\()",
        "<(?!<)",
        "'[^']*+'",
        _double_quoted(*more),
        *more,
    )
    return rf"\$\({inside}\)"


_WORD_END = r"(?![^ \t\n;&|()<>])"
_CONTINUATION = r"\\\n(?=[^#\\])"
_BLANK = rf"[ \t]++(?:{_CONTINUATION})?"
_SUBSTITUTION = _substitution(_substitution())
_WORD_PART = "|".join([
    r"""[^ \t\n;&|()<>'"\\$`]++""",
    "'[^']*+'",
    _double_quoted(_SUBSTITUTION),
    r"\\[^\n]",
    r"\$(?![({'])",
    r"\$\{[^}]*+\}",
    r"\$'" + _any_number(r"[^'\\]++", r"\\.") + "'",
    "`[^`]*+`",
    _SUBSTITUTION,
])  # fmt: skip
# After a lone brace, even as an argument, bashlex reads the next word as a command's first.
_WORD = rf"(?!#|\d++[<>]|[{{}}]{_WORD_END})(?>(?:{_WORD_PART})+)"
_REDIRECT = r"(?:\d{0,9}(?:>[>|]?|<<<|<>?)|&>>?)[ \t]*+"
_DUPLICATE = r"\d{0,9}[<>]&(?:\d{1,9}|-)(?![^ \t\n;&|)])"
_ELEMENT = f"(?:(?:{_REDIRECT})?{_WORD}|{_DUPLICATE})"

_KEYWORDS = r"if|then|elif|else|fi|while|until|do|done|time|[{}!]"
_NOT_RESERVED = rf"(?!(?:{_KEYWORDS}|for|in|case|esac|select|function|coproc|\[\[|\]\]){_WORD_END})"
_COMMENT = r"(?<![^ \t\n])#[^\n]*+"
_JOINT = _any_number(
    _BLANK,
    rf"\A{_CONTINUATION}",
    r"&&|\|[|&]?|&(?!>)|;(?![;&])|[\n()]",
    rf"(?:{_KEYWORDS})(?![^ \t\n;&|)])",
    rf"for (?!X )[a-z_A-Z]\w*+ in(?>(?:{_BLANK})+){_NOT_RESERVED}",
    _COMMENT,
)
_COMMAND = rf"{_NOT_RESERVED}(?>(?:(?:{_BLANK})*{_ELEMENT})+)(?=(?:{_BLANK})*(?:[;&|)\n#]|\Z))"

SEGMENT = re.compile(rf"({_JOINT})(?:({_COMMAND})|(.*))", re.DOTALL)
"""Operators, keywords and comments; then a simple command, or else all the remaining text."""

COMMENT = re.compile(_COMMENT)

ELEMENT = re.compile(rf"(?:{_BLANK})*(?:({_REDIRECT})?({_WORD})|{_DUPLICATE})", re.DOTALL)
"""Within a simple command: a redirect's operator, if any, and a word. `2>&1` has neither."""

QUOTED_HERE_DOCUMENT = re.compile(
    rf"{_NOT_RESERVED}(?P<before>(?>(?:(?:{_BLANK})*{_ELEMENT}(?=[ \t]))*))(?:{_BLANK})*"
    r"""(?:[\w=-]*+"?\$\(cat )?(?P<opener><<-? ?(?P<delimiter>'\w+'|"\w+"))[ \n]""",
    re.DOTALL,
)
"""The start of a simple command, as far as its first `<<'EOF'` or `"$(cat <<'EOF'`."""

NOT_BARE = re.compile(r"""['"\\$`<>]|[^\S ]""")
"""Found in a simple command that is more than bare words with spaces between them."""

INERT_WORD = re.compile(
    r"'[^']*+'\Z|"
    + _any_number(r"[^\\$`<>]++", r"\\[^\n]", r"\$(?![(\[{'])", r"\$\{\w++\}", r"[<>](?!\()")
)
"""Fits the whole of a word from which bashlex only removes quotes and backslashes."""

OPEN_BRACE = re.compile(r"\$\{(?![\w.]*+\})")
"""Found wherever bashlex might loop for want of a `}`."""
