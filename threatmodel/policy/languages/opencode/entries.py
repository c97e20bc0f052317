"""One line of a `permission` block as a rule, and the rules that opencode itself starts with.

A part of a call is a `Call` whose tool is the permission's key. Its arguments are named here.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from threatmodel.core.errors import Location
from threatmodel.core.terms import Effect
from threatmodel.policy.conditions import ArgumentFits, RulePart, ToolFits
from threatmodel.policy.globs import Globs, escape
from threatmodel.policy.rules import Rule

VERSION = "1.18.33"
"""The release in which the built-in rules and the lists of this package were seen."""

VALUE = "value"
FROM_HOME = "value_from_home"
"""A value that begins with the home folder, with `~` in its place."""
AGENT = "agent"

OUTSIDE = "external_directory"
ACTION_ONLY = ("todowrite", "question", "webfetch", "websearch", "doom_loop")
"""The keys that take no patterns."""
WITH_PATTERNS = ("read", "edit", "glob", "grep", "list", "bash", "task", OUTSIDE, "lsp", "skill")

_HOME = re.compile(r"\A(~(?=/|\Z)|\$HOME)")


class Entry(NamedTuple):
    key: str
    pattern: str | None
    """None is a plain action, as in `"edit": "ask"`."""
    action: Effect
    agent: str | None = None
    section: str = "permission"
    """Or the older `tools`, or `mode` for an agent that is set there."""

    @property
    def is_blanket(self) -> bool:
        return self.pattern in (None, "*")

    def rule(self, location: Location | None = None, built_in: bool = False) -> Rule:
        steps: list[RulePart] = [ToolFits(as_globs(self.key))]
        if self.agent is not None:
            steps.append(ArgumentFits(AGENT, (escape(self.agent),)))
        if self.pattern is not None and not self.is_blanket:
            name = FROM_HOME if _HOME.match(self.pattern) else VALUE
            steps.append(ArgumentFits(name, as_globs(with_home(self.pattern, "~"))))
        name = self.key if self.pattern is None else f"{self.key}({self.pattern})"
        name += f" of {self.agent}" if self.agent is not None else ""
        name = f"built-in {name}" if built_in else name
        return Rule(name, self.action, tuple(steps), location, raw=self._asdict())


def entry_of(rule: Rule) -> Entry:
    return Entry(**rule.raw)._replace(action=rule.effect)


def with_home(pattern: str, home: str) -> str:
    return _HOME.sub(lambda _: home, pattern)


def as_globs(wildcard: str) -> Globs:
    """opencode has only `*` and `?`. A final space and star also fit nothing at all."""
    glob = wildcard.replace("\\", "/").replace("[", "[[]")
    return (glob[:-2], glob) if glob.endswith(" *") else (glob,)


_Block = Mapping[str, Effect | Mapping[str, Effect]]

_DATA = ".local/share/opencode"
TOOL_OUTPUT = f"~/{_DATA}/tool-output/*"
_SKILLS = ("~/.claude/skills", "~/.agents/skills", "~/.config/opencode/skills")
_OUTSIDE: dict[str, Effect] = {
    "*": "ask",
    "/tmp/opencode/*": "allow",
    **{f"{folder}/*/*": "allow" for folder in _SKILLS},
}
_DEFAULTS: _Block = {
    "*": "allow",
    OUTSIDE: _OUTSIDE,
    "question": "deny",
    "plan_enter": "deny",
    "plan_exit": "deny",
    "read": {"*.env": "ask", "*.env.*": "ask", "*.env.example": "allow"},
}
_EXPLORING = ("grep", "glob", "list", "bash", "webfetch", "websearch", "read")
AGENTS: Mapping[str, _Block] = {
    "build": {"question": "allow", "plan_enter": "allow"},
    "plan": {
        "question": "allow",
        "plan_exit": "allow",
        "task": {"general": "deny"},
        OUTSIDE: {f"~/{_DATA}/plans/*": "allow"},
        "edit": {"*": "deny", ".opencode/plans/*.md": "allow", f"../*{_DATA}/plans/*.md": "allow"},
    },
    "general": {"todowrite": "deny"},
    "explore": {"*": "deny", **dict.fromkeys(_EXPLORING, "allow"), OUTSIDE: _OUTSIDE},
}


def _built_in(block: _Block, agent: str | None) -> Iterator[Rule]:
    for key, value in block.items():
        for pattern, action in [(None, value)] if isinstance(value, str) else value.items():
            yield Entry(key, pattern, action, agent).rule(built_in=True)


BUILT_IN = (
    *_built_in(_DEFAULTS, None),
    *(rule for agent, block in AGENTS.items() for rule in _built_in(block, agent)),
)
LAST_WORD = Entry(OUTSIDE, TOOL_OUTPUT, "allow").rule(built_in=True)
"""opencode puts this after every other rule, unless one denies exactly this pattern."""
