"""Each way in which an agent reads a source or reaches a sink."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from threatmodel.paths.sessions import marks
from threatmodel.policy.baseline import BASELINE
from threatmodel.policy.globs import Globs, fits, is_literal
from threatmodel.policy.overlap import is_particular, tool_globs
from threatmodel.policy.rules import Rule
from threatmodel.workspace.departments.abilities import abilities
from threatmodel.workspace.departments.model import Agent, Tool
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
        for tool, source, like in _reach(workspace, agent, lambda each: each.reads):
            yield Reading(source, agent.name, tool.name, marks(scope, tool), like)


def writings(workspace: Workspace) -> Iterator[Writing]:
    baseline = _Guards(BASELINE)
    by_policy = {id(policy): _Guards(policy.rules) for policy in workspace.policies}
    for agent in workspace.inventory.agents.values():
        documents = workspace.scope(agent.name).documents
        guards = [baseline, *(by_policy[id(policy)] for _, policy in documents)]
        for tool, sink, like in _reach(workspace, agent, lambda t: (w.sink for w in t.writes)):
            # No rule can be said to name a tool whose real name is unknown.
            asked = [] if tool.unbound else guards
            rules = tuple(name for each in asked for name in each.naming(tool.engine_name))
            yield Writing(sink, agent.name, tool.name, rules, like)
        for sink in agent.answer_reaches:
            yield Writing(sink, agent.name, None)


def _reach(
    workspace: Workspace, agent: Agent, targets: Callable[[Tool], Iterable[str]]
) -> Iterable[tuple[Tool, str, str | None]]:
    """Each of an agent's tools with each of its targets, and the tool that it stands in for."""
    found: dict[tuple[str, str], tuple[Tool, str, str | None]] = {}
    for tool, like in abilities(workspace.inventory, agent):
        for target in targets(like or tool):
            found.setdefault((tool.name, target), (tool, target, like.name if like else None))
    return found.values()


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
    return tuple(glob for glob in tool_globs(rule) if glob != "*" or not is_particular(rule))
