"""What a new rule should do, in terms that belong to no rule language."""

import re
from dataclasses import dataclass

from threatmodel.core.terms import Effect
from threatmodel.policy.globs import Globs
from threatmodel.policy.rules import Rule

ArgumentGlobs = tuple[tuple[str, str | Globs], ...]
"""Pairs of a glob for an argument's name, and the glob or globs for its value."""

ANY_MCP_TOOL = "*_*"
"""The engine's name for an MCP tool is `server_tool`."""


def as_tuple(given: str | Globs) -> Globs:
    """A wish may give one tool or one glob without a tuple around it."""
    return (given,) if isinstance(given, str) else given


def mcp_pattern(glob: str) -> str | None:
    """For a glob that fits all MCP tools or some of one server's, the pattern for those tools."""
    if glob in ("*", ANY_MCP_TOOL):
        return ANY_MCP_TOOL
    return glob if re.fullmatch(r"[\w-]+_[\w-]*\*", glob) else None


@dataclass(frozen=True)
class Wish:
    """Give an effect to some calls. In a list of wishes, the last that fits a call decides it."""

    effect: Effect
    tools: str | tuple[str, ...]
    """One exact name, or several."""
    arguments: ArgumentGlobs = ()
    """A call must fit all of these."""
    only_tainted: bool = False
    """Whether it is only for sessions that have read untrusted text."""
    id: str | None = None
    reason: str | None = None
    only_trusted: bool = False
    """The opposite of `only_tainted`. To a language that knows no taint, all are trusted."""
    tool_patterns: bool = False
    """Whether a star in `tools` stands for any text, as in `mail_*` for an MCP server's tools."""


@dataclass(frozen=True)
class Restated:
    """Say an existing rule again for one tool, after a wish that would otherwise override it."""

    rule: Rule
    tool: str
    effect: Effect
    """The rule's own effect, or a stricter one."""
