"""A copy of a project's opencode settings and plugins."""

import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from threatmodel.canary.guard import Copier, relative
from threatmodel.canary.mirror import declared_packages, package_of
from threatmodel.canary.opencode.settings import guard_of, read_settings
from threatmodel.core.errors import InputError, Location

_SETTINGS = ("opencode.json", "opencode.jsonc")
_SYNTAX_ERROR = "export const = broken by the canary\n"


class OpencodeCopier(Copier):
    """opencode reads each folder from the repository's top down, and matches paths from there."""

    def configuration(self) -> None:
        guard = self.guard
        guard.installable.add("@opencode-ai/plugin")
        for folder in (self.project, *self.project.parents):
            if folder.is_relative_to(self.mirror.root):
                self._folder(folder)
        guard.breakage |= dict.fromkeys(filter(None, guard.hooks.values()), _SYNTAX_ERROR)
        if not guard.settings and not guard.hooks:
            guard.notes.append("The project has no opencode.json and no plugin.")
        if not guard.in_repository and guard.settings:
            guard.notes.append(
                "The project is not in a git repository. Outside one, opencode "
                "matches paths from the top of the disk, so a rule such as 'protected/*' protects "
                "nothing. Run 'git init' in the project."
            )

    def _folder(self, folder: Path) -> None:
        own = folder / ".opencode"
        self.bring(own)
        for file in (place / name for place in (folder, own) for name in _SETTINGS):
            self.watch(file)
            if file.exists():
                self._settings(file)
        for file in sorted(own.glob("plugin*/*.[jt]s")):
            if file.parent.name in ("plugin", "plugins") and file.is_file():
                self.guard.hooks[relative(file, self.project)] = self.in_copy(file)
        for name in ("agent", "agents", "mode", "modes"):
            self.script_agents(own / name)
        self.guard.installable.update(declared_packages(own / "package.json", "dependencies"))

    def _settings(self, file: Path) -> None:
        written = read_settings(file)
        settings = guard_of(written, file, self.given)
        if "plugin" in settings:
            settings["plugin"] = [self._entry(entry, file) for entry in settings["plugin"]]
        self.guard.settings[self.in_copy(file)] = json.dumps(settings)
        self.guard.breakage[self.in_copy(file)] = json.dumps(settings | {"plugin": []})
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
        self.guard.hooks[relative(path, self.project)] = None if path.is_dir() else copied
        beside = self.mirror.place(file.parent)
        return f"./{relative(self.mirror.copy / copied, beside)}"

    def _package(self, entry: str) -> None:
        """A plugin from npm is taken from where opencode keeps it, and is never downloaded."""
        self.guard.hooks[entry] = None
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
