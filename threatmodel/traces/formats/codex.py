"""Codex CLI rollouts: a file a session. A fork's begins with a copy of its parent's history."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from typing import Any

from msgspec import UNSET

from threatmodel.policy.languages.engine.names import engine_tool
from threatmodel.runtimes.harness import harness
from threatmodel.traces.batches import Call, Format
from threatmodel.traces.formats import response_items as items
from threatmodel.traces.formats.codex_forks import Segment, inherited
from threatmodel.traces.formats.codex_items import call_for, has_failed
from threatmodel.traces.formats.codex_scripts import ScriptCall, calls_in
from threatmodel.traces.formats.message_blocks import typed_in
from threatmodel.traces.history import History
from threatmodel.traces.results import Results
from threatmodel.traces.rulings import ASKED, DENIED, REFUSED_BY_USER, UNRECORDED, ruling_in
from threatmodel.traces.shapes import Shape, shaped_records
from threatmodel.traces.source import Source
from threatmodel.traces.texts import Prompts
from threatmodel.traces.values import dig, name_of, object_in, text_in

_KINDS = ("event_msg", "response_item", "turn_context", "session_meta")
# There is no error flag. These are how Codex begins the output of a call that did not run.
_REFUSED = re.compile(
    r"apply_patch verification failed|approval request failed|exec_command failed|aborted by user"
    r"|(exec command|patch) rejected|tool call (error|failed)|user (rejected|cancelled) MCP"
    r"|failed to parse function arguments|unsupported call|aborted$"
)
_LONGEST_REFUSAL = 20_000
_REJECTED = r"(exec_command failed.*?Rejected\(\W*)?"
_WORDINGS = {
    _REJECTED + r"(exec command |patch )?rejected by user(?! approval)": REFUSED_BY_USER,
    r"user (rejected|cancelled) MCP": REFUSED_BY_USER,
    # A reviewing model answered in the user's place.
    _REJECTED + "This action was rejected due to unacceptable risk": ASKED,
    r"exec_command failed.*?Rejected\(.*(` rejected: |approval required by policy)": DENIED,
    r"`.*` rejected: |patch rejected: |approval required by policy|approval policy is ": DENIED,
}
# Events are matched with this many of the calls that scripts have named.
_COMPARED = 100


class _Entry(Shape, gc=False):
    type: Any = None
    timestamp: Any = None
    ordinal: Any = None
    payload: Any = UNSET


def _recognises(record: dict[str, Any]) -> bool:
    return (record.get("type") in _KINDS and "payload" in record) or _is_early_header(record)


def _is_usual(entry: _Entry) -> bool:
    return entry.type in _KINDS and entry.payload is not UNSET


def _is_early_header(record: dict[str, Any]) -> bool:
    """The first releases wrote items with no envelope, after a line like this."""
    return {"id", "timestamp", "instructions"} <= record.keys() and "model" not in record


def _read(sources: Sequence[Source]) -> Iterable[Call]:
    history, results = History(), Results()
    parents: dict[str | None, str | None] = {}
    segments = []
    for source in sources:
        rollout = _Rollout(source, {}, history, results)
        for line, entry in shaped_records(source, _Entry, _is_usual):
            payload = entry.whole if entry.payload is UNSET else entry.payload
            if not isinstance(payload, dict):
                source.skip("the record's payload is not an object.", line)
            elif entry.type == "session_meta" or (entry.whole and _is_early_header(entry.whole)):
                if not rollout.takes_as_ancestor(payload):
                    rollout = _Rollout(source, payload, history, results)
                    segments.append(rollout.segment)
                parents[rollout.session] = rollout.parent
                source.notes.ties.update(filter(None, (rollout.parent, *rollout.segment.names)))
            else:
                rollout.read(entry, payload, line)
    results.finish()
    lines = {session: _lineage(session, parents) for session in parents}
    calls = history.calls(
        age=lambda call: (len(lines.get(call.session, ())), call.time or 0),
        family=lambda call: lines.get(call.session, [call.session])[-1],
    )
    return chain(inherited(segments), calls)


def _lineage(session: str | None, parents: dict[str | None, str | None]) -> list[str | None]:
    line = {session: None}
    while (session := parents.get(session)) and session not in line:
        line[session] = None
    return list(line)


def _parent(meta: dict[str, Any]) -> str | None:
    spawner = dig(meta, "source", "subagent", "thread_spawn", "parent_thread_id")
    return name_of(meta.get("forked_from_id") or spawner or meta.get("parent_thread_id"))


def _kin(record: dict[str, Any]) -> Iterable[str | None]:
    meta = record.get("payload", record)
    return (name_of(meta.get("id")), _parent(meta)) if isinstance(meta, dict) else ()


class _Rollout:
    def __init__(
        self, source: Source, meta: dict[str, Any], history: History, results: Results
    ) -> None:
        self._source, self._meta, self._history, self._results = source, meta, history, results
        self.session = name_of(meta.get("id")) or source.name
        self.parent = _parent(meta)
        self.segment = Segment(source, self.session, self.parent, meta.get("history_base"))
        self._segment_id, self._ordinal = self.segment.id, 0
        self._lineage = {self.session, self.parent}
        self._has_begun = not meta
        self._turn = 0
        self._prompts = Prompts()
        self._in_script: dict[str | None, list[Call]] = {}
        self._cwd = name_of(meta.get("cwd"))
        self._mode: str | None = None
        self._by_id: dict[str | None, Call] = {}
        # A call with no id is identified by the last id before it. Until there is one, that is
        # the session's, except in a fork, whose first calls are copies of its parent's.
        self._last_id = None if meta.get("forked_from_id") else self.session
        if self.segment.base:
            self._last_id = self._segment_id
        self._since_id: Counter[str | None] = Counter()
        self._reuses: Counter[str | None] = Counter()
        self._script: str | None = None
        self._awaited: defaultdict[str, list[Call]] = defaultdict(list)

    def takes_as_ancestor(self, meta: dict[str, Any]) -> bool:
        """Whether a later header belongs to copied history, and not to a file joined to this."""
        name = name_of(meta.get("id"))
        if self._has_begun and name not in self._lineage:
            return False
        if name != self.session:
            self.parent = self.parent or name
            self._lineage |= {name, _parent(meta)}
            self._last_id = self._last_id if self._by_id else None
        return True

    def read(self, entry: _Entry, payload: dict[str, Any], line: int) -> None:
        self._has_begun = True
        self._ordinal = entry.ordinal if isinstance(entry.ordinal, int) else line - 1
        if entry.type == "event_msg":
            self._event(payload, entry.timestamp, line)
        elif entry.type == "turn_context":
            self._cwd, self._mode = name_of(payload.get("cwd")) or self._cwd, _mode(payload)
        elif items.is_call(payload):
            self._call(payload, entry.timestamp, line)
        elif items.is_output(payload):
            self._turn += 1
            call_id = name_of(payload.get("call_id"))
            call = self._by_id.get(call_id)
            text = text_in(payload.get("output"))
            ruling = ruling_in(text[:_LONGEST_REFUSAL], _WORDINGS) if call else UNRECORDED
            ok = call is None or (call.ok and not ruling.effect and not _was_refused(call, text))
            self._results.give(
                (self.session, call_id),
                ok,
                self._source,
                line,
                ruling,
                payload.get("output", payload.get("tools")),
            )
            # The model reads what a script prints, which may come from any of its calls.
            for each in self._in_script.pop(call_id, ()):
                each.result = each.result or self._source.text(payload.get("output"))
        elif payload.get("role") == "user":
            self._prompts.add(typed_in(payload) if self._source.with_text else None)
            self._turn += 1
        elif payload.get("type") not in ("message", "reasoning") and entry.type != "compacted":
            self._source.pass_over(payload, line)

    def _add(self, identity: Hashable, call: Call) -> bool:
        if is_new := self._history.add(identity, call):
            call.prompt = self._prompts.take()
            self.segment.calls.append((self._ordinal, call))
        return is_new

    def _call(self, item: dict[str, Any], time: Any, line: int) -> None:
        tool, arguments = items.tool_and_arguments(item)
        call = self._new(tool, time, line)
        call.id, call.args = name_of(item.get("call_id")), arguments
        call.turn, call.ok = f"{self._segment_id} {self._turn}", item.get("status") != "failed"
        if call.id is None:
            self._since_id[self._last_id] += 1
            self._add((self._last_id, self._since_id[self._last_id]), call)
            self._turn += 1
            return
        self._last_id = call.id
        used = list(calls_in(str(dig(arguments, "input")))) if tool == "exec" else []
        if tool == "exec":
            self._script = call.id
        if used:
            self._await(used, call, time, line)
        elif not self._add(self._identity(call), call):
            return
        self._by_id[call.id] = call
        self._results.expect((self.session, call.id), call)

    def _identity(self, call: Call) -> Hashable:
        """A repeated id is a copy, unless another call has had it since, as behind some proxies."""
        latest = self._by_id.get(call.id, call)
        self._reuses[call.id] += (latest.tool, latest.args) != (call.tool, call.args)
        return call.id, self._reuses[call.id], call.tool, str(call.args)

    def _await(self, used: list[ScriptCall], script: Call, time: Any, line: int) -> None:
        """A script stands for the calls that it makes. Events may say what their arguments were."""
        calls = []
        for number, (tool, arguments, is_cut) in enumerate(used):
            call = self._new(tool, time, line)
            call.args, call.args_cut = arguments, is_cut
            if self._add((script.id, number, tool), call):
                calls.append(call)
        self._in_script[script.id] = calls
        # Match events to the latest script's calls first, then to those of older scripts.
        for call in reversed(calls):
            self._awaited[_kind(call.tool)].append(call)

    def _event(self, event: dict[str, Any], time: Any, line: int) -> None:
        item = event.get("item") if event.get("type") == "item_completed" else None
        report = item if isinstance(item, dict) else event
        known = self._by_id.get(name_of(report.get("call_id") or report.get("id")))
        if known:
            known.ok = known.ok and not has_failed(report)
            # A forbidden command may be marked so too, and then its output has the last word.
            if report.get("status") == "declined" and not known.recorded_effect:
                REFUSED_BY_USER.record_on(known)
        elif self._script and report is item:
            self._ran_in_script(report, time, line)

    def _ran_in_script(self, item: dict[str, Any], time: Any, line: int) -> None:
        ran = call_for(item, self.session, self._source, line)
        if ran is None:
            return
        call = _take_match(self._awaited[_kind(ran.tool)], ran)
        if call is None:
            if ran.tool == "web_search":
                return  # The provider's own search, which has a record of its own.
            call = self._new(ran.tool, time, line)
            self._add((self._script, name_of(item.get("id")) or line), call)
        call.ok, call.result = ran.ok, ran.result or call.result
        if call.args is None or call.args_cut:
            call.tool = call.tool if call.tool.startswith("mcp__") else ran.tool
            call.args, call.args_cut = ran.args, ran.args_cut

    def _new(self, tool: str | None, time: Any, line: int) -> Call:
        return Call(
            source=self._source,
            line=line,
            session=self.session,
            parent_session=self.parent,
            project=name_of(self._meta.get("cwd")),
            cwd=self._cwd,
            permission_mode=self._mode,
            harness=harness("codex"),
            tool=tool,
            time=self._source.time(time, line),
        )


def _mode(context: dict[str, Any]) -> str | None:
    approval, sandbox = context.get("approval_policy"), context.get("sandbox_policy")
    if isinstance(approval, dict):
        approval = next(iter(approval), None)
    if isinstance(sandbox, dict):
        sandbox = sandbox.get("type") or sandbox.get("mode")
    return name_of(f"{approval}/{sandbox}") if approval and sandbox else None


def _take_match(waiting: list[Call], ran: Call) -> Call | None:
    """The script's call that an event reports. One that was refused or not reached has none."""
    latest = list(enumerate(waiting[-_COMPARED:], max(len(waiting) - _COMPARED, 0)))[::-1]
    same = (number for number, call in latest if _gist(call) == _gist(ran))
    # Only a command or an MCP call is reported as it was written, and so can be told to differ.
    is_exact = ran.tool == "exec_command" or ran.tool.startswith("mcp__")
    possible = (n for n, call in latest if not is_exact or call.args is None or call.args_cut)
    number = next(chain(same, possible), None)
    return None if number is None else waiting.pop(number)


def _gist(call: Call) -> Any:
    command = dig(call.args, "cmd") or dig(call.args, "command")
    return command[-1] if command and isinstance(command, list) else command or call.args or {}


def _kind(tool: str) -> str:
    """What a script's name for a tool has in common with an event's."""
    return "".join(filter(str.isalnum, engine_tool(harness("codex"), tool)))


def _was_refused(call: Call, text: str) -> bool:
    if call.tool == "apply_patch":
        code = dig(object_in(text)[0], "metadata", "exit_code")
        if code or re.match(r"Exit code: [1-9]", text):
            return True
    return bool(_REFUSED.match(text))


FORMAT = Format.of_calls("Codex CLI rollout", _recognises, _read, file_a_session=True, kin=_kin)
