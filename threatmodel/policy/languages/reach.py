"""Which files a program in a harness's sandbox can read and write, and whether it can get out."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from threatmodel.core.words import listed
from threatmodel.policy.call import Context
from threatmodel.policy.globs import Globs, fits, literal_runs
from threatmodel.policy.languages.hook_lines import Started, runs_of
from threatmodel.policy.languages.native import Confinement
from threatmodel.policy.machine import HOME, machine

_NOT_SECRET = ("*/known_hosts", "*/known_hosts/[*]", "*.pub")
_ANY_FILE = "\x01/\x01"
"""Only a glob for all of a folder fits this name in it."""


class Opening(NamedTuple):
    """Something that a sandbox leaves to a program in it."""

    clause: str
    certain: bool = True


@dataclass(frozen=True)
class Reach:
    """A place is a file, or a folder that ends in a slash. Of a folder, any one file counts."""

    box: Confinement
    context: Context

    def can_write(self, place: str) -> bool:
        path = self._absolute(place)
        if self._covering(self.box.read_only, place):
            return False
        folders = map(self._folder, self.box.writable)
        return any(_within(path, f) or (place.endswith("/") and _within(f, path)) for f in folders)

    def can_read(self, place: str) -> bool:
        """Of a place that is both hidden and shown, the narrower entry decides."""
        if place.startswith("**/"):
            return self.can_read(place[3:]) or self.can_read(_ANY_FILE + place[2:])
        path = self._absolute(place)
        secret = (each for each in self.box.shown if not fits(_NOT_SECRET, each))
        hiding = [self._folder(each) for each in self._covering(self.box.hidden, place)]
        return not hiding or any(
            _within(shown, path)
            or (_within(path, shown) and all(_within(shown, each) for each in hiding))
            for shown in map(self._folder, secret)
        )

    def gets(self, variable: str) -> bool:
        return not fits(self.box.hidden_variables, variable)

    def escapes(self) -> Iterator[Opening]:
        """How a program in it can have a program run outside, with nobody asked."""
        yield from map(Opening, self.box.ways_out)
        yield from filter(None, map(self.opened_by, self.box.writable))
        if started := [str(each) for each in self.box.started if self._runs_written_code(each)]:
            runs = f"{listed(started)} may run, outside the sandbox,"
            yield Opening(f"{runs} files that can be written from inside", False)

    def opened_by(self, writable: str) -> Opening | None:
        """What is wrong with making this folder writable, if anything."""
        folder, known = self._folder(writable), machine()
        if self._covering(self.box.read_only, f"{folder}/"):
            return None
        around = [p for p in (*known.run_outside, *known.caches) if self._holds(p, folder)]
        nearest = max(around, key=len, default=None)
        held = (p for p in known.run_outside if _within(self._absolute(p), folder))
        exposed = (p for p in held if not self._covering(self.box.read_only, p))
        if place := next(exposed, writable if nearest in known.run_outside else None):
            runs = "and what is put there runs outside"
            return Opening(f"{place.rstrip('/')} can be written from inside the sandbox, {runs}")
        for_programs = (self._absolute("~") + name for name in ("/.", "/Library"))
        if nearest or not folder.startswith(tuple(for_programs)) or self._holds(".", folder):
            return None
        doubt = "and it is not known whether a program outside runs what is put there"
        return Opening(f"{writable} can be written from inside the sandbox, {doubt}", False)

    def _runs_written_code(self, started: Started) -> bool:
        """A script that cannot be written from inside is taken to be the team's own."""
        return any(self.can_write(script or "./") for _, script in runs_of(started.line))

    def _holds(self, place: str, path: str) -> bool:
        return _within(path, self._absolute(place))

    def _covering(self, globs: Globs, place: str) -> Globs:
        return _covering(globs, place, self._project)

    def _folder(self, glob: str) -> str:
        """The narrowest place that holds all that fits."""
        start = literal_runs(glob)[0]
        return self._absolute(start if start == glob else posixpath.dirname(start))

    def _absolute(self, path: str) -> str:
        return _resolved(path, self._project)

    @property
    def _project(self) -> str:
        return self.context.top or self.context.cwd or "~/project"


@lru_cache(maxsize=4096)
def _covering(globs: Globs, place: str, project: str) -> Globs:
    path = posixpath.join(_resolved(place, project), *[_ANY_FILE] * place.endswith("/"))
    return tuple(g for g in globs if fits((g if g[:1] == "*" else _resolved(g, project),), path))


@lru_cache(maxsize=4096)
def _resolved(path: str, project: str) -> str:
    """Every home folder is taken for the user's own, since settings are written for one."""
    project, path = (HOME.sub("/~", posixpath.normpath(each)) for each in (project, path))
    path = "/" + posixpath.normpath(posixpath.join(project, path)).lstrip("/")
    return "/" if path in ("/home", "/Users") else path


def _within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")
