"""Whether anything applies these rules in the harnesses where the agents run."""

from collections import defaultdict
from collections.abc import Iterator

from threatmodel.core.findings import Finding
from threatmodel.core.words import listed
from threatmodel.verdict.case import Case
from threatmodel.workspace.departments.model import Agent
from threatmodel.workspace.departments.runtime import profile_of

_WITH_PLUGIN = "opencode"
"""The one harness for which the engine has a plugin of its own."""


def harness_findings(case: Case) -> Iterator[Finding]:
    recorded = case.traffic.harnesses() if case.traffic else {}
    uncontrolled: dict[tuple[str, str], list[Agent]] = defaultdict(list)
    translated: set[str] = set()
    for agent in map(case.workspace.inventory.agents.__getitem__, case.involved):
        if case.enforced.scope(agent.name).mode != "enforce":
            continue
        in_traces, scope = recorded.get(agent.name, {}), case.workspace.scope(agent.name)
        ruled = {language.name for language, _ in scope.obeyed}
        # Paths credit each kind of rule in a scope, so each must be applied.
        covered = {_WITH_PLUGIN} if scope.engine else ruled
        expected = _runtime(agent) or min(ruled, default=_WITH_PLUGIN)
        for harness in sorted({*in_traces, expected} - covered):
            stated = in_traces.get(harness) or _is_stated(case, agent, harness)
            if not (scope.engine and stated):
                uncontrolled[agent.department, harness].append(agent)
            elif harness in in_traces:
                translated.add(harness)
    for (department, harness), agents in uncontrolled.items():
        names, remedy = listed(agent.name for agent in agents), None
        message = f"Nothing is known to apply these rules in {harness}, where {names} can run."
        if any(case.workspace.scope(agent.name).engine for agent in agents):
            message += (
                f" The engine's own plugin is for {_WITH_PLUGIN}, so enforcing may change nothing "
                "there."
            )
        else:
            remedy = "Add that harness's own rules. 'threatmodel export --to' can write them."
        if others := [agent.name for agent in agents if _runtime(agent) not in (None, harness)]:
            message += f" The inventory gives {listed(others)} another runtime."
        place = agents[0].location
        about = (harness,), None, department, place
        yield Finding("no-known-control", "high", message, *about, remedy)
    if translated:
        message = (
            f"Calls recorded in {listed(sorted(translated))} were translated for the rules. The "
            "answer holds only if the control there sends the engine the same names."
        )
        yield Finding("translated-traces", "medium", message)


def ignored_files(case: Case) -> Iterator[Finding]:
    """A file that stops its harness is told with the honest work."""
    for scope in map(case.workspace.scope, case.involved):
        for language, ruleset in scope.obeyed:
            own = (policy for _, policy in scope.documents if policy.language == language.name)
            for policy in () if ruleset.problems else own:
                for problem in policy.problems[:1]:
                    about, place = (policy.name,), problem.location
                    yield Finding(
                        "file-not-in-force", "high", problem.message, about, location=place
                    )


def _runtime(agent: Agent) -> str | None:
    """The agent's harness, under the name that traces give it."""
    profile = profile_of(agent.runtime)
    return (profile and profile.translated_by) or agent.runtime


def _is_stated(case: Case, agent: Agent, harness: str) -> bool:
    """Only `runs` says that there is a control. The other keys may be about another harness's."""
    stated = "runs" in case.workspace.scope(agent.name).control.stated
    return stated and _runtime(agent) in (None, harness)
