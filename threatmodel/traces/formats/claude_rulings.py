"""What Claude Code decided about a call, from the record of its result."""

from typing import Any

from threatmodel.traces.rulings import (
    ALLOWED,
    ASKED,
    DENIED,
    REFUSED_BY_USER,
    UNRECORDED,
    Ruling,
    ruling_in,
)
from threatmodel.traces.values import dig

_WORDINGS = {
    "The user doesn't want to (proceed|take this action)": REFUSED_BY_USER,
    # With nobody to ask, as under -p, a question is answered no.
    "Claude requested permissions to ": ASKED,
    r"Permission to use .* has been denied": DENIED,
    # These two are found out before the permission check, or after it has accepted.
    r"(<tool_use_error>)?Agent type '[^']*' has been denied by permission rule": DENIED,
    r"(<tool_use_error>)?File is [a-z A-Z]*(denied by|deny rule in) your permission": DENIED,
}
# Hooks and the model of auto mode decide apart from the rules.
_NOT_BY_RULES = ("hook", "classifier")


def ruling_of(record: dict[str, Any], error: str) -> Ruling:
    """`error` is the text of a result that is marked as one, and otherwise empty.

    `toolDenialKind` is of no use: it says `permission-rule` for a refused prompt too.
    """
    worded = ruling_in(error, _WORDINGS) if error else UNRECORDED
    decision = record.get("permissionDecision")
    if not decision:
        return worded
    source, is_accepted = str(dig(decision, "source")), dig(decision, "decision") == "accept"
    if source.startswith("user"):
        return ASKED if is_accepted else REFUSED_BY_USER
    if source != "config" or dig(decision, "reasonType") in _NOT_BY_RULES:
        return UNRECORDED
    if is_accepted:
        return DENIED if worded == DENIED else ALLOWED
    return worded if worded.effect else DENIED
