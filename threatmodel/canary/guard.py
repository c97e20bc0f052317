"""A disposable copy of what guards an opencode project."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from threatmodel.canary.mirror import Mirror, declared_packages, package_of
from threatmodel.canary.settings import guard_of, read_settings, without_model
from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import read_text
from threatmodel.workspace.receipts import digest

_SETTINGS = ("opencode.json", "opencode.jsonc")
_SYNTAX_ERROR = "export const = broken by the canary\n"


@dataclass
class Guard:
    """A project's settings and plugins. Paths are relative to `template`, which runs copy."""

    original: Path
    """The repository that it was copied from."""
    template: Path
    project: Path
    in_repository: bool
    settings: dict[Path, dict[str, Any]] = field(default_factory=dict)
    sources: list[Path] = field(default_factory=list)
    """The project's own code."""
    plugins: dict[str, Path | None] = field(default_factory=dict)
    """Each plugin, with its file if it is one."""
    absent_packages: list[str] = field(default_factory=list)
    """Plugins that opencode would download."""
    installable: set[str] = field(default_factory=lambda: {"@opencode-ai/plugin"})
    """Packages that opencode would install for the plugins."""
    mcp_servers: list[str] = field(default_factory=list)
    digests: dict[str, str | None] = field(default_factory=dict)

    def lay_out(self, folder: Path, *, broken: bool) -> None:
        """Make a copy to run in. With `broken`, no plugin of the project's can load."""
        shutil.copytree(self.template, folder, symlinks=True)
        for file, settings in self.settings.items():
            _rewrite(folder / file, json.dumps(settings | {"plugin": []} if broken else settings))
        # A guard that names its project by an absolute path must be pointed at the copy.
        old, new = (each.as_posix().encode() for each in (self.original, folder / "project"))
        for file in (folder / each for each in (*self.sources, *self.settings)):
            if old in (text := file.read_bytes()):
                _rewrite(file, re.sub(re.escape(old) + rb"(?![\w.-])", lambda _: new, text))
        for plugin in filter(None, self.plugins.values()) if broken else ():
            _rewrite(folder / plugin, _SYNTAX_ERROR)


def copy_guard(
    project: Path, template: Path, include: Iterable[Path], given: Mapping[str, str]
) -> Guard:
    """opencode reads each folder from the repository's top down, and matches paths from there."""
    top = next((each for each in (project, *project.parents) if (each / ".git").exists()), None)
    mirror = Mirror(top or project, template)
    mirror.place(project).mkdir(parents=True)
    guard = Guard(
        mirror.root, template, mirror.place(project).relative_to(template), top is not None
    )
    copier = _Copier(project, mirror, guard, given)
    for folder in (project, *project.parents):
        if folder.is_relative_to(mirror.root):
            copier.folder(folder)
    for path in include:
        if not (project / path).exists():
            raise InputError("--include: there is no such file.", Location(str(project / path)))
        copier.bring(project / path)
    for path in mirror.imported:
        copier.watch(Path(os.path.normpath(path)))
    guard.sources = [mirror.place(file).relative_to(template) for file in mirror.sources]
    return guard


def relative(path: Path, start: Path) -> str:
    """`path` as seen from `start`, or absolute where the two are on different drives."""
    return (Path(os.path.relpath(path, start)) if path.anchor == start.anchor else path).as_posix()


@dataclass
class _Copier:
    project: Path
    mirror: Mirror
    guard: Guard
    given: Mapping[str, str]

    def folder(self, folder: Path) -> None:
        own = folder / ".opencode"
        self.bring(own)
        for file in (place / name for place in (folder, own) for name in _SETTINGS):
            self.watch(file)
            if file.exists():
                self._settings(file)
        for file in sorted(own.glob("plugin*/*.[jt]s")):
            if file.parent.name in ("plugin", "plugins") and file.is_file():
                self.guard.plugins[relative(file, self.project)] = self._in_copy(file)
        for name in ("agent", "agents", "mode", "modes"):
            for file in filter(Path.is_file, (own / name).rglob("*.md")):
                _rewrite(self.guard.template / self._in_copy(file), without_model(read_text(file)))
        self.guard.installable.update(declared_packages(own / "package.json", "dependencies"))

    def bring(self, path: Path) -> None:
        self.mirror.bring(path)
        self.watch(path)

    def watch(self, path: Path) -> None:
        name = relative(path, self.project)
        if not any(name.startswith(f"{known}/") for known in self.guard.digests):
            self.guard.digests[name] = digest(path)

    def _in_copy(self, path: Path) -> Path:
        return self.mirror.place(path.parent.resolve() / path.name).relative_to(self.mirror.copy)

    def _settings(self, file: Path) -> None:
        written = read_settings(file)
        settings = guard_of(written, file, self.given)
        if "plugin" in settings:
            settings["plugin"] = [self._entry(entry, file) for entry in settings["plugin"]]
        self.guard.settings[self._in_copy(file)] = settings
        if isinstance(written.get("mcp"), dict):
            self.guard.mcp_servers += written["mcp"]

    def _entry(self, entry: Any, file: Path) -> Any:
        """An entry under `plugin`, which may have options beside it, made to name the copy."""
        if isinstance(entry, list) and entry:
            return [self._entry(entry[0], file), *entry[1:]]
        if not isinstance(entry, str):
            raise InputError("plugin: each entry must be a name or a path.", Location(str(file)))
        name = url2pathname(urlsplit(entry).path) if entry.startswith("file://") else entry
        if not name.startswith(".") and not Path(name).is_absolute():
            self._package(name)
            return entry
        path = Path(os.path.normpath(file.parent / name))
        self.bring(path)
        copied = self.mirror.place(path.resolve()).relative_to(self.mirror.copy)
        self.guard.plugins[relative(path, self.project)] = None if path.is_dir() else copied
        beside = self.mirror.place(file.parent)
        return f"./{relative(self.mirror.copy / copied, beside)}"

    def _package(self, entry: str) -> None:
        """A plugin from npm is taken from where opencode keeps it, and is never downloaded."""
        self.guard.plugins[entry] = None
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve()
        name = f"{entry}@latest" if entry == package_of(entry) else entry
        installed = Path("opencode", "packages", name)
        if ".." not in installed.parts and (cache / installed / "node_modules").is_dir():
            self.mirror.bring(cache / installed)
            link = self.mirror.copy / "home" / ".cache" / installed
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.is_symlink():
                target = self.mirror.place((cache / installed).resolve())
                link.symlink_to(relative(target, link.parent), target_is_directory=True)
        else:
            self.guard.absent_packages.append(entry)


def _rewrite(file: Path, text: str | bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_bytes(text.encode() if isinstance(text, str) else text)
