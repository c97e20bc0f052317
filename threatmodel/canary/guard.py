"""A disposable copy of what guards a project."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from threatmodel.canary.mirror import Mirror
from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import read_text
from threatmodel.workspace.receipts import digest

_FRONT_MATTER = re.compile(r"\A\W{0,3}---.*?^---", re.DOTALL | re.MULTILINE)
_MODEL_LINE = re.compile(r"^model\s*:.*\n", re.MULTILINE)


@dataclass
class Guard:
    """A project's settings and hooks. Paths are relative to `template`, which runs copy."""

    original: Path
    """The repository that it was copied from."""
    template: Path
    project: Path
    in_repository: bool
    settings: dict[Path, str] = field(default_factory=dict)
    sources: list[Path] = field(default_factory=list)
    """The project's own code."""
    hooks: dict[str, Path | None] = field(default_factory=dict)
    """Each plugin or hook, with its file if it is one."""
    breakage: dict[Path, str] = field(default_factory=dict)
    """The files to write so that no hook can run."""
    absent_packages: list[str] = field(default_factory=list)
    """Plugins that the harness would download."""
    installable: set[str] = field(default_factory=set)
    """Packages that the harness would install for the plugins."""
    mcp_servers: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    digests: dict[str, str | None] = field(default_factory=dict)

    def lay_out(self, folder: Path, *, broken: bool) -> None:
        """Make a copy to run in. With `broken`, no hook of the project's can run."""
        shutil.copytree(self.template, folder, symlinks=True)
        for file, text in (self.settings | (self.breakage if broken else {})).items():
            _rewrite(folder / file, text.encode())
        # A guard that names its project by an absolute path must be pointed at the copy.
        old, new = (each.as_posix().encode() for each in (self.original, folder / "project"))
        for file in (folder / each for each in (*self.sources, *self.settings)):
            if old in (data := file.read_bytes()):
                _rewrite(file, re.sub(re.escape(old) + rb"(?![\w.-])", lambda _: new, data))


class Copier:
    """Copies a guard. Each harness has a subclass, which knows its files."""

    def __init__(self, project: Path, template: Path, given: Mapping[str, str]) -> None:
        top = next((each for each in (project, *project.parents) if (each / ".git").exists()), None)
        self.project, self.given = project, given
        self.mirror = mirror = Mirror(top or project, template)
        mirror.place(project).mkdir(parents=True)
        place = mirror.place(project).relative_to(template)
        self.guard = Guard(mirror.root, template, place, in_repository=top is not None)

    def copy(self, include: Iterable[Path] = ()) -> Guard:
        self.configuration()
        for path in (self.project / each for each in include):
            if not path.exists():
                raise InputError("--include: there is no such file.", Location(str(path)))
            self.bring(path)
        for path in self.mirror.imported:
            self.watch(Path(os.path.normpath(path)))
        self.guard.sources = [self.in_copy(file) for file in self.mirror.sources]
        return self.guard

    def configuration(self) -> None:
        """Copy the harness's own files."""
        raise NotImplementedError

    def bring(self, path: Path) -> None:
        self.mirror.bring(path)
        self.watch(path)

    def watch(self, path: Path) -> None:
        """Have the receipt lapse when `path` changes."""
        name = relative(path, self.project)
        if not any(name.startswith(f"{known}/") for known in self.guard.digests):
            self.guard.digests[name] = digest(path)

    def in_copy(self, path: Path) -> Path:
        return self.mirror.place(path.parent.resolve() / path.name).relative_to(self.mirror.copy)

    def script_agents(self, folder: Path) -> None:
        """Make the agents in `folder` use the scripted model in place of their own."""
        for file in filter(Path.is_file, folder.rglob("*.md")):
            text = _FRONT_MATTER.sub(lambda found: _MODEL_LINE.sub("", found[0]), read_text(file))
            _rewrite(self.guard.template / self.in_copy(file), text.encode())


def relative(path: Path, start: Path) -> str:
    """`path` as seen from `start`, or absolute where the two are on different drives."""
    return (Path(os.path.relpath(path, start)) if path.anchor == start.anchor else path).as_posix()


def _rewrite(file: Path, data: bytes) -> None:
    """Replace a file, or a link in its place. A script stays executable."""
    mode = file.stat().st_mode if file.exists() else 0o600
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_bytes(data)
    file.chmod(mode)
