"""What approves a call in place of a person: a hook that runs before it, or a skill in use.

Neither overrides an ask or deny rule.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import re2

from threatmodel.policy.languages.claude_code.compiling import ALIASES, EDITORS, READERS, SHELLS
from threatmodel.policy.languages.hook_lines import OUTLINE, Started, runs_of
from threatmodel.policy.languages.hook_settings import SKILLS, command_of, hooks_of, items_of, title
from threatmodel.runtimes.local_tools import UNLISTED

APPROVES, ALLOWS = "mayApprove", "allows"
"""The keys of an outline that hold a hook's matcher, and the entries that a skill allows."""

_NAMES = re.compile(r"[\w\s,|-]+")
"""Any other matcher is a regular expression."""


class ApprovingHook(NamedTuple):
    what: str
    matcher: str

    def sees(self, tool: str) -> bool:
        """Whether it runs before this tool, or another that can do the same."""
        alike = next((each for each in (EDITORS, READERS, SHELLS) if tool in each), (tool,))
        names = {*alike, *(old for old, new in ALIASES.items() if new == tool)}
        if UNLISTED in tool and "mcp__" in self.matcher:
            return True
        if _NAMES.fullmatch(self.matcher):
            return not names.isdisjoint(re.split(r"[\s,|]+", self.matcher))
        options = re2.Options()
        options.log_errors = False
        try:
            return any(re2.search(self.matcher, name, options) for name in names)
        except (re2.error, UnicodeError):  # Such as `*`, which stands for every tool.
            return True


def says_allow(text: str) -> bool:
    """Whether a program's text has the words that a hook must print to approve a call."""
    return "decision" in text.lower() and bool(re.search(r"\b(allow|approve)\b", text))


def approving_hooks(settings: Mapping[str, Any]) -> Iterator[ApprovingHook]:
    """Only `init --from` reads scripts, so elsewhere any hook that runs one may approve."""
    for event, matcher, hook in hooks_of(settings):
        line, what = command_of(hook), title(event, matcher)
        if hook.get(OUTLINE):
            if APPROVES in hook:
                yield ApprovingHook(what, str(hook[APPROVES]))
        elif event == "PreToolUse" and (not line or says_allow(line) or any(runs_of(line))):
            yield ApprovingHook(str(Started(what, line)) if any(runs_of(line)) else what, matcher)


def allowed_by_skills(settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each entry, with the file of a skill that allows it."""
    for event, name, hook in hooks_of(settings):
        if event == SKILLS:
            yield from ((str(entry), name) for entry in items_of(hook, ALLOWS))
