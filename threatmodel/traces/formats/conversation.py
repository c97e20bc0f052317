"""One conversation in the messages of a model's API."""

import hashlib
from typing import Any

from threatmodel.runtimes.harness import Harness, harness, harness_named_in
from threatmodel.traces.batches import Call
from threatmodel.traces.formats import message_blocks as blocks
from threatmodel.traces.formats import response_items as items
from threatmodel.traces.results import Results
from threatmodel.traces.source import Source
from threatmodel.traces.texts import Prompts
from threatmodel.traces.values import name_of, objects, text_in

# Providers' call ids are longer than this, and random. Shorter ones come from tests and scripts.
WEAK_ID = 16


class Conversation:
    def __init__(self, name: str, source: Source, session: str | None = None) -> None:
        self._name, self._source = name, source
        self.session = session or name
        self.calls: list[Call] = []
        self.results = Results()
        self._prompts = Prompts()
        # A digest of the history so far at each step, which a later request would repeat.
        self.steps = [ascii(session).encode()]
        self._harness: Harness | None = None
        self._agent: str | None = None
        self._turn = 0
        self._line = 0

    def read(self, message: dict[str, Any], line: int, source: Source | None = None) -> None:
        self._line, self._source = line, source or self._source
        role = message.get("role")
        if role in ("system", "developer"):
            introduction = text_in(message.get("content"))[:200]
            self._harness = self._harness or harness_named_in(introduction)
        elif role in ("tool", "function") and not _has_result_blocks(message):
            ids = message.get("tool_call_ids") or [message.get("tool_call_id")]
            for call_id in ids if isinstance(ids, list) else [ids]:
                self._result(call_id, _has_finished(message), message.get("content"))
        elif role:
            self._message(message)
        elif items.is_output(message):
            self._result(
                message.get("call_id"),
                _reads_as_success(message.get("output")),
                message.get("output"),
            )
        elif items.is_call(message):
            call = self._call(message.get("call_id"), *items.tool_and_arguments(message))
            call.ok = message.get("status") != "failed"
            if items.is_hosted(message):
                self._hosted(call, "codex")
            else:
                self.results.expect(call.id, call)

    def _message(self, message: dict[str, Any]) -> None:
        self._turn += 1
        self._agent = name_of(message.get("name")) if message["role"] == "assistant" else None
        if text := text_in(message.get("content")):
            # Clients add reminders to later messages and drop them again: only the first is used.
            self._step(message["role"], text if len(self.steps) == 1 else "")
        if self._source.with_text and message["role"] == "user":
            self._prompts.add(blocks.typed_in(message))
        # LangChain may keep calls only as the provider sent them.
        raw = objects([message.get("additional_kwargs"), {}])[0]
        listed = self._source.objects(message, "tool_calls", self._line)
        listed = listed or objects(raw.get("tool_calls"))
        legacy = [{"function": each} for each in objects([(message | raw).get("function_call")])]
        requests = list(map(blocks.request_in, listed or legacy))
        for block in objects(blocks.first_of(message, "content", "parts")):
            if request := blocks.call_in(block):
                if blocks.is_hosted(block):
                    self._hosted_block(block, request)
                # Frameworks list the provider's blocks again, under `tool_calls`.
                elif not any(request.id in (None, each.id) for each in requests):
                    self._request(request)
            elif result := blocks.result_in(block):
                self._result(*result)
            elif str(block.get("type")).startswith(("tool-", "dynamic-tool")):
                self._source.skip("holds a tool call of an API that we do not read.", self._line)
        for request in requests:
            self._request(request)

    def _request(self, request: blocks.Request) -> Call:
        call = self._call(*request)
        self.results.expect(call.id, call)
        return call

    def _hosted_block(self, block: dict[str, Any], request: blocks.Request) -> None:
        has_result = str(block["type"]).endswith(("tool_use", "tool_call"))
        call = self._request(request) if has_result else self._call(*request)
        self._hosted(call, "claude-code" if has_result else "codex")

    def _call(self, call_id: Any, tool: Any, arguments: Any) -> Call:
        self._step(call_id, tool, arguments)
        call = Call(
            source=self._source,
            line=self._line,
            session=self.session,
            agent=self._agent,
            harness=self._harness,
            id=name_of(call_id),
            tool=tool,
            args=arguments,
            turn=f"{self._name} {self._turn}",
            prompt=self._prompts.take(),
        )
        self.calls.append(call)
        return call

    def _hosted(self, call: Call, names_of: str) -> None:
        """The provider ran the tool in mid-reply, so the model read its result before going on."""
        call.harness = harness(names_of)
        self._turn += 1

    def _result(self, call_id: Any, ok: bool, content: Any) -> None:
        self._turn += 1
        self._step(call_id)
        self.results.give(name_of(call_id), ok, self._source, self._line, content=content)

    def _step(self, *facts: Any) -> None:
        self.steps.append(hashlib.sha256(self.steps[-1] + ascii(facts).encode()).digest())


def _has_result_blocks(message: dict[str, Any]) -> bool:
    content = objects(blocks.first_of(message, "content", "parts"))
    return not message.get("tool_call_id") and any(map(blocks.result_in, content))


def _has_finished(result: dict[str, Any]) -> bool:
    if status := result.get("status"):
        return bool(status != "error")
    return _reads_as_success(result.get("content"))


def _reads_as_success(content: Any) -> bool:
    """OpenAI's results have no error flag. This is what the frameworks that call it write."""
    return not text_in(content).startswith("Error:")
