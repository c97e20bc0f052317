"""What `suggest` answers where some agents obey only their harness's own rules."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from threatmodel.advice.candidate import Advice, building_on
from threatmodel.advice.settings.doubted_hosts import HOSTS
from threatmodel.advice.settings.learning import Learning
from threatmodel.advice.settings.proposal import Proposal, propose
from threatmodel.advice.settings.teams import teams_of, with_documents
from threatmodel.advice.suggest.suggestion import USUAL_BUDGET, Suggestion, suggest
from threatmodel.core.errors import InputError
from threatmodel.core.findings import Finding
from threatmodel.core.memory import collector_paused
from threatmodel.core.urls import remote_host
from threatmodel.core.words import counted, listed
from threatmodel.flows.recorded_use import recorded_use
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.gate_order import STRENGTH, Gate, is_open
from threatmodel.paths.model import Path
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.replays.prompts import figure
from threatmodel.replays.result import Replay, replay
from threatmodel.rules.export.engine import refuse_broken
from threatmodel.traces.table import Traces
from threatmodel.workspace.candidates import candidate_of
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.settings import USUAL_PROMPTS

if TYPE_CHECKING:
    import pandas as pd

_STOPPED = {"ask": "asked about", "deny": "blocked"}


@dataclass(frozen=True, eq=False, repr=False)
class SuggestedSettings(Advice):
    proposals: tuple[Proposal, ...]
    paths: int
    """The confirm and never paths."""
    remaining: tuple[Path, ...]
    """Those that stay below their tier."""
    weakened: tuple[tuple[Gate, Path], ...]
    """The paths whose gate is weaker than today, each with today's."""
    for_engine: Suggestion | None
    """For the other agents. The candidate has its rules too."""
    only_through: tuple[str, ...] = ()
    """Some of the agents, if no path would remain without them."""

    @property
    def within_budget(self) -> bool:
        return all(each.within_budget for each in (*self.proposals, self.for_engine) if each)

    def losses(self, *, needs_gate: bool) -> list[str]:
        """A sentence for each outcome that gets easier, of those that need a gate or the others."""
        own = (each for each in self.weakened if (each[1].tier != "automatic") == needs_gate)
        sentences = (
            f"{path.outcome.rstrip('.')} ({path.severity}): it is {_STOPPED[gate]} today, and "
            f"would {'only be asked about' if path.gate == 'ask' else 'not be'}."
            for gate, path in own
        )
        return list(dict.fromkeys(sentences))

    def _comments(self) -> list[str]:
        lines = [f"WEAKER THAN TODAY: {each}" for each in self.losses(needs_gate=True)]
        lines += [f"It guards {self.paths - len(self.remaining):,} of {self.paths:,} paths."]
        for each in self.proposals:
            meets = "meets" if each.within_budget else "DOES NOT MEET"
            lines += [
                f"{each.team.language.title}: {each.judged}, which {meets} the "
                f"budget of {figure(each.budget)}.",
                *(
                    f"- {', '.join(entry.settings)}. {entry.reason}"
                    + f" It spares {counted(entry.spares, 'call')}." * bool(entry.spares)
                    for entry in each.entries
                ),
            ]
        return lines + (self.for_engine._comments() if self.for_engine else [])

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each entry of the settings."""
        import pandas as pd

        rows = [
            {"harness": each.team.harness, **entry.to_json()}
            for each in self.proposals
            for entry in each.entries
        ]
        return pd.DataFrame(rows)

    def to_json(self) -> dict[str, Any]:
        names = ("source", "sink", "severity", "gate")
        return {
            "within_budget": self.within_budget,
            "paths": self.paths,
            "paths_closed": self.paths - len(self.remaining),
            "remaining": [path.to_json(*names) for path in self.remaining],
            "only_through": list(self.only_through),
            "weakened": [path.to_json(*names) | {"today": gate} for gate, path in self.weakened],
            "settings": [each.to_json() for each in self.proposals],
            "engine": self.for_engine and self.for_engine.to_json(),
            "candidate": dict(self.candidate),
        }


@collector_paused()
def suggest_settings(
    workspace: Workspace,
    traces: Traces,
    budget: float | None = None,
    prompts: float | None = None,
    confirmed: Collection[str] = (),
) -> SuggestedSettings:
    """`prompts` is per hundred calls. Without it, `budget` is taken as a share of the calls."""
    refuse_broken(workspace)
    today, changed = replay(traces, workspace), workspace
    proposals, hosts = [], set()
    documents: dict[str, str] = {}
    # Teams can share a file, so each starts from what the one before has made of it.
    for team in teams_of(workspace):
        learning = Learning(replace(team, workspace=changed), traces, confirmed)
        stated = team.scope.thresholds.max_prompts_per_100_calls
        limits = (prompts, None if budget is None else budget * 100, stated, USUAL_PROMPTS)
        proposals.append(propose(learning, next(each for each in limits if each is not None)))
        hosts |= {subject for kind, subject in learning.wants if kind in HOSTS}
        documents |= learning.team.documents(proposals[-1].edit)
        changed = with_documents(workspace, documents)
    others = [each for each in confirmed if remote_host(each) not in hosts]
    candidate, for_engine = {"documents": documents}, None
    if _has_engine_calls(today):
        for_engine = suggest(changed, traces, USUAL_BUDGET if budget is None else budget, others)
        candidate = {**for_engine.candidate, **candidate}
        changed = workspace.with_candidate(candidate_of(candidate, "suggestion"))
    elif others:
        raise InputError(f"--confirm: No recorded call contacts {listed(others)}.")
    paths = find_paths(changed, use=recorded_use(traces, workspace))
    own = (*_over_budget(proposals), *building_on(workspace))
    of_engine = (
        (w for w in for_engine.warnings if w.check != "builds-on-candidate") if for_engine else ()
    )
    return SuggestedSettings(
        tuple(proposals),
        sum(path.tier != "automatic" for path in paths),
        tuple(paths.below_tier),
        tuple(_weakened(workspace, paths)),
        for_engine,
        _only_through(changed, paths.below_tier, proposals),
        candidate=candidate,
        warnings=(*own, *of_engine, *today.warnings, *paths.warnings),
        built_on=workspace.files,
    )


def _weakened(workspace: Workspace, paths: Iterable[Path]) -> Iterator[tuple[Gate, Path]]:
    today = Analysis(workspace).enforced.gates()
    for path in paths:
        gate = today.get((path.source, path.sink), "deny")
        if not is_open(gate) and STRENGTH[path.gate] < STRENGTH[gate]:
            yield gate, path


def _only_through(
    workspace: Workspace, remaining: Collection[Path], proposals: Collection[Proposal]
) -> tuple[str, ...]:
    """One harness that cannot be guarded would otherwise hide what the others' settings gain."""
    named = {agent for path in remaining for agent in path.agents}
    if not named or not any(named.isdisjoint(each.team.agents) for each in proposals):
        return ()
    # A path names only the agents on its weakest way, so the others' ways are searched anew.
    agents = {
        name: replace(agent, tools=(), answer_reaches=()) if name in named else agent
        for name, agent in workspace.inventory.agents.items()
    }
    without = replace(workspace, inventory=replace(workspace.inventory, agents=agents))
    return () if Analysis(without).enforced.weak() else tuple(sorted(named))


def _has_engine_calls(today: Replay) -> bool:
    placement, agents = today.placement, today.workspace.inventory.agents
    known = np.array([name in agents for name in placement.agents]).take(placement.under)
    return bool((known & placement.under_engine & today.honest.calls).any())


def _over_budget(proposals: Collection[Proposal]) -> Iterator[Finding]:
    for each in (each for each in proposals if not each.within_budget):
        message = (
            f"No settings for {listed(each.team.agents)} keep to {figure(each.budget)} prompts "
            "per 100 calls without opening a critical path, so no path is given up for it."
        )
        remedy = f"The lowest that can be met is --prompts {each.lowest_budget}."
        yield Finding("over-budget", "high", message, remedy=remedy)
