"""What lint finds in the rules as they are being typed, and what is new in that."""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from threatmodel.core.errors import InputError
from threatmodel.core.findings import Finding
from threatmodel.policy.globs import is_literal
from threatmodel.policy.rules import tool_globs
from threatmodel.rules.lint.all_checks import lint
from threatmodel.runtimes.harness import harnesses
from threatmodel.widgets.bench.state import Bench
from threatmodel.workspace.model import Workspace

_ALIKE = 0.85


class Linted(NamedTuple):
    new: tuple[Finding, ...] = ()
    """Those that the edits, or the typing, have brought."""
    old: tuple[Finding, ...] = ()
    unreadable: str = ""
    """Why the typed text could not be checked."""


class Linting:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._known: list[tuple[Workspace, tuple[Finding, ...]]] = []

    def now(self) -> Linted:
        try:
            typed = self._bench.as_typed()
        except InputError as error:
            return Linted(unreadable=str(error))
        self._known = [(w, self._findings(w)) for w in (self._bench.disk.workspace, typed)]
        (_, earlier), (_, found) = self._known
        before = {each.id for each in earlier}
        return Linted(
            tuple(each for each in found if each.id not in before),
            tuple(each for each in found if each.id in before),
        )

    def _findings(self, workspace: Workspace) -> tuple[Finding, ...]:
        for each, findings in self._known:
            if each is workspace:
                return findings
        found = [each for each in lint(workspace).findings if each.check != "no-rules"]
        told = {(each.rule, each.location) for each in found}
        return (*found, *(f for f in self._misspelt(workspace) if (f.rule, f.location) not in told))

    def _misspelt(self, workspace: Workspace) -> Iterator[Finding]:
        """Lint knows tools from the departments. Without them, the traces tell a slip."""
        replay = self._bench.replay
        recorded = frozenset(chain.from_iterable(replay.calls.tool_names if replay else ()))
        built_in = (each for harness in harnesses().values() for each in harness.tools.items())
        known = recorded.union(*((name, tool.engine_name) for name, tool in built_in))
        for rule in (rule for policy in workspace.policies for rule in policy.rules):
            for name in filter(is_literal, set(tool_globs(rule)) - known):
                for meant in _alike(name[:100], recorded):
                    message = f"In {rule.name}, '{name}' fits no recorded call."
                    yield rule.finding(
                        "unknown-tool", "medium", message, f"Did you mean '{meant}'?", name
                    )


@lru_cache(maxsize=4096)
def _alike(name: str, recorded: frozenset[str]) -> list[str]:
    return get_close_matches(name, recorded, 1, _ALIKE)
