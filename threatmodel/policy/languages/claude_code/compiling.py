"""One entry of `allow`, `ask` or `deny`, as conditions on the parts that `split` makes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from threatmodel.core.errors import Location
from threatmodel.core.terms import Effect
from threatmodel.policy.conditions import ArgumentFits, Condition, ToolFits
from threatmodel.policy.globs import Globs, escape
from threatmodel.policy.languages.claude_code import built_in
from threatmodel.policy.languages.claude_code.known import known
from threatmodel.policy.languages.claude_code.paths import PathPattern, path_pattern
from threatmodel.policy.rules import Rule

READERS = ("Read", "Grep", "Glob", "NotebookRead", "LSP")
EDITORS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
SHELLS = ("Bash", "Monitor", "PowerShell")
LINE, READS, WRITES, CONTACTS = "Bash line", "Bash reads", "Bash writes", "Bash contacts"
"""The names of a command's parts, other than its simple commands."""
ALIASES = {"Task": "Agent", "KillShell": "TaskStop", "BashOutput": "TaskOutput"}
SUBJECTS = {"Agent": "subagent_type", "Skill": "skill", "SlashCommand": "command"}
"""The argument that a specifier names, for the tools that have no syntax of their own."""

_ENTRY = re.compile(r"([^\s()]+)(?:\((.+)\))?", re.DOTALL)
_PARAMETER = re.compile(r"([A-Za-z_]\w*):(.*)", re.DOTALL)
_STAR = re.compile(r"(?<!\\)\*+")


@dataclass(frozen=True)
class Entry:
    text: str
    effect: Effect
    layer: str = "project"
    location: Location | None = None

    @cached_property
    def tool(self) -> str:
        """Empty if the entry is malformed."""
        found = _ENTRY.fullmatch(self.text)
        return ALIASES.get(found[1], found[1]) if found else ""

    @cached_property
    def specifier(self) -> str | None:
        found = _ENTRY.fullmatch(self.text)
        return re.sub(r"\\([()\\])", r"\1", found[2]) if found and found[2] else None

    @property
    def is_bare(self) -> bool:
        return self.specifier in (None, "*")

    @property
    def is_exact(self) -> bool:
        return not self.is_bare and not _STAR.search(self.specifier or "")

    @cached_property
    def path(self) -> PathPattern | None:
        if self.tool not in ("Read", "Edit") or self.is_bare:
            return None
        text = (self.specifier or "").removeprefix("!")
        return path_pattern(text, self.effect == "allow", self.layer == "user")

    @property
    def is_exception(self) -> bool:
        return self.path is not None and (self.specifier or "").startswith("!")

    @property
    def label(self) -> str:
        """How a file's part says that this entry's path covers it."""
        return f"<{self.layer} {self.effect} {self.text}>"

    @cached_property
    def parameter(self) -> tuple[str, str] | None:
        """The name and the pattern in `Tool(name:pattern)`."""
        found = _PARAMETER.fullmatch(self.specifier or "")
        if not found or self.effect == "allow" or found[1] in known("content_parameters"):
            return None
        if self.tool in SHELLS and found[1] not in known("shell_parameters"):
            return None
        return found[1], found[2]

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        """None if Claude Code makes nothing of it."""
        ways = [_conditions(self)]
        if self.parameter:
            name, pattern = self.parameter
            tools = tuple(f"{glob} parameters" for glob in _tool_globs(self))
            ways.append((ToolFits(tools), ArgumentFits(name, (star_glob(pattern),))))
        raw = {"entry": self}
        return tuple(Rule(self.text, self.effect, s, self.location, raw=raw) for s in ways if s)


def entry_of(rule: Rule | None) -> Entry | None:
    """None for a built-in rule."""
    return rule.raw.get("entry") if rule else None


def entries_of(rules: Iterable[Rule]) -> list[Entry]:
    return list(dict.fromkeys(filter(None, map(entry_of, rules))))


