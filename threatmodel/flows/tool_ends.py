"""The sources that one recorded call read, and the sinks that it wrote."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from threatmodel.core.terms import HarmKind
from threatmodel.paths.harms import command_arguments, harm_of
from threatmodel.policy.commands.named import Named, commands_in, read_by, writes
from threatmodel.policy.commands.parts import Words, parts_of
from threatmodel.policy.commands.table import meaning_of
from threatmodel.policy.globs import fits
from threatmodel.policy.proofs.harm import Harm
from threatmodel.replays.inventory_tools import RecordedTool
from threatmodel.workspace.departments.abilities import callable_tools
from threatmodel.workspace.departments.model import Sink, Tool, Write
from threatmodel.workspace.model import Workspace

_PATCHED = re.compile(r"^\*\*\* [\w ]+: (.+)$", re.MULTILINE)
_USUAL_READ: Named = ("brings_in",)
_SHARED: tuple[HarmKind, ...] = ("repository", "releases", "cloud")


class Ends(NamedTuple):
    reads: set[str]
    writes: set[str]


class ToolEnds:
    """A shell could do anything, so it counts only for what its command is known to do."""

    def __init__(self, use: RecordedTool, workspace: Workspace) -> None:
        self._inventory, self._added = workspace.inventory, workspace.commands
        agent = self._inventory.agents.get(use.agent or "")
        names = {tool.name for tool in use.entries if use.listed}
        own = (
            [t for t in callable_tools(self._inventory, agent) if t.name in names] if agent else []
        )
        self._tools = [tool for tool in own if tool.engine_name == use.engine_tool] or own
        self._harms = {
            (tool.name, write): harm_of(tool, write, workspace.scope(agent.name), agent)
            for tool in self._tools
            for write in tool.writes
            if agent and write.when
        }
        keys = [key for harm in self._harms.values() for key, _ in harm.when]
        keys += (name for tool in self._tools if tool.shell for name in command_arguments(tool))
        self._keys = tuple(dict.fromkeys(keys))
        self._known: dict[str, Ends] = {}
        self._of_part = cache(self._part_ends)
        self.prompt_reads = agent.prompt_reads if agent else ()
        self.needs_arguments = bool(keys)

    def of(self, arguments: Mapping[str, Any] | None) -> Ends:
        given = {name: each for name, each in (arguments or {}).items() if fits(self._keys, name)}
        if (key := repr(given)) not in self._known:
            self._known[key] = self._ends(given)
        return self._known[key]

    def _ends(self, given: Mapping[str, Any]) -> Ends:
        ends = Ends(set(), set())
        for number, tool in enumerate(self._tools):
            ends.writes.update(
                write.sink
                for write in tool.writes
                if (_meets(self._harms[tool.name, write], given) if write.when else not tool.shell)
            )
            ends.reads.update(() if tool.shell else tool.reads)
            for line in map(given.get, command_arguments(tool) if tool.shell else ()):
                for words in parts_of(line) if isinstance(line, str) else ():
                    ends.reads.update((part := self._of_part(number, words)).reads)
                    ends.writes.update(part.writes)
        reached = list(ends.writes)
        for name in reached:
            reached += set(self._inventory.sinks[name].feeds_sinks).difference(reached)
        return Ends(ends.reads, set(reached))

    def _part_ends(self, number: int, words: Words) -> Ends:
        shell: Tool = self._tools[number]
        sources = dict.fromkeys(shell.reads, _USUAL_READ) | dict(shell.read_by)
        meaning = meaning_of(words, self._added)
        looks = not meaning.name or meaning.does <= {"brings_in"}
        # Most parts only look, and can then count only where they are named one by one.
        possible = (w for w in shell.writes if commands_in(w.commands) or not (looks or w.when))
        written = {each.sink for each in possible if self._writes(words, meaning.name, each)}
        return Ends(set(read_by(words, sources, self._added)), written)

    def _writes(self, words: Words, name: str, write: Write) -> bool:
        sink = self._inventory.sinks[write.sink]
        named = write.commands or _usual_deeds(sink)
        if sink.harm in _SHARED and sink.harm != _shared_state(name):
            named = tuple(each for each in named if each != "changes_shared")
        return writes(words, named, self._added)


def _meets(harm: Harm, given: Mapping[str, Any]) -> bool:
    """Honest work spells its paths plainly, so this does without the proofs' slow spellings."""

    def values(key: str) -> Iterator[str]:
        for each in (value for name, value in given.items() if fits((key,), name)):
            for text in map(str, each if isinstance(each, list) else [each]):
                files = _PATCHED.findall(text)
                yield from files or (text,)
                yield from (f"./{name}" for name in files or (text,))

    return all(any(fits(globs, each) for each in values(key)) for key, globs in harm.when)


def _shared_state(command: str) -> HarmKind:
    """The table has one deed for all three, and a `git push` is no change to a cloud account."""
    program, *rest = command.split() or [""]
    if {"publish", "unpublish", "release", "upload"}.intersection(rest):
        return "releases"
    if program in ("git", "gh", "glab"):
        return "repository"
    return "releases" if "push" in rest else "cloud"


def _usual_deeds(sink: Sink) -> Named:
    """For a write that names no commands."""
    if sink.harness_config:
        return ()
    if sink.credentials or sink.harm == "credentials":
        return ("reads_credentials",)
    if sink.harm in _SHARED:
        return ("changes_shared",)
    if sink.sends_out or sink.harm == "data":
        return ("sends_out",)
    runs = ("runs_project", "runs_anything")
    return runs if sink.harm else (*runs, "changes_files", "deletes", "changes_shared")
