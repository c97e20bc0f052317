"""Where a file is, and whether a `Read(...)` or `Edit(...)` pattern covers it."""

import posixpath
import re
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Literal, NamedTuple

from threatmodel.policy.call import Context
from threatmodel.policy.globs import Globs, escape, fits, is_literal, literal_runs
from threatmodel.policy.languages.claude_code.known import known
from threatmodel.policy.proofs.texts import filled

HOME_FOLDER = re.compile(r"/(?:home|Users)/[^/]+|/root(?=/|$)")
SOME_HOME = "/home/user"
_SHORTHAND = re.compile(r"(~|\$HOME|\$PWD)(?=/|$)")
_MAX_GLOBS = 16

Anchor = Literal["root", "home", "settings", "top", "cwd"]


class Place(NamedTuple):
    """A call's folders. Stand-ins take the place of those that are not known."""

    cwd: str
    top: str
    home: str

    def resolve(self, path: str, start: str | None = None) -> str:
        if not path.startswith("/"):
            if found := _SHORTHAND.match(path):
                path = ("." if found[0] == "$PWD" else self.home) + path[found.end() :]
            path = posixpath.join(start or self.cwd, path)
        if path[:1] == "/" and "/." not in path and "//" not in path and path[-1] != "/":
            return path
        return "/" + posixpath.normpath(path).lstrip("/")

    def folder(self, anchor: Anchor) -> str:
        if anchor == "settings":
            return f"{self.home}/.claude"
        return "/" if anchor == "root" else str(getattr(self, anchor))


@lru_cache(maxsize=4096)
def place_of(context: Context) -> Place:
    cwd = context.cwd or context.top or f"{context.home or SOME_HOME}/project"
    home = context.home or (found[0] if (found := HOME_FOLDER.match(cwd)) else SOME_HOME)
    return Place(*(posixpath.normpath(each) for each in (cwd, context.top or cwd, home)))


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def is_protected(path: str) -> bool:
    """Whether an edit asks whatever the allow rules say."""
    path = path.lower().replace("/.claude/worktrees/", "/")
    return bool(_protected().search(f"{path}/")) or (
        path.rpartition("/")[2] in known("protected_files")
    )


@cache
def _protected() -> re.Pattern[str]:
    return re.compile(f"/(?:{'|'.join(map(re.escape, known('protected_folders')))})/")


@dataclass(frozen=True)
class PathPattern:
    """As in .gitignore, but without case. It covers all that is below what it matches."""

    anchor: Anchor
    segments: tuple[str, ...]
    """Globs for one name each. `**` is any number of names."""
    is_folder: bool = False
    only_below: bool = False
    """Whether it ends in a slash, and so does not cover a file of that name."""

    def covers(self, path: str, place: Place) -> bool:
        if self._fixed not in path.lower():
            return False
        folder = place.folder(self.anchor)
        if not is_within(path, folder):
            return False
        names = [name for name in path[len(folder) :].lower().split("/") if name]
        reached = {0}
        for segment in self.segments:
            if segment == "**":
                reached = set(range(min(reached), len(names) + 1))
            else:
                reached = {n + 1 for n in reached if n < len(names) and fits((segment,), names[n])}
            if not reached:
                return False
        return not self.only_below or min(reached) < len(names) or path.endswith("/")

    @cached_property
    def _fixed(self) -> str:
        """The longest text that each covered path has. It rules out most paths at once."""
        runs = (run for segment in self.segments for run in literal_runs(segment))
        return max(runs, key=len, default="")

    def example(self, place: Place) -> str:
        names = [filled(each) for each in self.segments if each != "**"]
        return posixpath.join(place.folder(self.anchor), *names, *["example"] * self.is_folder)

    def globs(self, place: Place) -> Globs:
        """They fit every file that it covers, in lower case, and no other if it `is_plain`."""
        start = escape(place.folder(self.anchor).lower().rstrip("/"))
        texts = [start]
        for segment in self.segments:
            steps = ("", "/*") if segment == "**" else (f"/{segment}",)
            texts = [text + step for text in texts for step in steps]
            if len(texts) > _MAX_GLOBS:
                return (f"{start}/*",)
        ends = ("", "/*")[self.only_below :]
        return tuple(text + end for text in texts for end in ends if text + end != start)

    @property
    def is_plain(self) -> bool:
        """Whether it would cover the same files if its stars could stand for slashes too."""
        names = self.segments
        for at, name in enumerate(names):
            inner = name.lstrip("*") if name == "**" or names[at - 1 : at] == ("**",) else name
            if not is_literal(inner.rstrip("*") if at == len(names) - 1 else inner):
                return False
        return 1 << names.count("**") <= _MAX_GLOBS


def path_pattern(text: str, allows: bool, in_user_file: bool) -> PathPattern:
    starts: dict[str, Anchor] = {"//": "root", "~/": "home"}
    starts["/"] = "settings" if in_user_file else "top"
    start = next((each for each in starts if text.startswith(each)), "")
    body = text.removeprefix(start or "./").lower()
    body = re.sub(r"\\(.)", lambda m: f"[{m[1]}]" if m[1] in "*?[" else m[1], body)
    segments = [each for each in body.split("/") if each]
    # A lone name is found at any depth. So is `name/**`, except in an allow.
    is_folder = len(segments) > 1 and segments[-1] == "**"
    if is_folder:
        segments.pop()
    if not start and len(segments) == 1 and not (is_folder and allows):
        segments.insert(0, "**")
    is_folder = is_folder or body.endswith(("/", "**"))
    return PathPattern(starts.get(start, "cwd"), tuple(segments), is_folder, body.endswith("/"))
