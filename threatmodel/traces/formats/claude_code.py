"""Claude Code transcripts: a file a session, and one for each of its sub-agents."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from threatmodel.runtimes.harness import Harness, harness
from threatmodel.traces.batches import Call, Format
from threatmodel.traces.formats.claude_rulings import ruling_of
from threatmodel.traces.formats.claude_texts import result_of, typed_in
from threatmodel.traces.history import History
from threatmodel.traces.records import records
from threatmodel.traces.results import Results
from threatmodel.traces.source import Source
from threatmodel.traces.texts import Prompts
from threatmodel.traces.values import dig, name_of, objects, text_in

_MESSAGES = ("user", "assistant", "progress")
# A transcript can hold nothing but these.
_BOOKKEEPING = ("file-history-snapshot", "queue-operation", "last-prompt")
_KNOWN = (*_MESSAGES, "attachment", *_BOOKKEEPING)
_RANDOM_ID = re.compile(r"[A-Za-z0-9]{16}")
_WORKTREE = re.compile(r".*[/\\]\.claude[/\\]worktrees[/\\][^/\\]+")


def _recognises(record: dict[str, Any]) -> bool:
    kind = record.get("type")
    if kind in _MESSAGES and _session_id(record) is not None:
        # Other harnesses print messages with a session_id too, but without these.
        blocks = objects(dig(record, "message", "content"))
        has_call = any(block.get("type") == "tool_use" for block in blocks)
        return has_call or "sessionId" in record or "parent_tool_use_id" in record
    is_start = kind == "system" and "claude_code_version" in record
    return is_start or kind in _BOOKKEEPING or (kind == "summary" and "leafUuid" in record)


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
        self._prompts = Prompts()
        self._ended: dict[str | None, str] = {}
        self._began_in: dict[str | None, str] = {}
        self._mode: dict[str | None, str | None] = {}
        self._latest: dict[tuple[str | None, str | None], Call] = {}
        self._same_turn: dict[tuple[str | None, str | None], str | None] = {}

    def read(self, source: Source) -> None:
        session_of: dict[str | None, str | None] = {}
        sessions: set[str | None] = set()
        for line, record, _ in records(source):
            if record.get("type") not in _KNOWN:
                source.pass_over(record, line)
            session, parent = _session(record, session_of)
            before = session_of.get(name_of(record.get("parentUuid")))
            # A resumed session can carry on from records that kept their old session id.
            if before and before != session and not parent:
                self._history.inherit(session, before)
            _note_sub_agent(record, source, line)
            if session or record.get("type") in _MESSAGES:
                sessions.add(session)
            if uuid := name_of(record.get("uuid")):
                session_of[uuid] = session
            cwd = name_of(record.get("cwd"))
            if cwd:
                self._began_in.setdefault(session, cwd)
            if "permissionMode" in record:
                self._mode[session] = name_of(record["permissionMode"])
            if source.with_text:
                self._prompts.add(typed_in(record), session)
            if record.get("type") not in _MESSAGES:
                continue
            place = Call(
                source=source,
                line=line,
                session=session,
                tool=None,
                parent_session=parent,
                project=cwd,
                cwd=cwd,
                permission_mode=self._mode.get(session),
            )
            # A sub-agent's messages are echoed in its parent's file, and may be only there.
            while dig(record, "data", "type") == "agent_progress":
                agent = dig(record, "data", "agentId") or record.get("parentToolUseID")
                place.parent_session = place.session
                place.session = _sub_agent(parent or session, agent)
                record = dig(record, "data", "message")
            if isinstance(record, dict):
                self._message(record, place, line)
        source.notes.ties.update(session and _main_of(session) for session in sessions)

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
                ruling, result = ruling_of(record, key[1], error), result_of(block, place.source)
                self._results.give(key, ok, place.source, line, ruling, result)
                # An approved plan ends plan mode. Only the next prompt says what took its place.
                leaves_plan = key in self._latest and self._latest[key].tool == "ExitPlanMode"
                if ok and leaves_plan and self._mode.get(place.session) == "plan":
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
                self._add(call, (own_place, number))
            elif kind not in ("text", "thinking"):
                place.source.pass_over(block, line)

    def _add(self, call: Call, place: Hashable) -> None:
        key = call.session, call.id
        # Models behind a proxy reuse ids such as call_0, so an id alone is no identity.
        identity = call.id or place, call.tool, call.turn
        earlier = self._latest.get(key) if call.id else None
        if earlier and (earlier.tool, earlier.args) == (call.tool, call.args):
            # Some harnesses that write this format repeat a call under a new message id.
            if self._results.is_waiting(key):
                self._same_turn[call.session, call.turn] = earlier.turn
                return
            if _RANDOM_ID.search(str(call.id)):
                return
        call.turn = self._same_turn.get((call.session, call.turn), call.turn)
        call.harness = _names_of(str(call.tool))
        if self._history.add(identity, call):
            call.prompt = self._prompts.take(call.session)
            self._latest[key] = call
            self._results.expect(key, call)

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


def _names_of(tool: str) -> Harness:
    """Forks of Gemini CLI write this format too, and keep Gemini's names for their tools."""
    own, other = harness("claude-code"), harness("gemini-cli")
    return other if tool in other.tools and tool not in own.tools else own


def _main(call: Call) -> str:
    return _main_of(call.parent_session or call.session or "")


def _main_of(session: str) -> str:
    return session.partition("/agent-")[0]


def _kin(record: dict[str, Any]) -> Iterable[str | None]:
    """A fork begins with its origin's first message."""
    return (_session_id(record), name_of(record.get("uuid"))) if "message" in record else ()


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
    if outcome and dig(outcome, "agentId") and dig(outcome, "totalToolUseCount"):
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


FORMAT = Format.of_calls(
    "Claude Code transcript", _recognises, _read, file_a_session=True, kin=_kin
)
