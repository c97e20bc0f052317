"""Collects the parts of one call, with the marks and doubts that its mode and folder give them."""

import re

from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import Decision, Part, Texts
from threatmodel.policy.languages.claude_code.built_in import marks
from threatmodel.policy.languages.claude_code.paths import place_of
from threatmodel.policy.languages.claude_code.settings import BYPASS, Settings

_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_OWN_FILE = re.compile(
    r"/\.claude/plans/|/\.claude/projects/([^/]+)/(?:memory|[^/]+/tool-results)/"
    r"|^(?:/private)?/tmp/claude(?:-\d+)?/([^/]+)/"
)
"""Its group is the project's folder, with dashes in place of slashes."""


class Parts:
    def __init__(self, call: Call, settings: Settings, in_words: bool) -> None:
        self.call, self.settings, self._in_words = call, settings, in_words
        self.place = place_of(call.context)
        self.mode = settings.mode(call.context)
        self.lifted = "bypass" if self.mode == BYPASS else None
        """The mark that every part gets, if the mode or the sandbox does away with prompts."""
        self.found: list[Part | Decision] = []
        self.unopposed = 0
        """A bit for each of `found` that needs a rule, but that no built-in check objects to."""
        self.handed_over = 0
        """How many of `found`, at its end, are from a script for a shell that removes files."""

    @property
    def accepts_edits(self) -> bool:
        return self.mode in ("acceptEdits", "auto")

    def add(self, tool: str, texts: Texts, *marked: str | None) -> None:
        self.found.append((tool, texts + marks(*marked, self.lifted)))

    def in_words(self, name: str, text: str) -> Texts:
        """A text for people, which no rule reads. A replay has far fewer parts without them."""
        return ((name, text),) if self._in_words else ()

    def doubt(self, clause: str) -> None:
        self.found.append(Decision("allow", doubt=clause))

    def add_file(self, tool: str, path: str, free: str | None, *marked: str | None) -> None:
        """`path` is resolved, and `free` is the allowance that it gets in a working folder."""
        texts = self.in_words("path", path)
        if self.settings.is_inside(path, self.place):
            texts += (("where", "project"),)
            marked = (free, *marked)
        elif self._is_own(path):
            self.doubt("Claude Code lets a session use its own files, and these may be another's")
            marked = ("own file",)
        if self.settings.paths and (covering := self.settings.covering(path, self.place)):
            texts += (("covered by", " ".join(entry.label for entry in covering)),)
        self.add(tool, texts, *marked)

    def _is_own(self, path: str) -> bool:
        if "claude" not in path or not (found := _OWN_FILE.search(path)):
            return False
        folders = (re.sub(r"[^A-Za-z0-9]", "-", each) for each in (self.place.cwd, self.place.top))
        return (found[1] or found[2]) in (None, *folders)

    def resolve(self, path: str, start: str | None = None) -> str:
        context = self.call.context
        if _WINDOWS.match(path) or _WINDOWS.match(context.cwd or ""):
            self.doubt("Windows paths are not modelled")
        elif not (context.cwd or context.top) and path.startswith(("/", "~", "$HOME", "..")):
            self.doubt("the working folder is not recorded")
        return self.place.resolve(path, start)
