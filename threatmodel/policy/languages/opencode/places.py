"""Where a path lies for opencode: inside the project or not, and its name from the git root."""

import posixpath
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

from threatmodel.policy.call import Context

_SOME_HOME = "/home/user"
_NO_PROJECTS_IN = ("/etc", "/usr", "/var", "/tmp", "/dev", "/proc", "/sys")


@dataclass(frozen=True)
class Place:
    """A context with stand-ins for what it does not know."""

    cwd: str
    home: str
    top: str
    """The git root. Outside a repository it is `/`."""
    known: Context

    def absolute(self, path: str, start: str | None = None) -> str:
        return "/" + posixpath.normpath(posixpath.join(start or self.cwd, path)).lstrip("/")

    def expanded(self, path: str) -> str:
        return self.home + path[1:] if path == "~" or path.startswith("~/") else path

    def is_outside(self, path: str) -> bool:
        if within(path, self.cwd) or (self.top != "/" and within(path, self.top)):
            return False
        if self.known.cwd:
            return True
        # Most files that an agent names are in its project, wherever that is.
        elsewhere = any(within(path, folder) for folder in _NO_PROJECTS_IN)
        return elsewhere or path.startswith(f"{self.home}/.") or within(self.cwd, path)

    def relative(self, path: str) -> str:
        if not (self.known.cwd or within(path, self.top) or self.is_outside(path)):
            return path.lstrip("/")
        if path.startswith(f"{self.top}/"):
            return path[len(self.top) + 1 :]
        return "" if path == self.top else posixpath.relpath(path, self.top)

    def folders_above(self) -> list[str]:
        """The folders that could be the git root in place of `cwd`. Home is taken to be none."""
        above = map(str, PurePosixPath(self.cwd).parents)
        return [folder for folder in above if not within(self.home, folder)]

    def doubt(self, written: str, path: str) -> str | None:
        """What is not known about where `written`, which was taken to be `path`, lies."""
        if (self.known.cwd or "/")[0] != "/":
            return "opencode's handling of Windows paths is not modelled"
        if not self.known.cwd:
            placed = not written.startswith(("/", "~")) and within(path, self.cwd)
            return None if placed else "the folder that the agent worked in is not known"
        if written.startswith("~") and not self.known.home:
            return "the home folder is not known"
        if self.known.top is None and not within(path, self.cwd):
            shared = posixpath.commonpath((path, self.cwd))
            if shared.count("/") > 1 and not within(self.home, shared):
                return "the git root is not known, and this path may lie under it"
        return None


@lru_cache(maxsize=1024)
def place_of(context: Context) -> Place:
    home = _tidy(context.home or _SOME_HOME)
    cwd = _tidy(context.cwd or f"{home}/project")
    return Place(cwd, home, _tidy(context.top or cwd), context)


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _tidy(folder: str) -> str:
    return "/" + posixpath.normpath("/" + folder).lstrip("/")
