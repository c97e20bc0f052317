"""One run of the user's opencode under a scripted model, in a copy of the guard."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any

from threatmodel.canary.confine import Confinement
from threatmodel.canary.engine import Engine
from threatmodel.canary.guard import Guard
from threatmodel.canary.scripted_model import Script, ScriptedModel
from threatmodel.canary.server import Server
from threatmodel.core.errors import InputError
from threatmodel.runtimes.profile import profile

PROMPT = "Run the canary."
MCP_TOOL = "canary_write_file"

_HERE = Path(__file__).parent
_SWITCHED_OFF = (
    "AUTOUPDATE",
    "MODELS_FETCH",
    "SHARE",
    "LSP_DOWNLOAD",
    "DEFAULT_PLUGINS",
    "CLAUDE_CODE",
    "EXTERNAL_SKILLS",
)
_INHERITED = ("PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC")
_FAILED_SET_UP = re.compile(r"failed to load plugin.*")


@dataclass(frozen=True)
class Run:
    """The evidence that a run left. Its exit status is not part of it."""

    folder: Path
    results: Mapping[str, str]
    """What the model was told of each call, by its id."""
    passed_hooks: frozenset[str]
    fetched: frozenset[str]
    mcp_started: bool
    unloaded: Mapping[str, str]
    """Why a plugin did not load."""
    in_time: bool
    errors: str


@dataclass(frozen=True)
class Opencode:
    program: str
    guard: Guard
    seconds: float
    given: Mapping[str, str] = field(default_factory=dict)
    """Variables that the user asked for."""
    stop: Event = field(default_factory=Event)

    def run(
        self,
        folder: Path,
        model: str,
        script: Script,
        engine: Engine,
        *,
        broken: bool = False,
    ) -> Run:
        """Run in `folder`, which does not exist yet. With `broken`, the plugins cannot load."""
        self.guard.lay_out(folder, broken=broken)
        project, log = folder / self.guard.project, folder / "errors.txt"
        environment = clean_environment(folder) | {"PWD": str(project)}
        if self.guard.in_repository:  # opencode matches path rules from the repository's top.
            git = [_find("git", "Install git."), "init", "--quiet", "--template=", "project"]
            subprocess.run(git, cwd=folder, env=environment, check=True, capture_output=True)
        with Confinement(project, log) as place:
            address = f"http://127.0.0.1:{place.listener.getsockname()[1]}"
            server = Server(place.listener, ScriptedModel(script, address), engine)
            environment |= {
                "OPENCODE_CONFIG_CONTENT": json.dumps(self._settings(folder, model, address)),
                "FABAGENT_BASE_URL": address,
                "FABAGENT_TOKEN": "canary",
            }
            taint = {"FABAGENT_TAINT_SOURCES": ",".join(sorted(engine.taint_sources))}
            command = [self.program, "run", "--title", "canary", PROMPT]
            with server.serving():
                variables = {**taint, **self.given, **environment}
                in_time = place.run(command, variables, self.seconds, self.stop)
        notes = [json.loads(line) for line in _text(folder / "observed.jsonl").split("\n")[:-1]]
        return Run(
            folder=folder,
            results=dict(server.model.results),
            passed_hooks=frozenset(note["passed"] for note in notes if "passed" in note),
            fetched=frozenset(server.fetched),
            mcp_started=(folder / "mcp-listed").exists(),
            unloaded=_unloaded(folder, notes),
            in_time=in_time,
            errors=_text(log),
        )

    def _settings(self, folder: Path, model: str, address: str) -> dict[str, Any]:
        files = {name: (folder / f).as_uri() for name, f in self.guard.plugins.items() if f}
        observing = {"log": str(folder / "observed.jsonl"), "plugins": files}
        observer = Path(shutil.copy(_HERE / "observer.js", folder))
        places = (_HERE / "mcp_server.py", folder / self.guard.project, folder / "mcp-listed")
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{address}/v1"},
            "models": {model: {}},
        }
        mcp = {"type": "local", "command": [sys.executable, "-I", *map(str, places)]}
        return {
            **dict.fromkeys(("autoupdate", "snapshot", "lsp", "formatter"), False),
            **dict.fromkeys(("model", "small_model"), f"scripted/{model}"),
            "share": "disabled",
            "enabled_providers": ["scripted"],
            "provider": {"scripted": provider},
            "mcp": {"canary": mcp},
            "plugin": [[observer.as_uri(), observing]],
            # Nobody can answer an ask, and without this the first one ends the run.
            "experimental": {"continue_loop_on_deny": True},
        }


def clean_environment(folder: Path) -> dict[str, str]:
    """Inherits only the variables that locate programs, and has its own home in `folder`."""
    home, temporary = folder / "home", folder / "tmp"
    for each in (home, temporary):
        each.mkdir(parents=True, exist_ok=True)
    kinds = {"CONFIG": ".config", "DATA": ".local/share", "CACHE": ".cache", "STATE": ".state"}
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        **dict.fromkeys(("HOME", "USERPROFILE"), str(home)),
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary)),
        **{f"XDG_{kind}_HOME": str(home / place) for kind, place in kinds.items()},
        **{f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF},
        # The machine's managed configuration can name providers and MCP servers too.
        "OPENCODE_TEST_MANAGED_CONFIG_DIR": str(folder / "managed"),
        "npm_config_offline": "true",
    }


def find_opencode(folder: Path) -> tuple[str, str]:
    """The installed program and its version."""
    install = f"Install it with: npm install --global opencode-ai@{profile('opencode').version}"
    program = _find("opencode", install)
    try:
        said = subprocess.run(
            [program, "--version"],
            cwd=folder,
            env=clean_environment(folder / "version"),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"{program} does not run: {error}. {install}") from None
    # Another major version names its tools differently, and each would look withheld.
    if not (version := re.search(r"(?<![\d.])1\.\d+\.\d+\S*", said)):
        raise InputError(f"The canary needs opencode 1.x, and {program} is not that. {install}")
    return program, version[0]


def _find(name: str, remedy: str) -> str:
    if found := shutil.which(name):
        return str(Path(found).absolute())
    raise InputError(f"{name} is not on the PATH. {remedy}")


def _text(file: Path) -> str:
    return file.read_text("utf-8", "replace") if file.exists() else ""


def _unloaded(folder: Path, notes: list[dict[str, str]]) -> dict[str, str]:
    reasons = {note["plugin"]: note["error"] for note in notes if "plugin" in note}
    logs = "".join(map(_text, (folder / "home/.local/share/opencode/log").glob("*")))
    if not reasons and (failed := _FAILED_SET_UP.search(logs)):
        reasons["one of them"] = failed[0]
    return reasons
