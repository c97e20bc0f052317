"""Claude Code transcripts: a file a session, and one for each of its sub-agents."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from threatmodel.runtimes.harness import harness
from threatmodel.traces.batches import Call, Format
from threatmodel.traces.formats.claude_rulings import ruling_of
from threatmodel.traces.history import History
from threatmodel.traces.records import records
from threatmodel.traces.results import Results
from threatmodel.traces.source import Source
from threatmodel.traces.values import dig, name_of, objects, text_in

# A transcript can hold nothing but these.
_BOOKKEEPING = ("file-history-snapshot", "queue-operation", "last-prompt")
_WORKTREE = re.compile(r".*[/\\]\.claude[/\\]worktrees[/\\][^/\\]+")


def _recognises(record: dict[str, Any]) -> bool:
    kind = record.get("type")
    is_message = kind in ("user", "assistant", "progress") and _session_id(record) is not None
    is_message |= kind == "system" and record.get("subtype") == "init"
    return is_message or kind in _BOOKKEEPING or (kind == "summary" and "leafUuid" in record)


def is_exit_code(error: Any) -> bool:
    """Whether an error says only that a command exited non-zero. The engine sees that finish."""
    return text_in(error).startswith("Exit code ")


def _read(sources: Sequence[Source]) -> Iterable[Call]:
    transcripts = _Transcripts()
    for source in sources:
        transcripts.read(source)
    return transcripts.finish()


class _Transcripts:
    def __init__(self) -> None:
        self._history = History()
        self._results = Results()
        self._ended: dict[str | None, str] = {}
        self._began_in: dict[str | None, str] = {}
        self._mode: dict[str | None, str | None] = {}
        self._leaving_plan: set[tuple[str | None, str | None]] = set()

    def read(self, source: Source) -> None:
        session_of: dict[str | None, str | None] = {}
        for line, record, _ in records(source):
            session, parent = _session(record, session_of)
            before = session_of.get(name_of(record.get("parentUuid")))
            # A resumed session can carry on from records that kept their old session id.
            if before and before != session and not parent:
                self._history.inherit(session, before)
            _note_sub_agent(record, source, line)
            if uuid := name_of(record.get("uuid")):
                session_of[uuid] = session
            cwd = name_of(record.get("cwd"))
            if cwd:
                self._began_in.setdefault(session, cwd)
            if "permissionMode" in record:
                self._mode[session] = name_of(record["permissionMode"])
            place = Call(
                source=source,
                line=line,
                session=session,
                tool=None,
                parent_session=parent,
                project=cwd,
                cwd=cwd,
                permission_mode=self._mode.get(session),
                harness=harness("claude-code"),
            )
            # A sub-agent's messages are echoed in its parent's file, and may be only there.
            while dig(record, "data", "type") == "agent_progress":
                agent = dig(record, "data", "agentId") or record.get("parentToolUseID")
                place.parent_session = place.session
                place.session = _sub_agent(parent or session, agent)
                record = dig(record, "data", "message")
            if isinstance(record, dict):
                self._message(record, place, line)

    def _message(self, record: dict[str, Any], place: Call, line: int) -> None:
        if isinstance(time := record.get("timestamp"), str):
            self._ended[place.session] = max(time, self._ended.get(place.session, ""))
        content = dig(record, "message", "content")
        if record.get("type") == "assistant" and not isinstance(content, str | list):
            place.source.skip("the model's message has no content that can be read.", line)
        for number, block in enumerate(objects(content)):
            kind = str(block.get("type"))
            if kind.endswith("tool_result"):
                key = place.session, name_of(block.get("tool_use_id"))
                is_error = block.get("is_error") is True
                error = text_in(block.get("content")) if is_error else ""
                ok = not is_error or is_exit_code(error)
                self._results.give(key, ok, place.source, line, ruling_of(record, key[1], error))
                # An approved plan ends plan mode. Only the next prompt says what took its place.
                if ok and key in self._leaving_plan and self._mode.get(place.session) == "plan":
                    self._mode[place.session] = None
            elif kind.endswith("tool_use"):
                message = name_of(dig(record, "message", "id"))
                own_place = f"{name_of(record.get('uuid')) or (place.source.name, line)}"
                call = replace(
                    place,
                    id=name_of(block.get("id")),
                    tool=name_of(block.get("name")),
                    args=block.get("input"),
                    time=place.source.time(time, line),
                    turn=message or own_place,
                )
                # Models behind a proxy reuse ids such as call_0, so an id alone is no identity.
                identity = call.id or (own_place, number), call.tool, call.turn
                if self._history.add(identity, call):
                    self._results.expect((call.session, call.id), call)
                if call.tool == "ExitPlanMode":
                    self._leaving_plan.add((call.session, call.id))

    def finish(self) -> list[Call]:
        self._results.finish()
        calls = list(self._history.calls(self._age))
        for call in calls:
            # `cwd` follows the shell. The project is where the session began, or its worktree.
            began_in = self._began_in.get(_main(call)) or self._began_in.get(call.session)
            call.cwd = call.cwd or began_in
            worktree = _WORKTREE.match(call.cwd or "")
            call.top = worktree[0] if worktree else began_in
        _inherit_modes(calls)
        return calls

    def _age(self, call: Call) -> tuple[bool, str, str]:
        """Shared history counts for the session that ended first: the others continued it."""
        main = _main(call)
        return call.parent_session is not None, self._ended.get(main, "~"), main


def _main(call: Call) -> str:
    return (call.parent_session or call.session or "").partition("/agent-")[0]


def _inherit_modes(calls: list[Call]) -> None:
    """A sub-agent whose records name no mode runs in the one that its session had at the time."""
    of_session: defaultdict[str | None, list[Call]] = defaultdict(list)
    for call in sorted(calls, key=lambda call: call.time or 0):
        of_session[call.session].append(call)
    for call in calls:
        if call.parent_session and not call.permission_mode:
            main = of_session[_main(call)]
            if before := bisect_right(main, call.time or 0, key=lambda call: call.time or 0):
                call.permission_mode = main[before - 1].permission_mode


def _note_sub_agent(record: dict[str, Any], source: Source, line: int) -> None:
    outcome = record.get("toolUseResult")
    if dig(outcome, "agentId") and dig(outcome, "totalToolUseCount"):
        child = _sub_agent(_session_id(record), dig(outcome, "agentId"))
        source.notes.expect_session(child, source.place(line))


def _session_id(record: dict[str, Any]) -> str | None:
    """`--output-format stream-json` prints the same messages, with snake-case keys."""
    return name_of(record.get("sessionId") or record.get("session_id"))


def _session(
    record: dict[str, Any], session_of: dict[str | None, str | None]
) -> tuple[str | None, str | None]:
    """A record's session and that session's parent. A sub-agent's records carry the parent's id."""
    session = _session_id(record)
    if caller := record.get("parent_tool_use_id"):
        return _sub_agent(session, caller), session
    if not record.get("isSidechain"):
        return session, None
    if agent := record.get("agentId"):
        return _sub_agent(session, agent), session
    # Early releases name no agent: each is a chain of records in the parent's file.
    before = session_of.get(name_of(record.get("parentUuid")), session)
    return (_sub_agent(session, record.get("uuid")) if before == session else before), session


def _sub_agent(session: str | None, agent: Any) -> str | None:
    return session and harness("claude-code").sub_agent(session, str(name_of(agent)))


FORMAT = Format.of_calls("Claude Code transcript", _recognises, _read)
