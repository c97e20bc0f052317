"""Why the engine cannot parse a command, in a few words."""

import re

from threatmodel.policy.shell.programs import TooComplex

_QUOTED_HERE_DOCUMENT = "a here-document with a quoted delimiter"
_NO_PROGRAM = "no program"
_OTHER = "other syntax"

# Patterns for bashlex's message, where it names the cause.
_BY_MESSAGE = {
    r"""^here-document .*\(wanted ['"].*['"\\].*['"]\)""": _QUOTED_HERE_DOCUMENT,
    r"^here-document": "a here-document that is not closed",
    r"^arithmetic": "arithmetic, as in $((...))",
    r"^type = \{time": "the time keyword",
    r"^type = \{(pattern|case)": "a case statement",
    r"^type = \{(select|coproc)": "select or coproc",
    r"^maximum recursion": "nesting too deep for the engine",
    r"^unexpected EOF while looking": "a quote or bracket that is not closed",
}

# Patterns for the text before an unexpected token, then a NUL, then the text from that token on.
_BY_PLACE = {
    r"\[\[\s*\0": "a test in [[...]]",
    r"=\0\(": "an array",
    r"\bfor\s*\0\(\(": "arithmetic, as in for ((...))",
    r"(&&|\|\|)[^()]*\0\)": "&& or || inside $(...)",
}
_EVIDENCE_LENGTH = 500


def why_unparseable(text: str) -> str:
    """Name the cause for a command that `parse_command` gives None for.

    The answer is one of a few fixed phrases. It never quotes the command, which may hold a secret.
    """
    # Importing bashlex builds its grammar, which work without shell commands should not wait for.
    from threatmodel.policy.shell.limits import Refused, parse_within_limits
    from threatmodel.policy.shell.quick import has_endless_here_document

    if all(line.lstrip()[:1] in ("", "#") for line in text.split("\n")):
        return _NO_PROGRAM
    if has_endless_here_document(text):
        return _QUOTED_HERE_DOCUMENT
    try:
        parse_within_limits(text)
    except Refused as refused:
        return _explain(refused.__cause__, text)
    except TooComplex:
        return _OTHER
    return _NO_PROGRAM


def _explain(error: BaseException | None, text: str) -> str:
    # Only bashlex's syntax errors have a place: in the command, or in a substitution within it.
    source, position = getattr(error, "s", text), getattr(error, "position", 0)
    place = f"{source[:position][-_EVIDENCE_LENGTH:]}\0{source[position:][:2]}"
    for evidence, causes in (str(error)[:_EVIDENCE_LENGTH], _BY_MESSAGE), (place, _BY_PLACE):
        for pattern, cause in causes.items():
            if re.search(pattern, evidence):
                return cause
    return "text in backticks, read as a command" if f"`{source}`" in text else _OTHER
