"""Makes a workspace from what the harnesses keep about a project. Nothing there is run."""

import glob
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from threatmodel.core.errors import InputError, Location
from threatmodel.core.words import counted, listed
from threatmodel.inventory.draft.build import SetUp, draft
from threatmodel.inventory.draft.project import places
from threatmodel.inventory.draft.project.originals import PROJECTS, copy_name, why_ignored
from threatmodel.inventory.draft.project.places import Place
from threatmodel.inventory.draft.project.settings import (
    policy_at,
    rules_only,
    server_names,
    with_started,
)
from threatmodel.policy.rules import tool_globs
from threatmodel.traces.formats import opencode_store
from threatmodel.traces.formats.opencode_store import Selection, has_sessions
from threatmodel.traces.read import read_traces
from threatmodel.traces.table import Traces
from threatmodel.workspace.departments.department_file import department_of
from threatmodel.workspace.departments.yaml_writer import department_text, plain, to_yaml
from threatmodel.workspace.example import create_files
from threatmodel.workspace.load import standalone

# With these, a harness that has no settings is decided by its own defaults. They also give a
# suggestion the project's files to write in.
_EMPTY_FILES = {
    "claude-code": {"settings.json": "{}\n"},
    "opencode": {"opencode.json": "{}\n"},
    "codex": {"config.toml": "", "threatmodel.rules": ""},
}


@dataclass
class FromProject:
    files: list[Path] = field(default_factory=list)
    read: list[tuple[str, str]] = field(default_factory=list)
    """Each place that was read, with what it gave."""
    notes: list[str] = field(default_factory=list)


def create_from(folder: Path, projects: Sequence[Path], given: Sequence[str] = ()) -> FromProject:
    """With transcripts `given`, the projects' own are not looked for."""
    for project in projects:
        if not project.expanduser().is_dir():
            raise InputError("is not a project's folder.", Location(str(project)))
    projects = list(dict.fromkeys(each.expanduser().resolve() for each in projects))
    names = _unique(re.sub(r"\W+", "_", each.name).strip("_") or "project" for each in projects)
    making = _Making(several=len(projects) > 1)
    shared = making.traces(_expanded(given)) if given else None
    for name, project in zip(names, projects, strict=True):
        making.add(name, project, shared)
    folders = dict(zip(names, map(str, projects), strict=True))
    making.contents[Path(PROJECTS)] = f"{json.dumps(folders, indent=2)}\n".encode()
    top = {"version": 1, "organization": folder.resolve().name, **making.organization}
    making.contents[Path("organization.yaml")] = to_yaml(top).encode()
    linked = {Path("traces", name): path for name, path in making.links().items()}
    made = making.made
    made.files = create_files(folder, making.contents, "traces", "candidates", links=linked)
    return made