def in_order(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """With the built-in rules, so that the last match wins. Of equals, the first written does."""
    ranks: dict[tuple[Effect, bool], list[Rule]] = {}
    for rule in reversed(list(rules)):
        entry = entry_of(rule)
        all_of_bash = bool(entry and entry.tool == "Bash" and entry.is_bare)
        ranks.setdefault((rule.effect, all_of_bash), []).append(rule)

    def rank(effect: Effect, all_of_bash: bool) -> list[Rule]:
        return ranks.get((effect, all_of_bash), [])

    return (
        *built_in.CHECKING,
        *built_in.BYPASSING,
        *rank("allow", True),
        *built_in.ALLOWING,
        *rank("allow", False),
        *rank("ask", True),
        *built_in.SANDBOXING,
        *built_in.GUARDING,
        *rank("ask", False),
        *built_in.BLOCKING,
        *rank("deny", False),
        *rank("deny", True),
    )


def star_glob(pattern: str) -> str:
    """Only `*` is special in Claude Code's patterns, and `\\*` is a star."""
    return "*".join(escape(piece.replace("\\*", "*")) for piece in _STAR.split(pattern))


def command_globs(specifier: str) -> Globs:
    if specifier.endswith(":*"):
        prefix = escape(re.sub(" +", " ", specifier[:-2]))
        return (prefix, f"{prefix} *") if prefix else ()
    if not _STAR.search(specifier):
        return (escape(specifier),)
    glob = star_glob(re.sub(" +", " ", specifier.strip()))
    only_last = glob.endswith(" *") and sum(map(len, _STAR.findall(specifier))) == 1
    return (glob[:-2], glob) if only_last else (glob,)


def _tool_globs(entry: Entry) -> Globs:
    tool = entry.tool
    server = re.fullmatch(r"mcp__((?:(?!__).)+)(__.*)?", tool)
    if entry.effect == "allow" and "*" in (server[1] if server else tool):
        return ()
    return (
        (star_glob(tool), star_glob(f"{tool}__*"))
        if server and not server[2]
        else (star_glob(tool),)
    )


def _conditions(entry: Entry) -> tuple[Condition, ...]:
    tool, specifier = entry.tool, entry.specifier
    if not tool or not _tool_globs(entry) or entry.is_exception:
        return ()
    if specifier is None or entry.is_bare:
        return _whole_tool(entry)
    if tool in SHELLS:
        return _command(entry, specifier)
    if entry.path:
        return ToolFits(_path_tools(entry)), ArgumentFits(
            "covered by", (f"*{escape(entry.label)}*",)
        )
    if tool == "WebFetch" and specifier.startswith("domain:"):
        return ToolFits((tool,)), *_host(specifier.removeprefix("domain:"))
    if tool in SUBJECTS:
        name = specifier.removeprefix("/")
        globs = (*command_globs(name), star_glob(name))
        return ToolFits((tool,)), ArgumentFits("name", globs)
    return ()


def _host(pattern: str) -> tuple[Condition, ...]:
    """Only `*` alone, or `*.` at the start, stands for more than one label."""
    host = pattern.lower().rstrip(".").strip("[]")
    fitting = ArgumentFits("domain", (star_glob(host),))
    if host == "*" or "*" not in host.removeprefix("*."):
        return (fitting,)
    if not host.startswith("*."):
        return fitting, ArgumentFits("dots", (str(host.count(".")),))
    return fitting, ArgumentFits("stem", (star_glob(host.rpartition(".")[0]),))


def _whole_tool(entry: Entry) -> tuple[Condition, ...]:
    tool, allows = entry.tool, entry.effect == "allow"
    if tool == "Bash":
        return (ToolFits(("Bash", READS, WRITES)),)
    if tool == "Read" and entry.effect == "deny":
        return (ToolFits(("Read", *EDITORS)),)
    if entry.specifier and allows and tool.startswith("mcp__"):
        return ()
    if entry.specifier and allows and tool in (*READERS, *EDITORS):
        return ToolFits((tool,)), ArgumentFits("where", ("project",))
    return (ToolFits(_tool_globs(entry)),)


def _command(entry: Entry, specifier: str) -> tuple[Condition, ...]:
    """See `wrappers` for the texts of a command that these names pick."""
    if not (globs := command_globs(specifier)):
        return ()
    if entry.effect == "allow":
        key = "*command" if entry.is_exact else "*command*"
    else:
        key = "spelling*"
    sees_line = entry.tool == "Bash" and (entry.is_exact or entry.effect != "allow")
    return ToolFits((entry.tool, LINE) if sees_line else (entry.tool,)), ArgumentFits(key, globs)


def _path_tools(entry: Entry) -> Globs:
    if entry.effect == "ask":
        return READERS if entry.tool == "Read" else EDITORS
    if entry.tool == "Read":
        return (*READERS, READS, *(EDITORS if entry.effect == "deny" else ()))
    return (*EDITORS, WRITES, *(READERS if entry.effect == "allow" else ()))
