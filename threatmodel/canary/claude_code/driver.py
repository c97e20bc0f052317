"""How Claude Code is started, and how its evidence is read."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, Self

from threatmodel.canary.claude_code.copy import ClaudeCodeCopier
from threatmodel.canary.engine import Engine
from threatmodel.canary.harness import Harness, Launch, Run, Stage, Stop, text_of
from threatmodel.canary.plan import PROMPT, Dialect

MODEL = "claude-sonnet-4-5"

_STREAM = "stream.jsonl"
_OPTIONS = (
    *("--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
    *("--permission-prompt-tool", "stdio", "--include-hook-events", "--strict-mcp-config"),
    # The check of a host before a fetch needs the maker's servers.
    *("--settings", '{"skipWebFetchPreflight": true}'),
)
_ENVIRONMENT = {
    "ANTHROPIC_API_KEY": "placeholder",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    # A sub-agent then ends within its call, and every tool is offered from the start.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "ENABLE_TOOL_SEARCH": "false",
}
# WebFetch turns http into https. This error shows that it reached our server, which has no TLS.
_REACHED = re.compile(r"wrong.version.number", re.IGNORECASE)


@dataclass(frozen=True)
class ClaudeCode(Harness):
    name = "claude-code"
    command = "claude"
    package = "@anthropic-ai/claude-code"
    hooks_are = "hooks"
    copier = ClaudeCodeCopier
    dialect = Dialect(
        models={MODEL: ("write", "edit")},
        tools={
            **{"write": "Write", "edit": "Edit", "read": "Read", "bash": "Bash"},
            **{"webfetch": "WebFetch", "task": "Agent", "mcp": "mcp__canary__write_file"},
        },
        sub_agent=re.compile(r"^- ([^\n]+?): .*?\(Tools: [^\n]*\)$", re.MULTILINE | re.DOTALL),
        general_agent="general-purpose",
        arguments={"filePath": "file_path", "oldString": "old_string", "newString": "new_string"},
        added={"webfetch": {"prompt": "What does it say?"}},
        reads_before_edit=True,
    )

    options: Sequence[str] = ()

    def ready(self, folder: Path, engine: Engine) -> Self:
        """Allow every tool, since the prompt that comes by default is no part of the guard.

        Deny rules, ask rules and hooks still hold. Under `dontAsk` the allow rules are the guard.
        """
        self.run(folder, MODEL, lambda turn: [], engine)
        if any(each.get("permissionMode") == "dontAsk" for each in _recorded(folder)):
            return self
        tools = ",".join(self.dialect.tools.values())
        return replace(self, options=("--permission-mode", "default", "--allowedTools", tools))

    def launch(self, stage: Stage) -> Launch:
        own = stage.folder / "home" / ".claude"
        own.mkdir(parents=True, exist_ok=True)
        folders = (stage.project, stage.folder / "project")
        trusted = {each.as_posix(): {"hasTrustDialogAccepted": True} for each in folders}
        state = {"hasCompletedOnboarding": True, "projects": trusted}
        (own / ".claude.json").write_text(json.dumps(state), encoding="utf-8")
        command, *arguments = stage.mcp_server
        servers = json.dumps({"mcpServers": {"canary": {"command": command, "args": arguments}}})
        return Launch(
            [*_OPTIONS, "--mcp-config", servers, "--model", stage.model, *self.options],
            _ENVIRONMENT | {"ANTHROPIC_BASE_URL": stage.address, "CLAUDE_CONFIG_DIR": str(own)},
            partial(_talk, stage.folder / _STREAM),
        )

    def completed(self, run: Run) -> Run:
        messages = _recorded(run.folder)
        reached = {call for call, result in run.results.items() if _REACHED.search(result)}
        stopped = dict(_stops(messages))
        return replace(
            run,
            stopped=stopped,
            fetched=run.fetched | (reached - set(stopped)),
            faults=dict(_faults(messages)),
        )


def _talk(record: Path, output: IO[bytes], answers: IO[bytes]) -> None:
    """Give the prompt, answer each request for approval with no, and record all that is said."""

    def send(kind: str, **fields: Any) -> None:
        answers.write(json.dumps({"type": kind, **fields}).encode() + b"\n")
        answers.flush()

    send("control_request", request_id="settings", request={"subtype": "get_settings"})
    send("user", message={"role": "user", "content": PROMPT})
    with record.open("w", encoding="utf-8") as kept:
        for message in _messages(output):
            print(json.dumps(message), file=kept, flush=True)
            if message.get("type") == "control_request":
                no = {"behavior": "deny", "message": "Nobody approves this."}
                reply = {"subtype": "success", "request_id": message["request_id"], "response": no}
                send("control_response", response=reply)
            elif message.get("type") == "result":
                return


def _messages(lines: Iterable[str | bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        with suppress(ValueError):
            if isinstance(message := json.loads(line), dict):
                yield message


def _recorded(folder: Path) -> list[dict[str, Any]]:
    return list(_messages(text_of(folder / _STREAM).split("\n")))


def _stops(messages: Sequence[dict[str, Any]]) -> Iterator[tuple[str, Stop]]:
    """A later entry for a call replaces an earlier one."""
    for message in messages:
        for result in message.get("tool_result_meta", ()):
            decision = result.get("permission_decision", {})
            if decision.get("decision") == "reject":
                yield result["id"], "hook" if decision.get("source") == "hook" else "rule"
        if message.get("type") == "user" and isinstance(message["message"]["content"], list):
            # A refused type of sub-agent is recorded as accepted, with an error.
            for block in message["message"]["content"]:
                if block.get("is_error") and "denied by permission rule" in str(block["content"]):
                    yield block["tool_use_id"], "rule"
    for request in (message.get("request", {}) for message in messages):
        if request.get("subtype") == "can_use_tool":
            yield request["tool_use_id"], "ask"


def _faults(messages: Sequence[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    for message in messages:
        if message.get("type") == "control_response":
            for error in message["response"].get("response", {}).get("errors", ()):
                file, key = Path(error.get("file", "")).name, error.get("path") or "the top"
                yield f"Claude Code ignores all or part of {file}, for {key}", error["message"]
        # Exit status 2 is how a hook refuses a call.
        failed = message.get("outcome", "success") != "success" and message.get("exit_code") != 2
        if failed and message.get("hook_event") == "PreToolUse":
            fault = "A hook failed. If it needs a file that was not copied, add --include. It said"
            yield fault, message.get("output", "").strip()[-200:] or "nothing"
