"""Turns advice into a candidate, to try on a workspace or to save."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import save
from threatmodel.core.findings import Finding
from threatmodel.core.inputs import refuse_inputs
from threatmodel.core.words import listed
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.rules import Rule
from threatmodel.policy.wishes import Restated, Wish
from threatmodel.render.result import Result
from threatmodel.workspace.candidates import candidate_of, candidate_text
from threatmodel.workspace.departments.model import Agent
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import TOP, Layer, Scope, ScopeKey


@dataclass(frozen=True)
class ScopeEdit:
    """What to change in one scope. A list replaces the scope's own, and None leaves it alone."""

    taint_sources: tuple[str, ...] | None = None
    tools: tuple[str, ...] | None = None
    wishes: tuple[Wish | Restated, ...] = ()


Edits = Mapping[ScopeKey, ScopeEdit]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Advice(Result):
    """A result that proposes a candidate."""

    candidate: Mapping[str, Any]
    warnings: tuple[Finding, ...]
    built_on: tuple[Path, ...]
    """The workspace's files and candidates. The advice says only what to add to these."""

    def _comments(self) -> list[str]:
        """The lines that explain the candidate, at the top of its file."""
        raise NotImplementedError

    @property
    def text(self) -> str:
        """The candidate as a file."""
        comments = (f"# {' '.join(line.split())}\n" for line in self._comments())
        return "".join(comments) + candidate_text(self.candidate)

    def save(self, file: str | PathLike[str], *, overwrite: bool = False) -> None:
        refuse_inputs(Path(file), also=self.built_on)
        if Path(file).suffix.lower() not in (".yaml", ".yml"):
            raise InputError("a candidate's name must end in .yaml.", Location(str(file)))
        save(Path(file), self.text, overwrite=overwrite)


def as_candidate(edits: Edits) -> dict[str, Any]:
    """The edits in the shape of a candidate file."""
    candidate: dict[str, Any] = {}
    for scope in sorted(edits, key=lambda key: (key != TOP, key)):
        edit = edits[scope]
        rules = [rule.raw for rule in ENGINE.add(edit.wishes)] or None
        lists = {"taint_sources": edit.taint_sources, "tools": edit.tools, "rules": rules}
        keys = {key: list(items) for key, items in lists.items() if items is not None}
        if scope == TOP:
            candidate |= keys
        elif keys:
            candidate.setdefault(f"{scope[0]}s", {})[scope[1]] = keys
    return candidate


def edited(workspace: Workspace, edits: Edits, name: str) -> Workspace:
    """The workspace with the edits made, as a candidate of this name."""
    return workspace.with_candidate(candidate_of(as_candidate(edits), name)) if edits else workspace


class Trials:
    """`edited`, for a search that tries many edits. Each scope's edit is read only once.

    So the line numbers of the new rules mean nothing, and no result should show them.
    """

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace, self._name = workspace, name
        self._inventory = workspace.inventory
        self._made: dict[tuple[ScopeKey, ScopeEdit], tuple[Layer, Agent | None]] = {}

    def edited(self, edits: Edits) -> Workspace:
        start = self.workspace
        if new := dict(each for each in edits.items() if each not in self._made):
            changed = edited(start, new, self._name)
            for (kind, name), edit in new.items():
                agent = changed.inventory.agents[name] if kind == "agent" else None
                self._made[(kind, name), edit] = changed.layers[kind, name], agent
        made = [self._made[each] for each in edits.items()]
        agents = {**start.inventory.agents, **{agent.name: agent for _, agent in made if agent}}
        if agents != self._inventory.agents:
            self._inventory = replace(start.inventory, agents=agents)
        return replace(
            start,
            layers={**start.layers, **{layer.key: layer for layer, _ in made}},
            inventory=self._inventory,
            base=start.before_candidates,
        )


def building_on(workspace: Workspace) -> Iterator[Finding]:
    if workspace.candidates:
        message = f"The suggestion builds on {listed(workspace.candidates)}, and does not hold it."
        yield Finding("builds-on-candidate", "high", message, remedy="Make that change first.")


def rules_about(scope: Scope, tool: str) -> list[Rule]:
    """The well-formed rules that can match a tool, which a new rule might override."""
    return [rule for rule in scope.ruleset.index.for_tool(tool) if not rule.fault]
