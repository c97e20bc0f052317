"""One conversation in the messages of OpenAI's or Anthropic's API."""

import hashlib
from typing import Any

from threatmodel.runtimes.harness import Harness, harness, harness_named_in
from threatmodel.traces.batches import Call
from threatmodel.traces.formats import response_items as items
from threatmodel.traces.results import Results
from threatmodel.traces.source import Source
from threatmodel.traces.values import dig, name_of, objects, text_in

# The type or key of a call's block for Bedrock, the AI SDK and others.
_OTHER_CALLS = frozenset(("toolUse", "tool-call", "toolCall", "functionCall"))


class Conversation:
    def __init__(self, name: str, source: Source, session: str | None = None) -> None:
        self._name, self._source = name, source
        self.session = session or name
        self.calls: list[Call] = []
        self.results = Results()
        # A digest of the history so far at each step, which a later request would repeat.
        self.steps = [ascii(session).encode()]
        self._harness: Harness | None = None
        self._turn = 0
        self._line = 0

    def read(self, message: dict[str, Any], line: int) -> None:
        self._line = line
        role = message.get("role")
        if role in ("system", "developer"):
            introduction = text_in(message.get("content"))[:200]
            self._harness = self._harness or harness_named_in(introduction)
        elif role in ("tool", "function"):
            ids = message.get("tool_call_ids") or [message.get("tool_call_id")]
            for call_id in ids if isinstance(ids, list) else [ids]:
                self._result(call_id, _reads_as_success(message.get("content")))
        elif role:
            self._message(message)
        elif items.is_output(message):
            self._result(message.get("call_id"), _reads_as_success(message.get("output")))
        elif items.is_call(message):
            call = self._call(message.get("call_id"), *items.tool_and_arguments(message))
            call.ok = message.get("status") != "failed"
            if items.is_hosted(message):
                self._hosted(call, "codex")
            else:
                self.results.expect(call.id, call)

    def _message(self, message: dict[str, Any]) -> None:
        self._turn += 1
        if text := text_in(message.get("content")):
            # Clients add reminders to later messages and drop them again: only the first is used.
            self._step(message["role"], text if len(self.steps) == 1 else "")
        for block in objects(message.get("content")):
            kind = str(block.get("type"))
            if kind.endswith("tool_use"):
                call = self._call(block.get("id"), block.get("name"), block.get("input"))
                self.results.expect(call.id, call)
                if kind == "server_tool_use":
                    self._hosted(call, "claude-code")
            elif kind.endswith("tool_result"):
                has_failed = str(dig(block, "content", "type")).endswith("_error")
                self._result(
                    block.get("tool_use_id"), not (has_failed or block.get("is_error") is True)
                )
            elif _OTHER_CALLS.intersection((kind, *block)):
                self._source.skip("holds a tool call of an API that we do not read.", self._line)
        legacy = [{"function": each} for each in objects([message.get("function_call")])]
        for entry in self._source.objects(message, "tool_calls", self._line) + legacy:
            function = entry.get("function") or entry.get("custom") or entry
            arguments = dig(
                function, "args" if function is entry and "args" in entry else "arguments"
            )
            if "custom" in entry:
                arguments = {"input": dig(function, "input")}
            call = self._call(entry.get("id"), dig(function, "name"), arguments)
            self.results.expect(call.id, call)

    def _call(self, call_id: Any, tool: Any, arguments: Any) -> Call:
        self._step(call_id, tool, arguments)
        call = Call(
            source=self._source,
            line=self._line,
            session=self.session,
            harness=self._harness,
            id=name_of(call_id),
            tool=tool,
            args=arguments,
            turn=f"{self._name} {self._turn}",
        )
        self.calls.append(call)
        return call

    def _hosted(self, call: Call, names_of: str) -> None:
        """The provider ran the tool in mid-reply, so the model read its result before going on."""
        call.harness = harness(names_of)
        self._turn += 1

    def _result(self, call_id: Any, ok: bool) -> None:
        self._turn += 1
        self._step(call_id)
        self.results.give(name_of(call_id), ok, self._source, self._line)

    def _step(self, *facts: Any) -> None:
        self.steps.append(hashlib.sha256(self.steps[-1] + ascii(facts).encode()).digest())


def _reads_as_success(content: Any) -> bool:
    """OpenAI's results have no error flag. This is what the frameworks that call it write."""
    return not text_in(content).startswith("Error:")
