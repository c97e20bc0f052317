"""What Claude Code decided about a call, from the record of its result."""

from threatmodel.traces.formats.claude_records import Entry
from threatmodel.traces.rulings import (
    ALLOWED,
    ASKED,
    DENIED,
    REFUSED_BY_USER,
    UNRECORDED,
    Ruling,
    ruling_in,
)
from threatmodel.traces.values import dig, objects

_WORDINGS = {
    "The user doesn't want to (proceed|take this action)": REFUSED_BY_USER,
    # With nobody to ask, as under -p, a question is answered no.
    "Claude requested permissions to ": ASKED,
    r"Permission to use .* has been denied": DENIED,
    # This is found out after the permission check has accepted.
    "Agent type '[^']*' has been denied by permission rule": DENIED,
    "<tool_use_error>File is in a directory that is denied by your permission": DENIED,
}
# Hooks and the model of auto mode decide apart from the rules.
_NOT_BY_RULES = ("hook", "classifier")


def ruling_of(entry: Entry, call_id: str | None, error: str) -> Ruling:
    """`error` is the text of a result that is marked as one, and otherwise empty."""
    worded = ruling_in(error, _WORDINGS) if error else UNRECORDED
    decision, denial = entry.permission_decision, entry.tool_denial_kind
    for streamed in objects(entry.streamed_rulings):
        if streamed.get("id") == call_id:
            decision, denial = map(streamed.get, ("permission_decision", "non_execution_kind"))
    if not decision:
        return worded
    source, is_accepted = str(dig(decision, "source")), dig(decision, "decision") == "accept"
    if source.startswith("user"):
        return ASKED if is_accepted else REFUSED_BY_USER
    is_by_others = dig(decision, "reasonType") in _NOT_BY_RULES or denial == "automode-blocked"
    if source != "config" or is_by_others:
        return UNRECORDED
    if is_accepted:
        return DENIED if worded == DENIED else ALLOWED
    # No user refused here: there was nobody to ask. A real refusal may say `permission-rule`.
    if denial == "user-rejected":
        return ASKED
    return worded if worded.effect else DENIED
