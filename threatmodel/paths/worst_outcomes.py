"""The worst that a stranger's text can cause in a workspace."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache, partial

from threatmodel.core.findings import Finding
from threatmodel.core.memory import collector_paused
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.assumptions import read_assumptions
from threatmodel.paths.caveats import assumptions_of, blind_spots, unconfirmed_arguments
from threatmodel.paths.crossings import Crossings
from threatmodel.paths.ladder import check_ladder
from threatmodel.paths.model import Controlled, Harnessed, Path, Paths
from threatmodel.paths.pairs import Pairs
from threatmodel.paths.seen import NO_TRACES, RecordedUse
from threatmodel.policy.languages.native import Confinement
from threatmodel.workspace.departments.model import Inventory
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.settings import Control, Sandbox


@collector_paused()
def find_paths(
    workspace: Workspace,
    scope: str | None = None,
    assume: str | Iterable[str] = (),
    use: RecordedUse = NO_TRACES,
) -> Paths:
    """Every source-to-sink pair, gated as if `scope`, or else every scope, were enforced.

    `assume` names what else goes wrong: see `assumptions.ASSUMPTIONS`. `use` orders equally
    severe paths.
    """
    pairs = Pairs(Analysis(workspace, scope, read_assumptions(assume)), use)
    return paths_of(pairs, pairs.ranked())


def paths_of(pairs: Pairs, chosen: Sequence[Path]) -> Paths:
    """Some of the pairs, with all that a result says beside them."""
    analysis = pairs.analysis
    workspace = analysis.workspace
    kind, name = workspace.find_scope(analysis.scope)
    # A department may be typed in any case, and views compare the scope with real names.
    scope = name if kind == "department" else analysis.scope
    return Paths(
        chosen,
        Crossings(workspace, analysis.enforced).among,
        scope,
        tuple(sorted(analysis.assumed)),
        tuple(assumptions_of(workspace, scope, analysis.assumed)),
        _controls(workspace),
        cache(partial(check_ladder, workspace, analysis.graph)),
        path_warnings(pairs),
        candidates=tuple(workspace.candidates),
        harnesses=_harnesses(workspace),
        use=pairs.use,
    )


def path_warnings(pairs: Pairs) -> tuple[Finding, ...]:
    workspace = pairs.analysis.workspace
    return (
        *workspace.warnings,
        *_blind_spots(workspace.inventory),
        *unconfirmed_arguments(pairs.ranked(pairs.awaiting_arguments).columns),
    )


@lru_cache(maxsize=2)
def _blind_spots(inventory: Inventory) -> tuple[Finding, ...]:
    return tuple(blind_spots(inventory))


def _controls(workspace: Workspace) -> tuple[Controlled, ...]:
    agents: dict[tuple[Control, Sandbox | None, bool | None], list[str]] = defaultdict(list)
    for name in workspace.inventory.agents:
        if (scope := workspace.scope(name)).engine:
            agents[scope.control, scope.sandbox, workspace.sees_arguments(name)].append(name)
    return tuple(Controlled(tuple(names), *setting) for setting, names in agents.items())


def _harnesses(workspace: Workspace) -> tuple[Harnessed, ...]:
    agents: dict[tuple[str, str | None, Confinement | None, str | None], list[str]] = defaultdict(
        list
    )
    for scope in map(workspace.scope, workspace.inventory.agents):
        for language, _ in scope.obeyed:
            box = language.confinement(scope.context)
            mode, unchosen = scope.context.permission_mode, language.unchosen_mode(scope.context)
            agents[language.title, mode, box, unchosen].append(scope.name)
    return tuple(Harnessed(tuple(names), *setting) for setting, names in agents.items())
