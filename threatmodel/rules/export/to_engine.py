"""A workspace with each harness's own rules rewritten as the engine's."""

from collections.abc import Iterator
from dataclasses import replace

from threatmodel.core.findings import Finding
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.rules.export.read_back import gaps
from threatmodel.rules.export.wishes import (
    after_any_prefix,
    for_whole_lines,
    known_tools,
    wishes_of,
)
from threatmodel.workspace.model import Workspace


def in_engine_rules(workspace: Workspace) -> tuple[Workspace, list[Finding]]:
    """Also returns what could not be said, and where the result is looser."""
    layers, tools = dict(workspace.layers), known_tools(workspace, None)
    unsaid = {}
    for key, layer in workspace.layers.items():
        policies = (*layer.policies, *layer.in_place)
        scope = workspace.scope_at(key)
        if not (policies and scope.native):
            continue
        wished = wishes_of([rules for _, rules in scope.native], tools)
        wishes = for_whole_lines(after_any_prefix(wished.wishes))
        own = [p for p in policies if p.language == ENGINE.name]
        if scope.engine:  # The stricter set wins, so neither may loosen the other.
            wishes = [each for each in wishes if each.effect != "allow"]
        rules = ENGINE.add(wishes)
        if scope.engine:
            rules += [
                rule for rule in scope.engine.rules if rule.effect == "deny" and rule.location
            ]
        layers[key] = replace(
            layer,
            policies=(),
            in_place=(*own, ENGINE.policy_of(layer.label, rules)),
            mode=layer.mode if scope.engine else "enforce",  # A harness's own are in force.
        )
        unsaid[key] = wished.unsaid
    result = replace(workspace, layers=layers) if unsaid else workspace

    def findings() -> Iterator[Finding]:
        for key, sentences in unsaid.items():
            name = layers[key].scope_name
            for gap in gaps(workspace.scope_at(key), result.scope_at(key).ruleset, tools):
                witness = gap.witness.to_json() if gap.witness else None
                about = (gap.message,)
                yield Finding(
                    "export-looser", "high", gap.message, about, None, name, witness=witness
                )
            yield from (Finding("export-unsaid", "low", s, (s,), scope=name) for s in sentences)

    return result, list(findings())
