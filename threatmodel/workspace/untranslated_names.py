"""Names copied from a transcript, which rules never see because traces are translated."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from threatmodel.core.findings import Finding
from threatmodel.policy.conditions import ArgumentFits
from threatmodel.policy.documents import Policy
from threatmodel.policy.globs import fits
from threatmodel.policy.overlap import near, tool_globs
from threatmodel.policy.rules import Rule
from threatmodel.rules.lint.subjects import own_documents, scope_name, sound
from threatmodel.runtimes.harness import harnesses
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces

Renamed = Mapping[str, str]
"""What a transcript says, with what the rules see."""


def untranslated_names(workspace: Workspace, traces: "Traces | None" = None) -> Iterator[Finding]:
    """Only traces can tell whether a tool such as `read_file` is a harness's or the user's own."""
    declared = {
        (tool.short_name, name)
        for tool in workspace.inventory.tools.values()
        if isinstance(properties := (tool.input_schema or {}).get("properties"), Mapping)
        for name in properties
    }
    documents = list(own_documents(workspace))
    named = {glob for _, policy in documents for rule in sound(policy) for glob in tool_globs(rule)}
    tools = _renamed_tools(traces, named) if traces is not None else {}
    for scope, policy in documents:
        for rule in sound(policy):
            for name, seen in (*_in_tools(rule, tools), *_in_arguments(rule, policy, declared)):
                yield Finding(
                    "untranslated-name",
                    "high",
                    f"In {rule.name}, '{name}' is a transcript's name, and rules see '{seen}'. "
                    "The rule misses those calls.",
                    (name,) if rule.id else (name, repr(rule.raw)),
                    rule.id,
                    scope_name(scope.layers[-1]),
                    rule.location,
                    f"Write '{seen}'.",
                )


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
                twins = (each for each in near(sound(policy), rule) if each.effect == rule.effect)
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
