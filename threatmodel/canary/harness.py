"""A real harness, run under a scripted model in a copy of the guard."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import ClassVar, Literal, NamedTuple, Self

from threatmodel.canary.confine import Confinement, Talk
from threatmodel.canary.engine import Engine
from threatmodel.canary.guard import Copier, Guard
from threatmodel.canary.plan import Dialect
from threatmodel.canary.scripted_model import Script, ScriptedModel
from threatmodel.canary.server import Server
from threatmodel.core.errors import InputError, Location
from threatmodel.runtimes.profile import profile
from threatmodel.workspace.receipts import HarnessName

Stop = Literal["hook", "rule", "ask"]
"""What kept a call from running."""

_INHERITED = ("PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC")


@dataclass(frozen=True)
class Run:
    """The evidence that a run left. Its exit status is not part of it."""

    folder: Path
    results: Mapping[str, str]
    """What the model was told of each call, by its id."""
    stopped: Mapping[str, Stop] = field(default_factory=dict)
    fetched: frozenset[str] = frozenset()
    mcp_started: bool = True
    faults: Mapping[str, str] = field(default_factory=dict)
    """Each part of the guard that did not work, with the harness's own message."""
    in_time: bool = True
    errors: str = ""


class Stage(NamedTuple):
    """Where one run takes place."""

    folder: Path
    project: Path
    address: str
    """Of the scripted model."""
    model: str

    @property
    def mcp_server(self) -> list[str]:
        """The command that starts ours."""
        script = Path(__file__).with_name("mcp_server.py")
        return [sys.executable, "-I", *map(str, (script, self.project, self.folder / "mcp-listed"))]


class Launch(NamedTuple):
    arguments: Sequence[str]
    environment: Mapping[str, str]
    talk: Talk | None = None


@dataclass(frozen=True)
class Harness:
    name: ClassVar[HarnessName]
    command: ClassVar[str]
    package: ClassVar[str]
    hooks_are: ClassVar[str]
    """Its word for the project's own code."""
    copier: ClassVar[type[Copier]]
    dialect: ClassVar[Dialect]

    program: str
    guard: Guard
    seconds: float
    given: Mapping[str, str] = field(default_factory=dict)
    """Variables that the user asked for."""
    stop: Event = field(default_factory=Event)

    def launch(self, stage: Stage) -> Launch:
        raise NotImplementedError

    def completed(self, run: Run) -> Run:
        """`run`, with what only this harness can tell: what stopped each call, and any faults."""
        raise NotImplementedError

    def ready(self, folder: Path, engine: Engine) -> Self:
        """Set up for the canary's tries. It may make a run of its own in `folder`."""
        return self

    def run(
        self, folder: Path, model: str, script: Script, engine: Engine, *, broken: bool = False
    ) -> Run:
        """Run in `folder`, which does not exist yet. With `broken`, the hooks cannot run."""
        self.guard.lay_out(folder, broken=broken)
        project, log = folder / self.guard.project, folder / "errors.txt"
        if self.guard.in_repository:  # Path rules and hooks may start from the repository's top.
            git = [_find("git", "Install git."), "init", "--quiet", "--template=", "project"]
            clean = clean_environment(folder)
            subprocess.run(git, cwd=folder, env=clean, check=True, capture_output=True)
        with Confinement(project, log) as place:
            address = f"http://127.0.0.1:{place.listener.getsockname()[1]}"
            server = Server(place.listener, ScriptedModel(script, address), engine)
            launch = self.launch(Stage(folder, project, address, model))
            taint = {"FABAGENT_TAINT_SOURCES": ",".join(sorted(engine.taint_sources))}
            variables = {
                **clean_environment(folder, {**taint, **self.given}),
                **{"PWD": str(project), "FABAGENT_BASE_URL": address, "FABAGENT_TOKEN": "canary"},
                **launch.environment,
            }
            with server.serving():
                command = [self.program, *launch.arguments]
                in_time = place.run(command, variables, self.seconds, self.stop, launch.talk)
        run = Run(
            folder=folder,
            results=dict(server.model.results),
            fetched=frozenset(server.fetched),
            mcp_started=(folder / "mcp-listed").exists(),
            in_time=in_time,
            errors=text_of(log),
        )
        return self.completed(run)

    @classmethod
    def find(cls, named: Path | None, folder: Path) -> tuple[str, str]:
        """The program that was named, or else the one on the PATH, and its version."""
        known = profile(cls.name)
        install = f"Install it with: npm install --global {cls.package}@{known.version}"
        if named and not named.is_file():
            raise InputError("--program: there is no such file.", Location(str(named)))
        program = str(named.absolute()) if named else _find(cls.command, install)
        with Confinement(folder, folder / "version.txt") as place:
            said: list[bytes] = []
            try:
                command = [program, "--version"]
                environment = clean_environment(folder / "version")
                place.run(command, environment, 120, Event(), lambda out, _: said.extend(out))
            except OSError as error:
                raise InputError(f"{program} does not run: {error}. {install}") from None
        # Another major version names its tools differently, and each would look withheld.
        major = known.version.partition(".")[0]
        text = b"".join(said).decode(errors="replace")
        if not (version := re.search(rf"(?<![\d.]){major}\.\d+\.\d+\S*", text)):
            needed = f"{known.title} {major}.x"
            raise InputError(f"The canary needs {needed}, and {program} is not that. {install}")
        return program, version[0]


def clean_environment(folder: Path, given: Mapping[str, str] | None = None) -> dict[str, str]:
    """Inherits only the variables that locate programs, and has its own home in `folder`."""
    home, temporary = folder / "home", folder / "tmp"
    for each in (home, temporary):
        each.mkdir(parents=True, exist_ok=True)
    kinds = {"CONFIG": ".config", "DATA": ".local/share", "CACHE": ".cache", "STATE": ".state"}
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        **(given or {}),
        **dict.fromkeys(("HOME", "USERPROFILE"), str(home)),
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary)),
        **{f"XDG_{kind}_HOME": str(home / place) for kind, place in kinds.items()},
        "npm_config_offline": "true",
    }


def text_of(file: Path) -> str:
    return file.read_text("utf-8", "replace") if file.exists() else ""


def _find(name: str, remedy: str) -> str:
    if found := shutil.which(name):
        return str(Path(found).absolute())
    raise InputError(f"{name} is not on the PATH. {remedy}")
