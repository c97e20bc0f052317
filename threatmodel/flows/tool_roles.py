"""What the inventory says of a recorded tool: who writes its results, and what steers it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

from threatmodel.inventory.draft.catalogue import SHELLS, built_in
from threatmodel.policy.commands.contacts import part_contacts
from threatmodel.policy.commands.named import Named, may_write, read_by, runs_code
from threatmodel.policy.commands.parts import Words
from threatmodel.policy.commands.table import Added
from threatmodel.policy.globs import fits
from threatmodel.replays.inventory_tools import RecordedTool
from threatmodel.workspace.departments.abilities import Ability, abilities
from threatmodel.workspace.departments.model import SUB_AGENT_TOOL, Inventory, Tool, Write

Voice = Literal["outside", "trusted", "relay", "none"]
"""Who speaks in a result. A relay repeats a sub-agent, and `none` has no text of its own."""

_RELAYS = (SUB_AGENT_TOOL, "wait_agent", "close_agent", "TaskOutput", "SendMessage")
_QUESTION = "question"


@dataclass(frozen=True)
class Role:
    voice: Voice
    sources: tuple[str, ...] = ()
    """The outside sources that it reads."""
    has_effect: bool = False
    writes: tuple[Write, ...] = ()
    shell: bool = False
    reads_files: bool = False
    """Whether its results come from the machine that it runs on."""
    offline: "Role | None" = None
    """A shell's role in a command that does not use the network."""
    stands_in: tuple[Tool, ...] = ()
    """The file and web tools whose work a shell can do."""
    known: bool = True
    """False if nobody has said what it does."""
    prompt_sources: tuple[str, ...] = ()
    """The outside sources that are put into its agent's prompt."""
    read_by: tuple[tuple[str, Named], ...] = ()
    """A shell's outside sources that name the commands which read them."""
    is_named: bool = False
    """Whether its sources are those that name the command which it runs."""

    def running(self, parts: Sequence[Words], added: Added) -> "Role":
        """A shell's role in one line, as far as its reads and writes name commands."""
        writes = tuple(each for each in self.writes if may_write(parts, each.commands, added))
        if not self.read_by:
            return replace(self, writes=writes)
        naming = dict(self.read_by)
        named = [name for words in parts for name in read_by(words, naming, added)]
        others = (w for w in parts if not read_by(w, naming, added))
        # What brings in text under no source's name, or runs code, may read any of them.
        any_source = any(runs_code(w, added) or part_contacts(w, added).brings_in for w in others)
        sources = (*named, *(self.sources if any_source or not named else ()))
        unique = tuple(dict.fromkeys(sources))
        return replace(self, writes=writes, sources=unique, is_named=bool(named))

    @property
    def destinations(self) -> set[str]:
        return {name for w in self.writes if w.destination for name in w.destination.arguments}

    def sinks(self, arguments: dict[str, Any], file: str | None, online: bool) -> tuple[str, ...]:
        """What a call can change. For a shell, also by this `file` or by going `online`."""
        writes = [(write, arguments) for write in self.writes]
        for tool in self.stands_in:
            if online if tool.route == "web" else file:
                writes += [(w, dict.fromkeys(dict(w.when), file)) for w in tool.writes]
        met = (
            write.sink
            for write, given in writes
            if all(fits(globs, str(given.get(name, ""))) for name, globs in write.when)
        )
        return tuple(dict.fromkeys(met))


class Roles:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._abilities = cache(lambda agent: abilities(inventory, inventory.agents[agent]))

    def of(self, use: RecordedTool) -> Role:
        agent = self._inventory.agents.get(use.agent or "")
        able = self._abilities(agent.name) if agent else []
        names = {tool.name for tool in use.entries}
        own = [each for each in able if each.tool.name in names]
        role = self._listed(use, own or [Ability(tool) for tool in use.entries])
        if not use.entries:
            role = _unlisted(use.engine_tool)
        pasted = self._outside(agent.prompt_reads) if agent else ()
        return replace(role, prompt_sources=pasted)

    def _listed(self, use: RecordedTool, able: list[Ability]) -> Role:
        tools = [each.in_place_of or each.tool for each in able]
        sources = self._outside(_reads(tools))
        writes = tuple(dict.fromkeys(write for each in able for write in each.tool.writes))
        if use.engine_tool == "bash" or any(each.tool.shell for each in able):
            every = self._inventory.tools.values()
            online = set(_reads([tool for tool in every if tool.route == "web"]))
            online -= set(_reads([tool for tool in tools if tool.route == "file"]))
            naming = tuple(e for tool in tools for e in tool.read_by if e[0] in sources)
            online |= set(dict(naming))
            local = tuple(name for name in sources if name not in online)
            offline = Role("outside" if local else "trusted", local, reads_files=True)
            # Whatever is fetched from another machine is outside text, listed or not.
            remote = tuple(name for name in sources if name in online) or sources
            others = tuple(each.in_place_of for each in able if each.in_place_of)
            role = Role("outside", remote, True, writes, True, offline=offline, stands_in=others)
            return replace(role, read_by=naming)
        voice: Voice = "trusted"
        if sources:
            voice = "outside"
        elif _relays(use.engine_tool) or any(tool.delegates_to for tool in tools):
            voice = "relay"
        elif not _reads(tools) and use.engine_tool != _QUESTION:
            voice = "none"
        known = not any(tool.guess for tool in tools) or bool(built_in(use.engine_tool, ()))
        reads_files = any(tool.route == "file" for tool in tools)
        return Role(voice, sources, bool(writes), writes, reads_files=reads_files, known=known)

    def _outside(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in names if self._inventory.sources[name].outside)


def _reads(tools: list[Tool]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for tool in tools for name in tool.reads))


def _relays(tool: str) -> bool:
    return tool.rpartition("::")[2] in _RELAYS


def _unlisted(tool: str) -> Role:
    """A harness's own tool is taken as a draft would have it, and any other at its worst."""
    if _relays(tool):
        return Role("relay")
    if (guess := built_in(tool, ())) is None:
        return Role("outside", has_effect=True, known=False)
    if tool in SHELLS:
        offline = Role("outside", reads_files=True)
        return Role("outside", has_effect=True, shell=True, offline=offline)
    voice: Voice = "outside" if guess.sources else "trusted" if tool == _QUESTION else "none"
    return Role(voice, (), bool(guess.sinks), reads_files="dependencies" in guess.sources)
