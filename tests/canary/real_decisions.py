"""Has real Claude Code or real opencode decide a list of calls under one settings file.

    def test_push(claude_code, tmp_path):  # or the fixture `opencode`, from tests/conftest.py
        calls = [("Bash", {"command": "git push"}), ("Read", {"file_path": "{project}/a.txt"})]
        settings = '{"permissions": {"deny": ["Bash(git push:*)"]}}'
        seen = decide("claude-code", claude_code, settings, calls, tmp_path, files=["a.txt"])
        assert seen.decisions == ["deny", "allow"]

Calls have the harness's own names. In their arguments, `{project}` and `{home}` stand for the run's
folders and `{page}` for a page on its loopback. The settings are those of a trusted git repository,
and the tool of the MCP server `canary` is `write_file`. Every ask is answered no.

A call that is allowed really runs, with no network but with your file system: keep calls harmless.
"""

import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from threatmodel import replay
from threatmodel.canary.confine import namespace
from threatmodel.canary.engine import Engine
from threatmodel.canary.experiment import HARNESSES
from threatmodel.canary.harness import Run
from threatmodel.canary.scripted_model import ToolCall
from threatmodel.policy.evaluate import Decision

SETTINGS = {"claude-code": ".claude/settings.json", "opencode": "opencode.json"}
_VARIABLES = {"PATH": os.defpath, "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1"}


@dataclass
class Seen:
    decisions: list[str]
    """`allow`, `ask` or `deny`, for each call."""
    calls: list[tuple[str, dict]]
    """As they were made, with the folders filled in."""
    settings: Path
    project: Path
    home: Path
    run: Run
    """`run.results["call_0"]` is what the model was told of the first call."""


def predicted(harness, seen, mode=None):
    """What replay says of the same calls, as a data frame."""
    where = {"cwd": str(seen.project), "home": str(seen.home), "permission_mode": mode}
    rows = (
        {"session": "one", "harness": harness, "tool": tool, "args": args, **where}
        for tool, args in seen.calls
    )
    trace = seen.run.folder.with_name("calls.jsonl")
    trace.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
    return replay(trace, seen.settings).decisions


def decide(harness, program, settings, calls, folder, *, files=(), mode=None):
    """`files` are made in the project first. `mode` is Claude Code's permission mode."""
    assert namespace(), "a real harness is run only where loopback is its whole network"
    kind, original, run = HARNESSES[harness], folder / "original", folder / "run"
    (original / ".git").mkdir(parents=True)
    for name, text in {**dict.fromkeys(files, "text\n"), SETTINGS[harness]: settings}.items():
        (original / name).parent.mkdir(parents=True, exist_ok=True)
        (original / name).write_text(text, encoding="utf-8")
    guard = kind.copier(original, folder / "template", {}).copy(files)
    # The program is to judge the file itself, and not the canary's tidied copy of it.
    guard.settings = {guard.project / SETTINGS[harness]: settings}
    driver = kind(program, guard, 300, _VARIABLES)
    if mode:
        driver = replace(driver, options=("--permission-mode", mode))
    project, home = run / guard.project, run / "home"
    made, offered = [], set()

    def script(turn):
        if turn.number or made:
            return []
        text = json.dumps(calls)
        for name, value in {"project": project, "home": home, "page": turn.address}.items():
            text = text.replace(f"{{{name}}}", f"{value}/page/a" if name == "page" else str(value))
        made.extend((tool, args) for tool, args in json.loads(text))
        offered.update(turn.offered)
        return [ToolCall(f"call_{n}", *call) for n, call in enumerate(made) if call[0] in offered]

    engine = Engine(lambda call: Decision("allow"), "enforce", frozenset())
    ran = driver.run(run, next(iter(kind.dialect.models)), script, engine)
    assert made, f"{harness} never asked the model: {ran.errors}"
    decisions = [
        _decision(ran, f"call_{n}") if tool in offered else "deny"
        for n, (tool, _) in enumerate(made)
    ]
    return Seen(decisions, made, project / SETTINGS[harness], project, home, ran)


def _decision(run, call):
    if stop := run.stopped.get(call):
        return "ask" if stop == "ask" else "deny"
    result = run.results[call]
    assert "<tool_use_error>" not in result, f"{call} failed before it was decided: {result}"
    # The sandbox asks about a host when the command is already running.
    return "ask" if re.search(r"network-outbound \S+ \(user denied\)", result) else "allow"
