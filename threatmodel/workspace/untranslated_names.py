"""Names copied from a transcript, which rules never see because traces are translated."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Protocol

from threatmodel.core.findings import Finding
from threatmodel.policy.conditions import ArgumentFits
from threatmodel.policy.documents import Policy
from threatmodel.policy.globs import fits
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.rules import Rule, RuleIndex, tool_globs
from threatmodel.runtimes.harness import harnesses
from threatmodel.workspace.departments.model import Inventory
from threatmodel.workspace.scopes import Layer

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces

Renamed = Mapping[str, str]
"""From a name in a transcript to the name that rules see."""


class _Workspace(Protocol):
    """The parts of a workspace that are read here. Its own module imports this one."""

    @property
    def inventory(self) -> Inventory: ...

    @property
    def own_documents(self) -> Iterable[tuple[Layer, Policy]]: ...


def untranslated_arguments(workspace: _Workspace) -> Iterator[Finding]:
    """Argument names such as `file_path`. This needs no traces, so `Workspace.warnings` has it."""
    declared = {
        (tool.short_name, name)
        for tool in workspace.inventory.tools.values()
        if isinstance(properties := (tool.input_schema or {}).get("properties"), Mapping)
        for name in properties
    }
    return _findings(workspace, lambda rule, policy: _in_arguments(rule, policy, declared))


def untranslated_names(workspace: _Workspace, traces: "Traces | None") -> Iterator[Finding]:
    """Tool names. Only traces can tell whether `read_file`, say, is a harness's or the user's."""
    rules = (rule for _, policy in workspace.own_documents for rule in policy.rules)
    named = {glob for rule in rules for glob in tool_globs(rule)}
    renamed = {} if traces is None else _renamed_tools(traces, named)
    return _findings(workspace, lambda rule, _: _in_tools(rule, renamed))


def _findings(
    workspace: _Workspace, names_in: Callable[[Rule, Policy], Iterable[tuple[str, str]]]
) -> Iterator[Finding]:
    for layer, policy in workspace.own_documents:
        # A harness's own rules do see its own names.
        for rule in policy.without_faults.rules if policy.language == ENGINE.name else ():
            for name, seen in names_in(rule, policy.without_faults):
                message = (
                    f"In {rule.name}, '{name}' is a transcript's name, and rules see '{seen}'. "
                    "The rule misses those calls."
                )
                found = rule.finding("untranslated-name", "high", message, f"Write '{seen}'.", name)
                yield replace(found, scope=layer.scope_name)


def _renamed_tools(traces: "Traces", named: set[str]) -> Renamed:
    if named.isdisjoint(name for each in harnesses().values() for name in each.tools):
        return {}
    pairs = traces.calls.select("tool", "engine_tool").unique().rows()
    seen = {engine_name for _, engine_name in pairs}
    return {name: engine_name for name, engine_name in sorted(pairs) if name not in seen}


def _in_tools(rule: Rule, renamed: Renamed) -> Iterator[tuple[str, str]]:
    globs = tool_globs(rule)
    return ((g, renamed[g]) for g in globs if g in renamed and not fits(globs, renamed[g]))


def _in_arguments(
    rule: Rule, policy: Policy, declared: set[tuple[str, str]]
) -> Iterator[tuple[str, str]]:
    for step in rule.steps:
        if not isinstance(step, ArgumentFits):
            continue
        for tool in tool_globs(rule):
            seen = _renamed_arguments().get((tool, step.key))
            if seen and (tool, step.key) not in declared:
                # A policy may state the rule once for each spelling.
                nearby = RuleIndex(policy.rules).near(rule)
                twins = (each for each in nearby if each.effect == rule.effect)
                if not any(replace(step, key=seen) in each.steps for each in twins):
                    yield step.key, seen
                    break


@cache
def _renamed_arguments() -> Mapping[tuple[str, str], str]:
    """By the engine's name for the tool. Names that rules do see on some tool are left out."""
    renames = [
        (tool.engine_name, old, new)
        for each in harnesses().values()
        for tool in each.tools.values()
        for old, new in tool.arguments.items()
    ]
    seen = {new for _, _, new in renames}
    return {(tool, old): new for tool, old, new in renames if old not in seen}
