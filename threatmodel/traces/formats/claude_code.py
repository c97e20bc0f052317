"""Claude Code transcripts: a file a session, and one for each of its sub-agents."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from msgspec import UNSET

from threatmodel.runtimes.harness import Harness, harness
from threatmodel.traces.batches import Call, Format
from threatmodel.traces.formats.claude_records import Block, Entry, Outcome, blocks_of
from threatmodel.traces.formats.claude_rulings import ruling_of
from threatmodel.traces.formats.claude_texts import result_of, typed_in
from threatmodel.traces.history import History
from threatmodel.traces.results import Results
from threatmodel.traces.shapes import shaped_records, value_of
from threatmodel.traces.source import Source
from threatmodel.traces.texts import Prompts
from threatmodel.traces.values import dig, name_of, objects, text_in

_MESSAGES = ("user", "assistant", "progress")
# A transcript can hold nothing but these.
_BOOKKEEPING = ("file-history-snapshot", "queue-operation", "last-prompt")
_KNOWN = (*_MESSAGES, "attachment", *_BOOKKEEPING)
_NOTICES = ("turn_duration", "stop_hook_summary", "local_command", "compact_boundary")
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


def _is_usual(entry: Entry) -> object:
    is_streamed = entry.streamed_session and entry.streamed_caller is not UNSET
    return _is_known(entry) if entry.session_id or is_streamed else entry.type in _BOOKKEEPING


def _is_known(entry: Entry) -> bool:
    return entry.type in _KNOWN or (entry.type == "system" and entry.subtype in _NOTICES)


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
        for line, entry in shaped_records(source, Entry, _is_usual):
            if entry.whole and not _is_known(entry):
                source.pass_over(entry.whole, line)
            session, parent = _session(entry, session_of)
            before = session_of.get(entry.parent_uuid)
            # A resumed session can carry on from records that kept their old session id.
            if before and before != session and not parent:
                self._history.inherit(session, before)
            if isinstance(outcome := entry.tool_use_result, Outcome) and outcome.agent_id:
                _note_sub_agent(entry, outcome, source, line)
            if entry.uuid:
                session_of[entry.uuid] = session
            if entry.cwd:
                self._began_in.setdefault(session, entry.cwd)
            if entry.permission_mode is not UNSET:
                self._mode[session] = entry.permission_mode
            if source.with_text:
                self._prompts.add(typed_in(entry), session)
            if session or entry.type in _MESSAGES:
                sessions.add(session)
            if entry.type in _MESSAGES:
                self._message(entry, session, parent, source, line)
        source.notes.ties.update(session and _main_of(session) for session in sessions)

    def _message(
        self, entry: Entry, own: str | None, above: str | None, source: Source, line: int
    ) -> None:
        session, parent, cwd = own, above, entry.cwd
        # A sub-agent's messages are echoed in its parent's file, and may be only there.
        while entry.data and entry.data.type == "agent_progress":
            agent = entry.data.agent_id or entry.caller
            session, parent = _sub_agent(above or own, agent), session
            if entry.data.message is None:
                return
            entry = entry.data.message
        if isinstance(time := entry.timestamp, str) and time >= self._ended.get(session, ""):
            self._ended[session] = time
        if entry.message is None or entry.message.content is None:
            if entry.type == "assistant":
                source.skip("the model's message has no content that can be read.", line)
            return
        for number, block in enumerate(blocks_of(entry.message)):
            if (kind := block.type or "") in ("text", "thinking"):
                continue
            if kind.endswith("tool_result"):
                self._result(entry, block, session, source, line)
            elif kind.endswith("tool_use"):
                place = entry.uuid or f"{(source.name, line)}"
                call = Call(
                    source=source,
                    line=line,
                    session=session,
                    parent_session=parent,
                    project=cwd,
                    cwd=cwd,
                    permission_mode=self._mode.get(own),
                    id=block.id,
                    tool=block.name,
                    args=block.input,
                    time=source.time(time, line),
                    turn=entry.message.id or place,
                )
                self._add(call, (place, number))
            else:
                source.pass_over(block.whole, line)

    def _result(
        self, entry: Entry, block: Block, session: str | None, source: Source, line: int
    ) -> None:
        key = session, block.tool_use_id
        error = text_in(value_of(block.content)) if block.is_error is True else ""
        ok = block.is_error is not True or is_exit_code(error)
        ruling = ruling_of(entry, block.tool_use_id, error)
        result = result_of(block, source) if source.with_text else None
        self._results.give(key, ok, source, line, ruling, result)
        # An approved plan ends plan mode. Only the next prompt says what took its place.
        in_plan = ok and self._mode.get(session) == "plan"
        if in_plan and key in self._latest and self._latest[key].tool == "ExitPlanMode":
            self._mode[session] = None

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


def _note_sub_agent(entry: Entry, outcome: Outcome, source: Source, line: int) -> None:
    if outcome.total_tool_use_count:
        child = _sub_agent(entry.session_id or entry.streamed_session, outcome.agent_id)
        source.notes.expect_session(child, source.place(line))


def _session_id(record: dict[str, Any]) -> str | None:
    return name_of(record.get("sessionId") or record.get("session_id"))


def _session(
    entry: Entry, session_of: dict[str | None, str | None]
) -> tuple[str | None, str | None]:
    """A record's session and that session's parent. A sub-agent's records carry the parent's id."""
    session = entry.session_id or entry.streamed_session
    if entry.streamed_caller:
        return _sub_agent(session, entry.streamed_caller), session
    if not entry.is_sidechain:
        return session, None
    if entry.agent_id:
        return _sub_agent(session, entry.agent_id), session
    # Early releases name no agent: each is a chain of records in the parent's file.
    before = session_of.get(entry.parent_uuid, session)
    return (_sub_agent(session, entry.uuid) if before == session else before), session


def _sub_agent(session: str | None, agent: Any) -> str | None:
    return session and harness("claude-code").sub_agent(session, str(name_of(agent)))


FORMAT = Format.of_calls(
    "Claude Code transcript", _recognises, _read, file_a_session=True, kin=_kin
)
