"""Reads an opencode.json to its rules, and to the reasons why opencode would not start on it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.files import read_text
from threatmodel.core.findings import Finding
from threatmodel.core.terms import EFFECTS
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.opencode import jsonc
from threatmodel.policy.languages.opencode.entries import ACTION_ONLY, Entry
from threatmodel.policy.languages.opencode.jsonc import Node
from threatmodel.policy.rules import Rule

LAYERS = ("user", "project", "dotdir", "managed")
"""In the order of merging. `dotdir` is `.opencode/opencode.json`."""
MAX_BYTES = 1_000_000

_PLACEHOLDER = re.compile(r"\{(env|file):[^}]")
_OWN_OBJECTS = ("agent", "agents", "mode", "tools", "mcp", "provider")
_OWN_WORDS = re.compile(r'"(permission|default_agent)"\s*:|opencode\.ai/config')
_GEMINI = re.compile(r"^[ \t]*\[\[rules?\]\]", re.MULTILINE)

Holder = tuple[str, str | None]
"""A block of rules: an entry's section and agent."""


@dataclass(frozen=True, repr=False)
class OpencodePolicy(Policy):
    language = "opencode"

    keys: tuple[tuple[Holder, str, bool], ...] = ()
    """Each key in order, and whether it holds an object. An empty one counts in a merge too."""
    agents: tuple[tuple[str, bool | None], ...] = ()
    """Each agent that it names, with its `disable`."""
    default_agent: str | None = None
    unknown_keys: tuple[str, ...] = ()
    """The keys whose rules take text from a variable or from another file."""
    overwritten: tuple[Rule, ...] = field(default=(), compare=False)
    """Rules that are lost because their key is repeated further down."""


def recognises(path: Path) -> bool:
    """A Gemini CLI policy counts too, so that it can be refused by name."""
    if path.name in ("opencode.json", "opencode.jsonc"):
        return True
    try:
        text = read_text(path, MAX_BYTES)
        top = jsonc.parse(text).members
    except InputError:
        return False
    except jsonc.NotJson:
        gap = jsonc.GAP.match(text)
        if gap and text.startswith("{", gap.end()):
            return bool(_OWN_WORDS.search(text))
        return path.suffix != ".md" and _is_gemini(text)
    return (
        not top.keys().isdisjoint(("permission", "default_agent"))
        or any(top[key].is_object for key in _OWN_OBJECTS if key in top)
        or ("$schema" in top and "opencode.ai" in str(top["$schema"].value))
        or ("permissions" in top and top["permissions"].value == [])
    )


def layer_of(path: Path) -> str:
    folders = path.absolute().parent.parts
    if folders[-1] == ".opencode":
        return "dotdir"
    if folders[-2:] in (("etc", "opencode"), ("Application Support", "opencode")):
        return "managed"
    return "user" if folders[-2:] == (".config", "opencode") else "project"


def read_file(path: Path, layer: str | None) -> OpencodePolicy:
    return read_config(read_text(path, MAX_BYTES), str(path), layer or layer_of(path))


def read_config(text: str, file: str, layer: str = "project") -> OpencodePolicy:
    reading = _Reading(file)
    try:
        reading.config(jsonc.parse(text or "{}"))
    except jsonc.NotJson as error:
        if _is_gemini(text):
            message = "is a Gemini CLI policy, and that rule language is not supported."
            raise InputError(message, Location(file)) from None
        reading.stop(str(error), error.line)
    notes = (
        Finding("voided-file", "high", each.message, (file, each.message), location=each.location)
        for each in reading.problems
    )
    return OpencodePolicy(
        file,
        tuple(reading.rules),
        tuple(reading.problems),
        tuple(notes),
        has_list=True,
        layer=layer,
        keys=tuple(reading.keys),
        agents=tuple(reading.agents),
        default_agent=reading.default_agent,
        unknown_keys=tuple(reading.unknown_keys),
        overwritten=tuple(reading.overwritten),
    )


def _is_gemini(text: str) -> bool:
    return "toolName" in text and bool(_GEMINI.search(text))


