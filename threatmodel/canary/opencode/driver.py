"""How opencode is started, and how its evidence is read."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from threatmodel.canary.harness import Harness, Launch, Run, Stage, Stop, text_of
from threatmodel.canary.opencode.copy import OpencodeCopier
from threatmodel.canary.plan import PROMPT, Dialect

_SWITCHED_OFF = (
    "AUTOUPDATE",
    "MODELS_FETCH",
    "SHARE",
    "LSP_DOWNLOAD",
    "DEFAULT_PLUGINS",
    "CLAUDE_CODE",
    "EXTERNAL_SKILLS",
)
_FAILED_SET_UP = re.compile(r"failed to load plugin.*")
_REFUSALS: dict[str, Stop] = {
    "The user has specified a rule": "rule",
    "The user rejected permission": "ask",
}


class Opencode(Harness):
    name = "opencode"
    command = "opencode"
    package = "opencode-ai"
    hooks_are = "plugins"
    copier = OpencodeCopier
    dialect = Dialect(
        models={"scripted": ("write", "edit"), "gpt-5": ("apply_patch",)},
        tools={"mcp": "canary_write_file"},
        sub_agent=re.compile(r"^- (.+?): ", re.MULTILINE),
        general_agent="general",
        custom_tools=True,
    )

    def launch(self, stage: Stage) -> Launch:
        environment = {
            **{f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF},
            # The machine's managed configuration can name providers and MCP servers too.
            "OPENCODE_TEST_MANAGED_CONFIG_DIR": str(stage.folder / "managed"),
            "OPENCODE_CONFIG_CONTENT": json.dumps(self._settings(stage)),
        }
        return Launch(["run", "--title", "canary", PROMPT], environment)

    def completed(self, run: Run) -> Run:
        lines = text_of(run.folder / "observed.jsonl").split("\n")[:-1]
        notes = [json.loads(line) for line in lines]
        passed = {note["passed"] for note in notes if "passed" in note}
        stopped: dict[str, Stop] = {}
        for call, result in run.results.items():
            if passed and call not in passed:
                stopped[call] = "hook"
            elif words := next((words for words in _REFUSALS if words in result), None):
                stopped[call] = _REFUSALS[words]
        faults = {
            f"A plugin did not load ({plugin}), and opencode went on without it": error
            for plugin, error in _unloaded(run.folder, notes).items()
        }
        return replace(run, stopped=stopped, faults=faults)

    def _settings(self, stage: Stage) -> dict[str, Any]:
        files = {name: (stage.folder / f).as_uri() for name, f in self.guard.hooks.items() if f}
        observing = {"log": str(stage.folder / "observed.jsonl"), "plugins": files}
        observer = Path(shutil.copy(Path(__file__).with_name("observer.js"), stage.folder))
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{stage.address}/v1"},
            "models": {stage.model: {}},
        }
        return {
            **dict.fromkeys(("autoupdate", "snapshot", "lsp", "formatter"), False),
            **dict.fromkeys(("model", "small_model"), f"scripted/{stage.model}"),
            "share": "disabled",
            "enabled_providers": ["scripted"],
            "provider": {"scripted": provider},
            "mcp": {"canary": {"type": "local", "command": stage.mcp_server}},
            "plugin": [[observer.as_uri(), observing]],
            # Nobody can answer an ask, and without this the first one ends the run.
            "experimental": {"continue_loop_on_deny": True},
        }


def _unloaded(folder: Path, notes: list[dict[str, str]]) -> dict[str, str]:
    reasons = {note["plugin"]: note["error"] for note in notes if "plugin" in note}
    logs = "".join(map(text_of, (folder / "home/.local/share/opencode/log").glob("*")))
    if not reasons and (failed := _FAILED_SET_UP.search(logs)):
        reasons["one of them"] = failed[0]
    return reasons
