"""A tool part, which is how opencode records a call in its exports, events and database."""

from typing import Any

from threatmodel.runtimes.harness import harness
from threatmodel.traces.batches import Call
from threatmodel.traces.formats.message_blocks import first_of
from threatmodel.traces.rulings import DENIED, REFUSED_BY_USER, ruling_in
from threatmodel.traces.source import Source
from threatmodel.traces.values import dig, name_of, objects

_WORDINGS = {
    "(Error: )?The user rejected permission": REFUSED_BY_USER,
    "(Error: )?The user has specified a rule which prevents": DENIED,
}


def call_in(
    part: dict[str, Any],
    session: dict[str, Any],
    turn: str | None,
    source: Source,
    line: int | None,
) -> Call:
    """The call in a tool part. `session` has the keys of an export's `info`, and `path`."""
    # opencode 2 has `name` for `tool`, `id` for `callID`, and the time outside the state.
    is_second = "name" in part and "tool" not in part
    tool, state = part.get("name" if is_second else "tool"), part.get("state")
    status = dig(state, "status")
    time = source.time(dig(state, "time", "start") or dig(part, "time", "created"), line)
    created = source.time(dig(session, "time", "created"), line)
    folder = session.get("directory") or dig(session, "location", "directory")
    parent = name_of(session.get("parentID"))
    is_pending = status in ("pending", "streaming")
    child = name_of(dig(state, "metadata", "sessionID" if is_second else "sessionId"))
    if child and tool in ("task", "subagent"):
        source.notes.expect_session(child, source.place(line))
    call = Call(
        source=source,
        line=line,
        session=name_of(session.get("id")),
        parent_session=parent,
        # A sub-agent runs under its caller's scope, whatever opencode calls it.
        agent=None if parent else name_of(session.get("agent")),
        project=name_of(folder),
        permission_mode=name_of(session.get("agent")),
        cwd=name_of(dig(session, "path", "cwd") or folder),
        top=name_of(dig(session, "path", "root")),
        harness=harness("opencode-2" if is_second else "opencode"),
        id=name_of(part.get("id" if is_second else "callID")),
        tool=tool,
        # While a call is pending, the model is still writing its arguments.
        args=dig(state, "input") or None if is_pending else dig(state, "input"),
        # A command that exits non-zero is `completed`, and the plugin sees it finish.
        ok=not is_pending and status != "error",
        time=time,
        turn=turn,
        result=source.text(first_of(objects([state, {}])[0], "output", "content", "error")),
        # Only a fork has calls that are older than itself. See `count_copies_once`.
        copied=time is not None and created is not None and time < created,
    )
    if status == "error":
        error = dig(state, "error", "message") or dig(state, "error")
        ruling_in(str(error), _WORDINGS).record_on(call)
    return call


def typed_in(part: dict[str, Any], message: Any) -> Any:
    """What the user typed in a part. opencode adds `synthetic` ones, such as a file's content."""
    is_typed = part.get("type") == "text" and not part.get("synthetic")
    return part.get("text") if is_typed and dig(message, "role") == "user" else None


def count_copies_once(calls: list[Call]) -> list[Call]:
    """A fork's history still counts if the session that it came from is not there."""
    counted = {(call.id, call.time) for call in calls if not call.copied}
    for call in calls:
        call.source.notes.ties.add((call.id, call.time))
        if call.copied and (call.id, call.time) not in counted:
            counted.add((call.id, call.time))
            call.copied = False
    return calls


def at_message(session: dict[str, Any], message: Any) -> dict[str, Any]:
    """A session with the agent and the folders that it had at one of its messages."""
    agent = dig(message, "agent") or dig(message, "mode") or session.get("agent")
    return {**session, "agent": agent, "path": dig(message, "path")}
