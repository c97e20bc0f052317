"""Each way in which an agent reads a source or reaches a sink."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, product, starmap
from typing import NamedTuple

from threatmodel.paths.sessions import marks
from threatmodel.policy.call import Call
from threatmodel.policy.globs import Globs, fits, is_literal
from threatmodel.policy.languages.lookup import LANGUAGES
from threatmodel.policy.rules import Rule, RuleIndex, is_particular, tool_globs
from threatmodel.workspace.departments.abilities import abilities
from threatmodel.workspace.departments.model import Agent, Tool
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope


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
    built_in = {each: RuleIndex(each.built_in) for each in LANGUAGES.values()}
    of_policy = cache(_guards)

    @cache
    def naming(scope: Scope, engine_name: str, short_name: str) -> tuple[str, ...]:
        languages = [each.language for each in scope.rulesets]
        indexes = [index for language, index in built_in.items() if language in languages]
        indexes += (policy.index for _, policy in scope.documents)
        each = product(indexes, _names(scope, engine_name, short_name))
        return tuple(dict.fromkeys(chain(*starmap(of_policy, each))))

    for agent in workspace.inventory.agents.values():
        scope = workspace.shared_scope(agent.name)
        for tool, sink, like in _reach(workspace, agent, lambda t: (w.sink for w in t.writes)):
            # No rule can be said to name a tool whose real name is unknown.
            rules = () if tool.unbound else naming(scope, tool.engine_name, tool.short_name)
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


def _names(scope: Scope, engine_name: str, short_name: str) -> list[str]:
    """What each of the scope's languages calls a tool."""
    own = (language.own_call(Call(engine_name)).tool for language, _ in scope.native)
    return list(dict.fromkeys((engine_name, *own, *[short_name] * bool(scope.native))))


def _guards(index: RuleIndex, tool: str) -> list[str]:
    """A document's ask and deny rules that name a tool, those without a wildcard first."""
    guards = [
        rule
        for rule in index.for_tool(tool)
        if rule.effect != "allow" and not rule.fault and fits(_tools_named(rule), tool)
    ]
    guards.sort(key=lambda rule: not all(map(is_literal, _tools_named(rule))))
    return [rule.name for rule in guards]


def _tools_named(rule: Rule) -> Globs:
    """A rule for every tool names them all only if it does not depend on their arguments."""
    return tuple(glob for glob in tool_globs(rule) if glob != "*" or not is_particular(rule))
