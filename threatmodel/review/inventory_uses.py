"""Each way in which an agent reads a source or reaches a sink."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from threatmodel.inventory.model import Agent, Inventory, Tool
from threatmodel.policy.baseline import BASELINE
from threatmodel.policy.conditions import OriginIs, ProvenanceIs, ToolFits
from threatmodel.policy.globs import Globs, fits, is_literal
from threatmodel.policy.rules import Rule
from threatmodel.workspace.model import Workspace


class Reading(NamedTuple):
    source: str
    agent: str
    tool: str | None
    """None where the text arrives in the prompt."""
    marked: bool
    in_place_of: str | None = None
    """The tool that a shell stands in for."""


class Writing(NamedTuple):
    sink: str
    agent: str
    tool: str | None
    """None where the agent's answer reaches the sink."""
    rules: tuple[str, ...] = ()
    """The ask and deny rules that name the tool. Whether they hold is for the paths to say."""
    in_place_of: str | None = None


def readings(workspace: Workspace) -> Iterator[Reading]:
    for agent in workspace.inventory.agents.values():
        scope = workspace.scope(agent.name)
        for source in agent.prompt_reads:
            yield Reading(source, agent.name, None, marked=False)
        for tool, roles in _tools_and_roles(workspace.inventory, agent):
            sources: dict[str, str | None] = {}
            for role, in_place_of in roles:
                for source in role.reads:
                    sources.setdefault(source, in_place_of)
            for source, other in sources.items():
                yield Reading(source, agent.name, tool.name, scope.marks(tool.short_name), other)


def writings(workspace: Workspace) -> Iterator[Writing]:
    baseline = _Guards(BASELINE)
    by_policy = {id(policy): _Guards(policy.rules) for policy in workspace.policies}
    for agent in workspace.inventory.agents.values():
        documents = workspace.scope(agent.name).documents
        guards = [baseline, *(by_policy[id(policy)] for _, policy in documents)]
        for tool, roles in _tools_and_roles(workspace.inventory, agent):
            sinks: dict[str, str | None] = {}
            for role, in_place_of in roles:
                for write in role.writes:
                    sinks.setdefault(write.sink, in_place_of)
            if sinks:
                # No rule can be said to name a tool whose real name is unknown.
                asked = [] if tool.unbound else guards
                rules = tuple(name for each in asked for name in each.naming(tool.short_name))
                yield from (Writing(s, agent.name, tool.name, rules, by) for s, by in sinks.items())
        for sink in agent.answer_reaches:
            yield Writing(sink, agent.name, None)


def _tools_and_roles(
    inventory: Inventory, agent: Agent
) -> Iterator[tuple[Tool, list[tuple[Tool, str | None]]]]:
    """Each tool, with itself and then the tools that it stands in for."""
    for tool in inventory.tools_of(agent):
        others = inventory.stands_in_for(agent, tool)
        yield tool, [(tool, None), *((other, other.name) for other in others)]


class _Guards:
    """The ask and deny rules of one document, looked up by tool."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_glob: list[tuple[Globs, str]] = []
        self._found: dict[str, list[str]] = {}
        for rule in rules:
            if rule.effect == "allow" or rule.fault:
                continue
            globs = _tools_named(rule)
            if all(map(is_literal, globs)):
                for name in dict.fromkeys(globs):
                    self._by_name[name].append(rule.name)
            else:
                self._by_glob.append((globs, rule.name))
        self._every_glob = tuple(glob for globs, _ in self._by_glob for glob in globs)

    def naming(self, tool: str) -> list[str]:
        if tool not in self._found:
            # Most tools fit no glob at all, which one test can tell.
            possible = self._by_glob if fits(self._every_glob, tool) else []
            by_glob = [name for globs, name in possible if fits(globs, tool)]
            self._found[tool] = self._by_name.get(tool, []) + by_glob
        return self._found[tool]


def _tools_named(rule: Rule) -> Globs:
    """A rule for every tool names them all only if it does not depend on their arguments."""
    globs = next((step.globs for step in rule.steps if isinstance(step, ToolFits)), ("*",))
    if all(isinstance(step, ToolFits | ProvenanceIs | OriginIs) for step in rule.steps):
        return globs
    return tuple(glob for glob in globs if glob != "*")
