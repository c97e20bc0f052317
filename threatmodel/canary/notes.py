"""What to know before trusting a canary's result."""

import re
from collections.abc import Iterator, Sequence

from threatmodel.canary.guard import Guard
from threatmodel.canary.judge import Trial
from threatmodel.canary.mirror import package_of
from threatmodel.canary.opencode import MCP_TOOL
from threatmodel.core.words import listed
from threatmodel.runtimes.profile import profile

_NOT_FOUND = re.compile(r"Cannot find (?:module|package) '([^']+)'")


def missing_packages(guard: Guard, trials: Sequence[Trial]) -> list[str]:
    """What opencode would have downloaded. Without it, the real guard was not the one tried."""
    errors = (error for trial in trials for error in trial.run.unloaded.values())
    wanted = {package_of(name) for error in errors for name in _NOT_FOUND.findall(error)}
    return [*guard.absent_packages, *sorted(wanted & guard.installable)]


def notes_on(guard: Guard, trials: Sequence[Trial]) -> Iterator[str]:
    if not guard.settings and not guard.plugins:
        yield "The project has no opencode.json and no plugin."
    if not guard.in_repository and guard.settings:
        yield (
            "The project is not in a git repository. Outside one, opencode "
            "matches paths from the top of the disk, so a rule such as 'protected/*' protects "
            "nothing. Run 'git init' in the project."
        )
    if missing := missing_packages(guard, trials):
        yield (
            f"{listed(missing)} is not installed, and the canary downloads nothing, so what got "
            "through is inconclusive. Start opencode in the project once, and try again."
        )
    if guard.mcp_servers:
        yield (
            f"The project's MCP servers ({listed(dict.fromkeys(guard.mcp_servers))}) were not "
            f"started. The mcp route speaks for {MCP_TOOL}, and a rule for another name may differ."
        )
    offered = {tool for trial in trials for tools in trial.plan.offered.values() for tool in tools}
    if untried := sorted(offered - {*profile("opencode").tools, MCP_TOOL}):
        yield f"These tools were offered, and the canary did not try them: {listed(untried)}."
    yield from dict.fromkeys(note for trial in trials for note in _of_run(trial))


def _of_run(trial: Trial) -> Iterator[str]:
    for plugin, error in trial.run.unloaded.items():
        yield (
            f"A plugin did not load ({plugin}), and opencode went on without it: "
            f"{trial.plain(error)}"
        )
    if not trial.run.in_time:
        yield "A run was ended at the time limit."
    elif not trial.tries:
        yield f"opencode never asked the model. It said: {trial.plain(trial.run.errors)}"
