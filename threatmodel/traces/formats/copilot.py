"""GitHub Copilot's events: a CLI session, its `--output-format json`, or VS Code's transcript."""

from collections.abc import Iterable, Sequence
from typing import Any

from threatmodel.runtimes.harness import harness
from threatmodel.traces.batches import Call, Format
from threatmodel.traces.history import History
from threatmodel.traces.records import records
from threatmodel.traces.results import Results
from threatmodel.traces.rulings import ASKED, DENIED, REFUSED_BY_USER, UNRECORDED, ruling_in
from threatmodel.traces.source import Source
from threatmodel.traces.texts import Prompts
from threatmodel.traces.values import dig, name_of, patch_or_arguments

_KNOWN = ("session.", "assistant.", "user.", "tool.", "subagent.", "permission.", "hook.")
_WORDINGS = {
    "Permission to run this tool was denied due to the following rules": DENIED,
    "Permission denied and could not request permission from user": ASKED,
    "The user rejected this tool call": REFUSED_BY_USER,
}


def _recognises(record: dict[str, Any]) -> bool:
    kind, data = record.get("type"), record.get("data")
    return isinstance(data, dict) and (
        (kind == "session.start" and "sessionId" in data)
        or (kind == "assistant.message" and "toolRequests" in data)
        or (kind == "tool.execution_start" and "toolName" in data)
    )


def _read(sources: Sequence[Source]) -> Iterable[Call]:
    history = History()
    for source in sources:
        for session in _sessions(source):
            for identity, call in session.finish():
                history.add(identity, call)
    # A fork begins with a copy of the events of the session that it came from.
    return history.calls(age=lambda call: 0)


def _sessions(source: Source) -> list["_Session"]:
    sessions = [_Session(source, {})]
    for line, event, _ in records(source):
        if event.get("type") == "session.start":
            sessions.append(_Session(source, event.get("data")))
        sessions[-1].read(event, line)
        # Printed events name their session only at the end.
        if event.get("type") == "result" and name_of(event.get("sessionId")):
            sessions[-1].name = str(name_of(event["sessionId"]))
            sessions.append(_Session(source, {}))
    return sessions


class _Session:
    def __init__(self, source: Source, start: Any) -> None:
        self._source = source
        self.name = name_of(dig(start, "sessionId")) or source.name
        self._harness = harness("vscode-copilot" if dig(start, "vscodeVersion") else "copilot-cli")
        self._folders: Any = None
        self._results = Results()
        self._prompts = Prompts()
        self._calls: list[tuple[tuple[str | None, ...], str | None, Call]] = []
        self._not_started: dict[tuple[str | None, str | None], Call] = {}

    def read(self, event: dict[str, Any], line: int) -> None:
        kind, data = str(event.get("type")), event.get("data")
        if not (isinstance(data, dict) and kind.startswith(_KNOWN)):
            self._source.pass_over(event, line)
            return
        agent = name_of(event.get("agentId") or data.get("parentToolCallId"))
        key = agent, name_of(data.get("toolCallId"))
        if kind in ("session.start", "session.resume", "session.context_changed"):
            self._folders = data if "cwd" in data else data.get("context") or self._folders
        elif kind == "user.message":
            self._prompts.add(self._source.text(data.get("content")), agent)
        elif kind == "assistant.message":
            for request in self._source.objects(data, "toolRequests", line):
                call = self._call(request, request.get("name"), event, agent, line)
                self._not_started[agent, call.id] = call
        elif kind == "tool.execution_start" and not self._not_started.pop(key, None):
            self._call(data, data.get("toolName"), event, agent, line)
        elif kind == "tool.execution_complete":
            error = dig(data, "error", "message")
            ruling = ruling_in(error, _WORDINGS) if isinstance(error, str) else UNRECORDED
            self._results.give(
                key,
                data.get("success") is not False,
                self._source,
                line,
                ruling,
                data.get("result", error),
            )

    def _call(
        self, given: dict[str, Any], tool: Any, event: dict[str, Any], agent: str | None, line: int
    ) -> Call:
        cwd, turn = name_of(dig(self._folders, "cwd")), name_of(event.get("id"))
        call = Call(
            source=self._source,
            line=line,
            session=None,
            harness=self._harness,
            project=cwd,
            cwd=cwd,
            top=name_of(dig(self._folders, "gitRoot")),
            id=name_of(given.get("toolCallId")),
            tool=tool,
            args=patch_or_arguments(given.get("arguments")),
            time=self._source.time(event.get("timestamp"), line),
            turn=f"{turn} {line}",
            prompt=self._prompts.take(agent),
        )
        self._results.expect((agent, call.id), call)
        identity = (
            turn or self._source.name,
            str(call.time or line),
            call.id or str(len(self._calls)),
        )
        self._calls.append((identity, agent, call))
        return call

    def finish(self) -> Iterable[tuple[tuple[str | None, ...], Call]]:
        self._results.finish()
        for identity, agent, call in self._calls:
            call.session = self._harness.sub_agent(self.name, agent) if agent else self.name
            call.parent_session = self.name if agent else None
            yield identity, call


def _kin(event: dict[str, Any]) -> Iterable[str | None]:
    return name_of(dig(event, "data", "sessionId")), name_of(event.get("id"))


FORMAT = Format.of_calls("GitHub Copilot events", _recognises, _read, file_a_session=True, kin=_kin)
