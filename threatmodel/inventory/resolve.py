"""Joins department files into one inventory."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from threatmodel.core.errors import Problem
from threatmodel.inventory import schema
from threatmodel.inventory.department_file import DepartmentFile
from threatmodel.inventory.document import KeyPath
from threatmodel.inventory.model import (
    Agent,
    Department,
    Destination,
    Inventory,
    Sink,
    Source,
    Tool,
    Write,
)
from threatmodel.inventory.references import Kind, References
from threatmodel.inventory.values import Entry


def resolve(
    files: Sequence[DepartmentFile], unread: Collection[str] = ()
) -> tuple[Inventory, list[Problem]]:
    """The inventory, and the problems between files. References into `unread` are left out."""
    problems = list(_repeats(files))
    files = sorted(files, key=lambda file: file.name)
    references = References(_names(files), unread)
    parts = [_Resolver(file, references) for file in files]
    departments = {part.name: part.department() for part in parts}
    problems += _break_cycles(departments, {file.name: file for file in files})
    inventory = Inventory(
        departments=departments,
        sources={each.name: each for part in parts for each in part.sources()},
        sinks={each.name: each for part in parts for each in part.sinks()},
        tools={each.name: each for part in parts for each in part.tools()},
        agents={each.name: each for part in parts for each in part.agents()},
    )
    return inventory, problems + references.problems


def _names(files: Sequence[DepartmentFile]) -> dict[Kind, Collection[str]]:
    return {
        "department": dict.fromkeys(f.name for f in files),
        "source": dict.fromkeys(f"{f.name}.{name}" for f in files for name in f.written.sources),
        "sink": dict.fromkeys(f"{f.name}.{name}" for f in files for name in f.written.sinks),
        "tool": dict.fromkeys(f"{f.name}.{name}" for f in files for name in f.written.tools),
        "agent": dict.fromkeys(name for f in files for name in f.written.agents),
    }


def _repeats(files: Sequence[DepartmentFile]) -> Iterator[Problem]:
    departments: dict[str, DepartmentFile] = {}
    agents: dict[str, DepartmentFile] = {}
    for file in files:
        if (first := departments.setdefault(file.name.casefold(), file)) is not file:
            yield Problem(
                f"The department '{file.name}' is also in {first.document.file}. "
                "A department is one file: keep one of the two.",
                file.document.locate("department"),
            )
            continue
        for name in file.written.agents:
            if (first := agents.setdefault(name, file)) is not file:
                yield Problem(
                    f"The agent '{name}' is also at {first.document.locate('agents', name)}. "
                    "Agents' names must be unique in the workspace, because traces use them.",
                    file.document.locate("agents", name),
                )


def _break_cycles(
    departments: dict[str, Department], files: Mapping[str, DepartmentFile]
) -> list[Problem]:
    problems = []
    checked: set[str] = set()
    for start in departments:
        trail: dict[str, None] = {}
        name: str | None = start
        while name and name not in checked and name not in trail:
            trail[name] = None
            name = departments[name].parent
        if name and name in trail:
            cycle = [*list(trail)[list(trail).index(name) :], name]
            message = f"parent: A department cannot be its own ancestor: {' > '.join(cycle)}."
            problems.append(Problem(message, files[name].document.locate("parent")))
            departments[name] = replace(departments[name], parent=None)
        checked.update(trail)
    return problems


def _unanswered(entry: Entry, *keys: str) -> tuple[str, ...]:
    return tuple(key for key in keys if getattr(entry, key) is None)


class _Resolver:
    """Builds one department's part of the inventory."""

    def __init__(self, file: DepartmentFile, references: References) -> None:
        self.name = file.name
        self.written = file.written
        self.document = file.document
        self.references = references

    def department(self) -> Department:
        parent = self.written.parent
        parents = self._resolve("department", [parent] if parent else [], "parent")
        return Department(
            name=self.name,
            location=self.document.locate("department"),
            parent=next(iter(parents), None),
            description=self.written.description or "",
        )

    def sources(self) -> Iterator[Source]:
        for name, source in self.written.sources.items():
            yield Source(
                name=f"{self.name}.{name}",
                department=self.name,
                location=self.document.locate("sources", name),
                description=source.description or "",
                unanswered=_unanswered(source, "written_by", "sensitive"),
                written_by=source.written_by or "stranger",
                sensitive=source.sensitive is not False,
            )

    def sinks(self) -> Iterator[Sink]:
        for name, sink in self.written.sinks.items():
            qualified = f"{self.name}.{name}"
            sources, sinks = self._feeds(name, sink)
            yield Sink(
                name=qualified,
                department=self.name,
                location=self.document.locate("sinks", name),
                description=sink.description or "",
                unanswered=_unanswered(sink, "severity", "tier", "sends_out"),
                outcome=sink.outcome or f"{qualified} is changed",
                severity=sink.severity or "critical",
                tier=sink.tier or "never",
                approver=sink.approver,
                sends_out=sink.sends_out is not False,
                harness_config=sink.harness_config,
                feeds_sources=sources,
                feeds_sinks=sinks,
            )

    def tools(self) -> Iterator[Tool]:
        for name, tool in self.written.tools.items():
            at = ("tools", name)
            yield Tool(
                name=f"{self.name}.{name}",
                department=self.name,
                location=self.document.locate(*at),
                description=tool.description or "",
                reads=self._resolve("source", tool.reads, *at, "reads"),
                writes=tuple(self._writes(tool.writes, (*at, "writes"))),
                delegates_to=self._resolve("agent", tool.delegates_to, *at, "delegates_to"),
                shell=tool.shell or name.lower() == "bash",
            )

    def agents(self) -> Iterator[Agent]:
        for name, agent in self.written.agents.items():
            at = ("agents", name)
            yield Agent(
                name=name,
                department=self.name,
                location=self.document.locate(*at),
                description=agent.description or "",
                tools=self._resolve("tool", agent.tools, *at, "tools"),
                prompt_reads=self._resolve("source", agent.prompt_reads, *at, "prompt_reads"),
                answer_reaches=self._resolve("sink", agent.answer_reaches, *at, "answer_reaches"),
                origin=agent.origin or "workstation",
                assumed=_unanswered(agent, "origin"),
            )

    def _resolve(self, kind: Kind, names: Sequence[str], *path: str) -> tuple[str, ...]:
        return self.references.resolve(kind, names, self.name, self.document, path)

    def _writes(self, writes: Sequence[schema.Write], path: KeyPath) -> Iterator[Write]:
        for index, write in enumerate(writes):
            if sink := self.references.find("sink", write.sink, self.name):
                to = write.destination
                destination = Destination(to.argument, to.kind) if to else None
                yield Write(sink, tuple(write.when.items()), destination)
            else:
                at = (*path, index)
                self.references.report(("sink",), write.sink, self.name, self.document, at)

    def _feeds(self, name: str, sink: schema.Sink) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """A name that is both a source and a sink is one store, and is fed as both."""
        sources: dict[str, None] = {}
        sinks: dict[str, None] = {}
        for index, fed in enumerate(sink.feeds):
            if source := self.references.find("source", fed, self.name):
                sources[source] = None
            further = self.references.find("sink", fed, self.name)
            if further and further != f"{self.name}.{name}":
                sinks[further] = None
            elif not source:
                at = ("sinks", name, "feeds", index)
                self.references.report(("source", "sink"), fed, self.name, self.document, at)
        return tuple(sources), tuple(sinks)
