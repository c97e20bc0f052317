"""Changes as a candidate that only ever tightens."""

from collections.abc import Collection, Iterator
from typing import Any

from threatmodel.advice.fixes.changes import Change
from threatmodel.policy.globs import escape, fits
from threatmodel.policy.overlap import restated
from threatmodel.policy.rules import Rule, tool_globs
from threatmodel.workspace.candidates import candidate_of
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import TOP, ScopeKey, chain


def applied(workspace: Workspace, changes: Collection[Change]) -> Workspace:
    if not changes:
        return workspace
    return workspace.with_candidate(candidate_of(as_candidate(workspace, changes), "fixes"))


def as_candidate(workspace: Workspace, changes: Collection[Change]) -> dict[str, Any]:
    candidate: dict[str, Any] = {}
    ordered = sorted(changes)
    for scope in sorted({change.scope for change in changes}, key=lambda key: (key != TOP, key)):
        keys = dict(_keys(workspace, scope, ordered))
        if scope == TOP:
            candidate |= keys
        else:
            candidate.setdefault(f"{scope[0]}s", {})[scope[1]] = keys
    return candidate


def _keys(
    workspace: Workspace, scope: ScopeKey, changes: list[Change]
) -> Iterator[tuple[str, Any]]:
    above = chain(workspace.inventory, scope)
    inherited = [change for change in changes if change.scope in above]
    own = [change for change in inherited if change.scope == scope]
    if any(change.kind == "mark" for change in own):
        # A list replaces the wider scope's, so it repeats what that has.
        marks = {change.tool for change in inherited if change.kind == "mark"}
        yield "taint_sources", sorted(workspace.scope_at(scope).taint_sources | marks)
    if removed := {change.tool for change in own if change.kind == "remove"}:
        yield "tools", [t for t in workspace.inventory.agents[scope[1]].tools if t not in removed]
    asks = [change for change in own if change.kind == "ask"]
    asked = {change.tool for change in asks}
    # The last match wins, so a new ask would soften every deny before it. Those are said again.
    denies = [c for c in inherited if c.kind == "deny" and (c.scope == scope or c.tool in asked)]
    rules = [
        *map(_rule, asks),
        *(
            restated(rule, tool)
            for tool in sorted(asked)
            for rule in workspace.scope_at(scope).ruleset.rules
            if _denies(rule, tool)
        ),
        *map(_rule, denies),
    ]
    if rules:
        yield "rules", rules


def _rule(change: Change) -> dict[str, Any]:
    match: dict[str, Any] = {"tool": escape(change.tool)}
    words = [change.kind, change.tool, *(argument for argument, _ in change.when)]
    if change.only_tainted:
        match["provenance"] = "untrusted"
        words.append("untrusted")
    if change.when:
        match["args"] = {argument: list(globs) for argument, globs in change.when}
    return {"id": "-".join(words), "match": match, "effect": change.kind}


def _denies(rule: Rule, tool: str) -> bool:
    return rule.effect == "deny" and not rule.fault and fits(tool_globs(rule), tool)
