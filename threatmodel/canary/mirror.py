"""Copies chosen files into a scratch folder, from which no link leads back out."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from threatmodel.core.errors import InputError, Location

MAX_FILES = 100_000
MAX_BYTES = 1024**3

_PRIVATE = re.compile(
    r"\.env(\..*)?|\.git|\.npmrc|(auth|\.credentials|\.mcp)\.json|opencode\.jsonc?"
)
_SCRIPT_SUFFIXES = (".ts", ".js", ".mts", ".mjs", ".cts", ".cjs")
SOURCE_SUFFIXES = (*_SCRIPT_SUFFIXES, ".py", ".sh", ".bash", ".rb", ".pl")
_PYTHON_IMPORT = re.compile(r"^[ \t]*(?:from|import)[ \t]+(\w{1,100})", re.MULTILINE)
_IMPORT = re.compile(r"""\b(?:from|import|require)\s*\(?\s*["']([^"'\n\0]{1,200})["']""")
_PACKAGE = re.compile(r"(@[\w.-]+/)?\w[\w.-]*")


class Mirror:
    """Files under `root` go to `project/` in the copy, and any others to `outside/`."""

    def __init__(self, root: Path, copy: Path) -> None:
        self.root, self.copy = root, copy
        self.imported: list[Path] = []
        """What was brought only because something imports it."""
        self.sources: list[Path] = []
        """The code that is not part of an installed package."""
        self._done: set[Path] = set()
        self._bytes = 0

    def place(self, path: Path) -> Path:
        if path.is_relative_to(self.root):
            return self.copy / "project" / path.relative_to(self.root)
        return self.copy / "outside" / path.relative_to(path.anchor)

    def bring(self, path: Path) -> None:
        """Copy a file or folder, with whatever its code imports."""
        waiting = [path]
        while waiting:
            real = self._follow(waiting.pop())
            # A package that links back to its project must not bring the whole of it.
            if real in self._done or not real.exists() or self.root.is_relative_to(real):
                continue
            self._done.add(real)
            try:
                waiting += self._copy(real)
            except OSError as error:
                problem = f"cannot be copied: {error.strerror}."
                raise InputError(problem, Location(str(real))) from None

    def _copy(self, real: Path) -> list[Path]:
        """Copy one entry, and give those that it leads to."""
        self._bytes += real.stat().st_size
        if len(self._done) > MAX_FILES or self._bytes > MAX_BYTES:
            limit = f"{MAX_FILES:,} files or {MAX_BYTES:,} bytes"
            raise InputError(f"takes the guard's copy past {limit}.", Location(str(real)))
        if real.is_dir():
            self.place(real).mkdir(parents=True, exist_ok=True)
            return [entry for entry in real.iterdir() if not is_private(entry)]
        if not real.is_file():
            return []
        self.place(real).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(real, self.place(real))
        needed = list(_needs(real))
        if "node_modules" not in real.parts:
            self.imported += needed
            self.sources += [real] if real.suffix in SOURCE_SUFFIXES else []
        return needed

    def _follow(self, path: Path) -> Path:
        """Where `path` really is. Each link on the way is made again, within the copy."""
        current = Path(path.anchor)
        for part in path.parts[1:]:
            current = current.parent if part == ".." else current / part
            if current.is_symlink():
                link, current = self.place(current), Path(os.path.realpath(current))
                if current.exists() and not link.is_symlink():
                    link.parent.mkdir(parents=True, exist_ok=True)
                    target = os.path.relpath(self.place(current), link.parent)
                    link.symlink_to(target, current.is_dir())
        return current


def is_private(path: Path) -> bool:
    """Whether it can hold a credential, and so is copied only if the user names it."""
    in_claude_settings = path.parent.name == ".claude" and path.name.startswith("settings.")
    return in_claude_settings or bool(_PRIVATE.fullmatch(path.name))


def package_of(specifier: str) -> str:
    """The package that an import or a plugin's entry names: `@a/b` for `@a/b/c` and `@a/b@1`."""
    found = _PACKAGE.match(specifier)
    return found[0] if found else specifier


def declared_packages(manifest: Path, *kinds: str) -> list[str]:
    try:
        declared = json.loads(manifest.read_bytes())
        return [name for kind in kinds for name in declared.get(kind, ())]
    except (OSError, ValueError, AttributeError, TypeError):
        return []


def _needs(file: Path) -> Iterator[Path]:
    specifiers: list[str] = []
    if "node_modules" in file.parts:
        if file.name == "package.json":
            specifiers = declared_packages(file, "dependencies", "peerDependencies")
    elif file.suffix in _SCRIPT_SUFFIXES:
        specifiers = _IMPORT.findall(file.read_text("utf-8", "replace"))
    elif file.suffix == ".py":
        names = _PYTHON_IMPORT.findall(file.read_text("utf-8", "replace"))
        beside = (file.with_name(name + end) for name in names for end in (".py", ""))
        yield from (each for each in beside if each.is_file() or any(each.glob("*.py")))
    for specifier in specifiers:
        if specifier.startswith("."):
            target = file.parent / specifier
            stems = (str(target), str(target).removesuffix(".js"), str(target / "index"))
            places = [target, *(Path(stem + end) for stem in stems for end in _SCRIPT_SUFFIXES)]
            found = (place for place in places if place.is_file())
        else:
            places = [folder / "node_modules" / package_of(specifier) for folder in file.parents]
            found = (place for place in places if _PACKAGE.match(specifier) and place.is_dir())
        if (first := next(found, None)) and not is_private(first):
            yield first