@dataclass
class _Reading:
    file: str
    rules: list[Rule] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    keys: list[tuple[Holder, str, bool]] = field(default_factory=list)
    agents: list[tuple[str, bool | None]] = field(default_factory=list)
    default_agent: str | None = None
    unknown_keys: list[str] = field(default_factory=list)
    overwritten: list[Rule] = field(default_factory=list)

    def stop(self, cause: str, line: int) -> None:
        message = f"opencode does not start with this file: {cause}."
        self.problems.append(Problem(message, Location(self.file, line)))

    def members(self, node: Node | None, name: str) -> dict[str, Node]:
        if node and not node.is_object:
            self.stop(f"{name} must be an object", node.line)
        return node.members if node else {}

    def config(self, root: Node) -> None:
        top = self.members(root, "the whole file")
        self.refuse_version_2(top)
        if default := top.get("default_agent"):
            self.default_agent = str(default.value)
        for entry, node in self.switches(top.get("tools"), ("tools", None)):
            self.rules.append(entry.rule(Location(self.file, node.line)))
        self.permission(top.get("permission"), ("permission", None))
        for name in ("agent", "mode", "agents"):
            for agent, node in self.members(top.get(name), f"'{name}'").items():
                settings = self.members(node, f"the agent '{agent}'")
                self.refuse_version_2(settings)
                disable = settings.get("disable")
                self.agents.append((agent, disable.value is True if disable else None))
                if name != "agents":
                    self.agent(settings, ("mode" if name == "mode" else "permission", agent))

    def refuse_version_2(self, settings: dict[str, Node]) -> None:
        if node := settings.get("permissions"):
            message = (
                "'permissions' is the rule language of opencode 2, which is not supported. "
                "opencode 1 does not start with it: its key is 'permission'."
            )
            raise InputError(message, Location(self.file, node.line))

    def agent(self, settings: dict[str, Node], holder: Holder) -> None:
        """An agent's `tools` are folded into its `permission` before any files are merged."""
        given = settings["permission"].members if "permission" in settings else {}
        switches = {e.key: (e, node) for e, node in self.switches(settings.get("tools"), holder)}
        for key, (entry, node) in switches.items():
            self.keys.append((holder, key, False))
            if key not in given:
                self.rules.append(entry.rule(Location(self.file, node.line)))
        self.permission(settings.get("permission"), holder)

    def switches(self, tools: Node | None, holder: Holder) -> Iterator[tuple[Entry, Node]]:
        for name, node in self.members(tools, "'tools'").items():
            if not isinstance(node.value, bool):
                self.stop(f"'{name}' under 'tools' must be true or false", node.line)
                continue
            key = "edit" if name in ("write", "patch") else name
            yield Entry(key, None, "allow" if node.value else "deny", holder[1], holder[0]), node

    def permission(self, block: Node | None, holder: Holder) -> None:
        if block is None:
            return
        self.repeated(block, holder, None)
        for key, node in block.members.items() if block.is_object else [("*", block)]:
            self.keys.append((holder, key, node.is_object))
            if node is not block:
                self.repeated(node, holder, key)
            if not node.is_object:
                self.rule(node, holder, key, None)
            elif key in ACTION_ONLY:
                self.stop(f"'{key}' takes one action, and no patterns", node.line)
            else:
                for pattern, action in node.members.items():
                    self.repeated(action, holder, key, pattern)
                    self.rule(action, holder, key, pattern)

    def rule(self, node: Node, holder: Holder, key: str, pattern: str | None) -> None:
        action = node.value
        if _PLACEHOLDER.search(f"{key} {pattern} {action}"):
            self.unknown_keys.append("*" if _PLACEHOLDER.search(key) else key)
        if action in EFFECTS:
            entry = Entry(key, pattern, action, holder[1], holder[0])
            self.rules.append(entry.rule(Location(self.file, node.line)))
        elif not _PLACEHOLDER.search(str(action)):
            self.stop(f"the action for '{pattern or key}' must be allow, ask or deny", node.line)

    def repeated(
        self, node: Node, holder: Holder, key: str | None, pattern: str | None = None
    ) -> None:
        """Keeps the rules of the member that `node` replaces, for lint."""
        if (earlier := node.replaces) is None:
            return
        lost = _Reading(self.file)
        if key is None:
            lost.permission(Node(earlier.value, earlier.line, 0, 0, earlier.members), holder)
        else:
            for name, each in earlier.members.items() or [(pattern, earlier)]:
                lost.rule(each, holder, key, name)
        self.overwritten += lost.rules
