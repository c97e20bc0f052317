"""Joins department files into one inventory."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from threatmodel.core.errors import Problem
from threatmodel.workspace.departments import model, schema
from threatmodel.workspace.departments.department_file import DepartmentFile
from threatmodel.workspace.departments.document import KeyPath
from threatmodel.workspace.departments.references import EntryKind, References
from threatmodel.workspace.departments.runtime import built_in_names, with_runtimes
from threatmodel.workspace.departments.unbound import with_stand_ins
from threatmodel.workspace.departments.values import Entry, loosely, quoted, rejoined

_NOBODY = ("", "_", "?", "n/a", "no", "no_one", "nobody", "none", "tbd", "unanswered", "unknown")


def resolve(
    files: Sequence[DepartmentFile], unread: Collection[str] = ()
) -> tuple[model.Inventory, list[Problem]]:
    """The inventory, and the problems between files. References into `unread` are left out."""
    problems = [*_repeats(files), *_repeated_trace_names(files), *_repeated_tools(files)]
    files = sorted(files, key=lambda file: file.name)
    references = References(_names(files), unread)
    parts = [_Resolver(file, references) for file in files]
    departments = {part.name: part.department() for part in parts}
    problems += _break_cycles(departments, {file.name: file for file in files})
    inventory = model.Inventory(
        departments=departments,
        sources={each.name: each for part in parts for each in part.sources()},
        sinks={each.name: each for part in parts for each in part.sinks()},
        tools={each.name: each for part in parts for each in part.tools()},
        agents={each.name: each for part in parts for each in part.agents()},
    )
    inventory, of_runtimes = with_runtimes(inventory)
    inventory = with_stand_ins(inventory, {file.name: file.written for file in files})
    return inventory, [*problems, *references.problems, *of_runtimes]


def _names(files: Sequence[DepartmentFile]) -> dict[EntryKind, Collection[str]]:
    return {
        "department": dict.fromkeys(f.name for f in files),
        "source": dict.fromkeys(f"{f.name}.{name}" for f in files for name in f.written.sources),
        "sink": dict.fromkeys(f"{f.name}.{name}" for f in files for name in f.written.sinks),
        "tool": dict.fromkeys(f"{f.name}.{name}" for f in files for name in _tool_names(f.written)),
        "agent": dict.fromkeys(name for f in files for name in f.written.agents),
    }


def _tool_names(department: schema.Department) -> list[str]:
    runtimes = dict.fromkeys(agent.runtime for agent in department.agents.values())
    return [*department.each_tool(), *(name for each in runtimes for name in built_in_names(each))]


def _repeats(files: Sequence[DepartmentFile]) -> Iterator[Problem]:
    departments: dict[str, DepartmentFile] = {}
    stems: dict[str, DepartmentFile] = {}
    agents: dict[str, DepartmentFile] = {}
    for file in files:
        first = departments.setdefault(file.name.casefold(), file)
        if first is file:
            first = stems.setdefault(Path(file.document.file).stem.casefold(), file)
        if first is not file:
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


def _repeated_tools(files: Sequence[DepartmentFile]) -> Iterator[Problem]:
    for file in files:
        entries: dict[str, str] = {}
        for name, tool in file.written.tools.items():
            for each in dict.fromkeys((name, *tool.members(name))):
                if (first := entries.setdefault(each, name)) != name:
                    yield Problem(
                        f"tools.{name}: {quoted(each)} is also described by {quoted(first)}. "
                        "Keep it in one of the two.",
                        file.document.locate("tools", name),
                    )


def _repeated_trace_names(files: Sequence[DepartmentFile]) -> Iterator[Problem]:
    owners = {("agents", name): name for file in files for name in file.written.agents}
    for file in files:
        for name, agent in file.written.agents.items():
            for key, values in agent.in_traces or ():
                for value in values:
                    if (
                        first := owners.setdefault((key + _within(key, agent), value), name)
                    ) != name:
                        yield Problem(
                            f"agents.{name}.in_traces.{key}: {quoted(value)} already stands for "
                            f"the agent '{first}', and a call can have only one agent.",
                            file.document.locate("agents", name, "in_traces", key),
                        )


def _within(key: str, agent: schema.Agent) -> str:
    """Projects and harnesses narrow each other, so two agents can share one of them."""
    other = {"projects": "harnesses", "harnesses": "projects"}.get(key)
    return repr(sorted(getattr(agent.in_traces, other))) if other else ""


def _break_cycles(
    departments: dict[str, model.Department], files: Mapping[str, DepartmentFile]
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

    def department(self) -> model.Department:
        parent = self.written.parent
        parents = self._resolve("department", [parent] if parent else [], "parent")
        return model.Department(
            name=self.name,
            location=self.document.locate("department"),
            parent=next(iter(parents), None),
            description=self.written.description or "",
            owner=self.written.owner,
        )

    def sources(self) -> Iterator[model.Source]:
        for name, source in self.written.sources.items():
            yield model.Source(
                **self._common("sources", name, source),
                unanswered=_unanswered(source, "written_by", "sensitive"),
                written_by=source.written_by or "stranger",
                sensitive=source.sensitive is not False,
            )

    def sinks(self) -> Iterator[model.Sink]:
        for name, sink in self.written.sinks.items():
            sources, sinks, awaits = self._feeds(name, sink)
            yield model.Sink(
                **self._common("sinks", name, sink),
                unanswered=_unanswered(sink, "severity", "tier", "sends_out"),
                outcome=sink.outcome or f"{self.name}.{name} is changed",
                severity=sink.severity or "critical",
                tier=sink.tier or "never",
                approver=None if loosely(sink.approver or "") in _NOBODY else sink.approver,
                sends_out=sink.sends_out is not False,
                harness_config=sink.harness_config,
                credentials=sink.credentials,
                permissions=sink.permissions,
                harm=sink.harm,
                feeds_sources=sources,
                feeds_sinks=sinks,
                awaits=awaits,
            )

    def tools(self) -> Iterator[model.Tool]:
        for name, tool in self.written.tools.items():
            at = ("tools", name)
            find = self.references.find
            read_by = defaultdict(list)
            for read in tool.reads:
                read_by[find("source", read.source, self.name) or ""].append(read.commands)
            entry = model.Tool(
                **self._common(*at, tool),
                reads=self._resolve("source", [each.source for each in tool.reads], *at, "reads"),
                read_by=tuple((s, tuple(chain(*each))) for s, each in read_by.items() if all(each)),
                writes=tuple(self._writes(tool.writes, (*at, "writes"))),
                delegates_to=self._resolve("agent", tool.delegates_to, *at, "delegates_to"),
                input_schema=tool.input_schema,
                group=name if tool.stands_for else None,
            )
            for each in tool.members(name):
                shell = tool.shell or each.lower() == "bash"
                route = tool.route or model.usual_route(each, shell)
                yield replace(entry, name=f"{self.name}.{each}", shell=shell, route=route)

    def agents(self) -> Iterator[model.Agent]:
        for name, agent in self.written.agents.items():
            at = ("agents", name)
            tools = tuple(self.written.tools) if agent.tools is None else agent.tools
            yield model.Agent(
                **self._common(*at, agent),
                tools=self._tools_named(tools, *at, "tools"),
                prompt_reads=self._resolve("source", agent.prompt_reads, *at, "prompt_reads"),
                answer_reaches=self._resolve("sink", agent.answer_reaches, *at, "answer_reaches"),
                origin=agent.origin or "workstation",
                attended=agent.attended is not False,
                runtime=agent.runtime,
                in_traces=model.TraceNames(**dict(agent.in_traces or ())),
                unanswered=_unanswered(agent, "tools"),
                assumed=_unanswered(agent, "origin", "attended"),
            )

    def _tools_named(self, names: Sequence[str], *path: str) -> tuple[str, ...]:
        entries = self.written.tools
        each = [entries[name].members(name) if name in entries else [name] for name in names]
        # One name in each place, so that an error points at the right one.
        first = self._resolve("tool", [members[0] for members in each], *path)
        rest = (f"{self.name}.{name}" for members in each for name in members[1:])
        return tuple(dict.fromkeys((*first, *rest)))

    def _common(self, section: str, name: str, entry: schema.Described) -> dict[str, Any]:
        return {
            "name": name if section == "agents" else f"{self.name}.{name}",
            "department": self.name,
            "location": self.document.locate(section, name),
            "description": entry.description or "",
            "guess": entry.guess,
        }

    def _resolve(self, kind: EntryKind, names: Sequence[str], *path: str) -> tuple[str, ...]:
        return self.references.resolve(kind, names, self.name, self.document, path)

    def _writes(self, writes: Sequence[schema.Write], path: KeyPath) -> Iterator[model.Write]:
        for index, write in enumerate(writes):
            if sink := self.references.find("sink", write.sink, self.name):
                to = write.destination
                destination = model.Destination(to.argument, to.kind) if to else None
                yield model.Write(sink, tuple(write.when.items()), destination, write.commands)
            else:
                at = (*path, index)
                self.references.report(("sink",), write.sink, self.name, self.document, at)

    def _feeds(self, name: str, sink: schema.Sink) -> tuple[tuple[str, ...], ...]:
        """A name that is both a source and a sink is one store, and is fed as both."""
        sources: dict[str, None] = {}
        sinks: dict[str, None] = {}
        awaits = []
        find = self.references.find
        # A workbook cannot know that another department has a comma in one of its names.
        names = rejoined(
            sink.feeds, lambda n: find("source", n, self.name) or find("sink", n, self.name)
        )
        for index, fed in enumerate(names):
            if source := find("source", fed, self.name):
                sources[source] = None
            further = find("sink", fed, self.name)
            if further and further != f"{self.name}.{name}":
                sinks[further] = None
            elif not source and self.references.is_awaited(fed):
                awaits.append(fed)
            elif not source:
                at = ("sinks", name, "feeds", index)
                self.references.report(("source", "sink"), fed, self.name, self.document, at)
        return tuple(sources), tuple(sinks), tuple(awaits)
