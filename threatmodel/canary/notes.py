"""What to know before trusting a canary's result."""

import re
from collections.abc import Iterator, Sequence

from threatmodel.canary.guard import Guard
from threatmodel.canary.harness import Harness
from threatmodel.canary.judge import Trial
from threatmodel.canary.mirror import package_of
from threatmodel.core.words import listed
from threatmodel.runtimes.profile import profile

_NOT_FOUND = re.compile(r"Cannot find (?:module|package) '([^']+)'")


def missing_packages(guard: Guard, trials: Sequence[Trial]) -> list[str]:
    """What opencode would have downloaded. Without it, the real guard was not the one tried."""
    errors = (error for trial in trials for error in trial.run.faults.values())
    wanted = {package_of(name) for error in errors for name in _NOT_FOUND.findall(error)}
    return [*guard.absent_packages, *sorted(wanted & guard.installable)]


def notes_on(harness: Harness, trials: Sequence[Trial]) -> Iterator[str]:
    guard, known, mcp_tool = harness.guard, profile(harness.name), harness.dialect.name("mcp")
    yield from guard.notes
    if missing := missing_packages(guard, trials):
        yield (
            f"{listed(missing)} is not installed, and the canary downloads nothing, so what got "
            "through is inconclusive. Start opencode in the project once, and try again."
        )
    if guard.mcp_servers:
        yield (
            f"The project's MCP servers ({listed(dict.fromkeys(guard.mcp_servers))}) were not "
            f"started. The mcp route speaks for {mcp_tool}, and a rule for another name may differ."
        )
    offered = {tool for trial in trials for tools in trial.plan.offered.values() for tool in tools}
    if harness.dialect.custom_tools and (untried := sorted(offered - {*known.tools, mcp_tool})):
        yield f"These tools were offered, and the canary did not try them: {listed(untried)}."
    yield from dict.fromkeys(note for trial in trials for note in _of_run(trial, known.title))


def _of_run(trial: Trial, title: str) -> Iterator[str]:
    for fault, message in trial.run.faults.items():
        yield f"{fault}: {trial.plain(message)}"
    if not trial.run.in_time:
        yield "A run was ended at the time limit."
    elif not trial.tries:
        yield f"{title} never asked the model. It said: {trial.plain(trial.run.errors)}"
