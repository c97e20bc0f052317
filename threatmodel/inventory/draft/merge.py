"""Adds guesses to a department, and changes nothing that it already says."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from threatmodel.core.words import counted
from threatmodel.inventory.draft.catalogue import Entry, Guess
from threatmodel.workspace.departments import schema
from threatmodel.workspace.departments.renaming import follow
from threatmodel.workspace.departments.values import UNANSWERED
from threatmodel.workspace.departments.yaml_writer import plain

SECTIONS = ("sources", "sinks", "tools", "agents")


class Merger:
    def __init__(self, written: schema.Department) -> None:
        self.data = plain(written)
        self.added: dict[str, list[str]] = {section: [] for section in SECTIONS}
        self.extended: list[str] = []
        """A sentence for each addition to an entry that was already there."""
        self.servers: dict[str, tuple[str, str]] = {}
        """For each tool of an MCP server: the server, and what its tools' names start with."""
        self._labels = {e: name for name, t in written.tools.items() for e in t.members(name)}

    def tool(self, name: str) -> Entry | None:
        """The tool's own entry, or the one that stands for it."""
        return self.section("tools").get(self._labels.get(name, name))

    def tool_names(self) -> set[str]:
        return {*self._labels, *self.added["tools"]}

    def remove_tool(self, name: str, why: str) -> None:
        if self.section("tools").pop(name, None) is not None:
            follow(self.data, "tools", [name], None)
            self.extended.append(f"Took out {name}, {why}.")

    def section(self, name: str) -> dict[str, Entry]:
        entries: dict[str, Entry] = self.data.setdefault(name, {})
        return entries

    def add(self, section: str, name: str, entry: Entry) -> None:
        if name not in self.section(section):
            stated = {key: value for key, value in entry.items() if value is not None}
            self.section(section)[name] = {**deepcopy(stated), "guess": True}
            self.added[section].append(name)

    def add_tool(self, name: str, guess: Guess) -> None:
        """Only a new tool brings its sources and sinks, so deleted ones do not come back."""
        if self.tool(name) is not None:
            return
        self.add("tools", name, guess.tool)
        for section, entries in (("sources", guess.sources), ("sinks", guess.sinks)):
            for each, entry in entries.items():
                self.add(section, each, entry)

    def confirm(self) -> None:
        """Clears the mark of every guess that the file had."""
        cleared = [
            entry.pop("guess")
            for section in SECTIONS
            for name, entry in self.section(section).items()
            if "guess" in entry and name not in self.added[section]
        ]
        if cleared:
            self.extended.append(f"Confirmed {counted(len(cleared), 'guess', 'guesses')}.")

    def give(self, agent: str, tools: Iterable[str]) -> None:
        entry = self.section("agents")[agent]
        # An unanswered list already stands for every tool of the department.
        if entry.get("tools") == UNANSWERED:
            return
        had: list[Any] = entry.setdefault("tools", [])
        for tool in tools:
            if tool not in had and self._labels.get(tool) not in had:
                had.append(tool)
                if agent not in self.added["agents"]:
                    self.extended.append(f"{agent} got the tool {tool}.")