class _Making:
    def __init__(self, several: bool) -> None:
        self.several = several
        self.made = FromProject()
        self.contents: dict[Path, bytes] = {}
        self.organization: dict[str, list[str]] = {}
        self._transcripts: dict[Path, None] = {}
        self._copies: dict[Place, str | None] = {}
        self._allowed: dict[str, list[str]] = {}
        """For each copy, the tools that its rules allow."""
        self._is_first = True

    def add(self, name: str, project: Path, given: Traces | None) -> None:
        """A department for the project, with an agent for each harness."""
        policies = self._policies(name, project)
        servers = self._servers(project)
        traces = given or self._own_traces(name, project)
        allowed = {
            h: [g for label in own for g in self._allowed[label]] for h, own in policies.items()
        }
        found = {h: SetUp(servers.get(h, ()), allowed.get(h, ())) for h in (*policies, *servers)}
        drafted = draft(standalone(), name, traces, configured=found)
        data = plain(drafted.department)
        if not data.get("agents"):
            message = (
                "has no harness's settings, MCP servers or transcripts. "
                "Name the transcripts with --traces, or start from 'init DIR --empty'."
            )
            raise InputError(message, Location(str(project)))
        agents = data["agents"]
        runtimes = [each.get("runtime") for each in agents.values()]
        for harness in (each for each in _EMPTY_FILES if each in runtimes):
            policies[harness] += self._empty_files(name, project, harness, policies[harness])
        every = [label for labels in policies.values() for label in labels]
        if not all(each in _EMPTY_FILES for each in runtimes):
            # An agent of another harness would be taken to obey the files of a scope above it.
            for agent in agents.values():
                agent["policies"] = policies.get(agent.get("runtime"), [])
        else:
            (data if self.several else self.organization)["policies"] = every
        if self.several:
            self._tell_apart(data, name, project)
        text = department_text(department_of(data))
        self.contents[Path("departments", f"{name}.yaml")] = text.encode()

    def _tell_apart(self, data: dict[str, Any], name: str, project: Path) -> None:
        """Projects have different settings. The first takes the calls that fit no other."""
        agents = {}
        for agent, entry in data["agents"].items():
            if (names := entry.get("in_traces", {})).get("harnesses"):
                names["projects"] = [] if self._is_first else [str(project), project.name]
                agents[agent] = f"{name}_{agent}"
            elif self._is_first:
                agents[agent] = agent
        data["agents"] = {new: data["agents"][old] for old, new in agents.items()}
        for tool in data["tools"].values():
            tool["delegates_to"] = [agents[a] for a in tool.get("delegates_to", ()) if a in agents]
        self._is_first = False

    def _policies(self, name: str, project: Path) -> dict[str, list[str]]:
        labels = defaultdict(list)
        for place in places.settings_files(project):
            if place not in self._copies:
                self._copies[place] = self._copy(name, place, project)
            if label := self._copies[place]:
                labels[place.harness].append(label)
        return labels

    def _copy(self, name: str, place: Place, project: Path) -> str | None:
        policy = policy_at(place, project)
        if place.path.suffix == ".md" and not (policy.rules or policy.problems):
            return None
        if mistake := why_ignored(place, policy):
            # A copy without the faulty part would have rules that the harness does not apply.
            self.made.notes.append(f"Left out {place.path}: {mistake}")
            return None
        what = f"{place.harness}'s {place.layer} settings, {counted(len(policy.rules), 'rule')}"
        self.made.read.append((str(place.path), what))
        label = self._stored(name, place, project, rules_only(place, project))
        allowing = (rule for rule in policy.rules if rule.effect == "allow")
        self._allowed[label] = [glob for rule in allowing for glob in tool_globs(rule)]
        return label

    def _empty_files(
        self, name: str, project: Path, harness: str, labels: Sequence[str]
    ) -> list[str]:
        if not labels:
            self.made.notes.append(f"No settings of {harness} were read, so its defaults apply.")
        has = {Path(label).suffix for label in labels if label.startswith(f"{harness}:project:")}
        return [
            self._stored(name, Place(harness, "project", Path(file)), project, text)
            for file, text in _EMPTY_FILES[harness].items()
            if not any(suffix.startswith(Path(file).suffix) for suffix in has)
        ]

    def _stored(self, name: str, place: Place, project: Path, text: str) -> str:
        file = copy_name(place, name, self.several)
        self.contents["policies" / file] = with_started(text, place, project).encode()
        return f"{place.harness}:{place.layer}:{file.as_posix()}"

    def _servers(self, project: Path) -> dict[str, list[str]]:
        servers: dict[str, list[str]] = defaultdict(list)
        for place in places.server_lists(project):
            try:
                names = server_names(place, project)
            except InputError as error:
                self.made.notes.append(f"Its MCP servers are missing from the draft: {error}")
                continue
            if names:
                servers[place.harness] += names
                self.made.read.append((str(place.path), f"MCP servers: {listed(names, 20)}"))
        return servers

    def _own_traces(self, name: str, project: Path) -> Traces | None:
        found = list(places.transcripts(project))
        with TemporaryDirectory() as scratch:
            selections = {Path(scratch, file.name): file for file in self._opencode(name, project)}
            for path, file in selections.items():
                path.write_bytes(self.contents[file])
            try:
                if found or selections:
                    return self.traces(found, selections)
            except InputError as error:
                self.made.notes.append(error.problems[0].message)
                for file in selections.values():
                    del self.contents[file]
        self.made.notes.append(f"No transcripts of {project} were found. Put some in traces/.")
        return None

    def _opencode(self, name: str, project: Path) -> Iterator[Path]:
        """A file for each database, that picks out the project's sessions."""
        for store in places.opencode_stores():
            selection = Selection(str(store), list(map(str, places.checkouts(project))))
            try:
                if has_sessions(selection):
                    file = Path("traces", f"{name}-{store.stem}.json")
                    self.contents[file] = msgspec.json.encode(selection) + b"\n"
                    yield file
            except InputError as error:
                self.made.notes.append(f"Left out {error}")

    def traces(self, paths: Sequence[Path], selections: Collection[Path] = ()) -> Traces:
        traces = read_traces(*paths, *selections)
        self._transcripts |= dict.fromkeys(paths)
        totals = Counter[str]()
        for file in traces.files:
            totals[file.format] += file.calls
        for form, calls in totals.items():
            files = [str(Path(each.path).parent) for each in traces.files if each.format == form]
            what = f"{counted(calls, 'call')} in {counted(len(files), 'file')} ({form})"
            if selections and form == opencode_store.FORMAT.name:
                files = [str(each) for each in places.opencode_stores()]
            self.made.read.append((os.path.commonpath(files), what))
        if traces.skipped:
            unread = counted(len(traces.skipped), "line or file", "lines or files")
            self.made.notes.append(f"{unread} could not be read. 'threatmodel traces' says why.")
        return traces

    def links(self) -> dict[str, Path]:
        """Transcripts hold credentials, so they stay where they are."""
        names = _unique(path.name.lstrip(".") or "traces" for path in self._transcripts)
        return dict(zip(names, self._transcripts, strict=True))


def _expanded(given: Sequence[str]) -> list[Path]:
    """A pattern that fits nothing is kept, for the reader to refuse."""
    paths = []
    for each in map(os.path.expanduser, given):
        fitting = [] if os.path.lexists(each) else glob.glob(each, recursive=True)  # noqa: PTH207
        paths += [Path(path).resolve() for path in sorted(fitting) or [each]]
    return paths


def _unique(names: Iterable[str]) -> list[str]:
    taken: dict[str, str] = {}
    for name in names:
        choices = (f"{number}_{name}" if number > 1 else name for number in count(1))
        free = next(each for each in choices if each.casefold() not in taken)
        taken[free.casefold()] = free
    return list(taken.values())
