"""Tool names, in rules and in taint lists, that do not name what their author meant."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from threatmodel.core.errors import nearest
from threatmodel.core.findings import Finding
from threatmodel.core.terms import Severity
from threatmodel.core.words import listed
from threatmodel.policy.globs import fits, is_literal
from threatmodel.policy.languages.interface import Subject
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.rules import tool_globs
from threatmodel.runtimes.harness import harness
from threatmodel.workspace.departments.model import SHELL_STANDS_IN_FOR, Inventory
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Layer, ScopeKey, chain


class ToolNames:
    """The tools that are known to exist: the harness's own, the inventory's and the traces'."""

    def __init__(self, workspace: Workspace, recorded: Iterable[str] = ()) -> None:
        self._workspace = workspace
        self._known, self._by_lower_case = _known_tools(workspace.inventory, tuple(recorded))

    def in_rule(self, subject: Subject) -> Iterator[Finding]:
        rule = subject.rule
        globs = tool_globs(rule)
        for glob in globs:
            if glob in self._known or _fits_any(glob, self._known):
                continue
            meant = [
                self._by_lower_case[n] for n in self._fitting(glob.lower(), self._by_lower_case)
            ]
            if missed := [name for name in meant if not fits(globs, name)]:
                message = f"In {rule.name}, '{glob}' does not match {listed(missed)}: case matters."
                remedy = "Spell it as the engine receives it."
                yield subject.finding("tool-case", "high", message, remedy, about=glob)
            elif not meant and self._workspace.inventory.tools:
                message = f"In {rule.name}, '{glob}' fits no tool of the inventory."
                yield subject.finding(
                    "unknown-tool", "medium", message, _hint(glob, self._known), about=glob
                )

    def in_taint_lists(self) -> Iterator[Finding]:
        for key, layer in self._workspace.layers.items():
            if layer.taint_sources is None:
                continue
            scope = self._workspace.scope_at(key)
            yield from self._dropped(layer, scope.taint_sources)
            for name in sorted(scope.taint_sources.difference(self._by_lower_case)):
                where = f"In the taint sources of {layer.label}, '{name}'"
                if not is_literal(name):
                    message = f"{where} marks nothing: the plugin takes no globs."
                    yield _taint(layer, "never-matches", "high", message, "List each tool.", name)
                elif self._workspace.inventory.tools:
                    message = f"{where} is no tool of the inventory."
                    yield _taint(
                        layer, "unknown-tool", "medium", message, _hint(name, self._known), name
                    )

    def _dropped(self, layer: Layer, sources: frozenset[str]) -> Iterator[Finding]:
        layers = self._workspace.scope_at(layer.key).layers
        wider = (
            self._workspace.scope_at(layers[-2].key).taint_sources if layers[1:] else frozenset()
        )
        in_use = _in_use(self._workspace.inventory)[layer.key]
        if dropped := sorted((ENGINE.taint_sources | (wider & in_use)) - sources):
            yield _taint(
                layer,
                "taint-sources-dropped",
                "medium" if in_use.isdisjoint(dropped) else "high",
                f"The taint sources of {layer.label} replace the engine's list and any wider one, "
                f"so a session stays trusted after {listed(dropped, most=12, last='or')}.",
                "Repeat those names in the list.",
            )

    @staticmethod
    def _fitting(glob: str, names: Iterable[str]) -> Iterator[str]:
        return (name for name in names if fits((glob,), name))


@lru_cache(maxsize=1 << 12)
def _hint(name: str, known: frozenset[str]) -> str:
    guess = nearest(name[:100], sorted(known))
    return f"Did you mean '{guess}'?" if guess else "Correct it, or add it to the inventory."


@lru_cache(maxsize=2)
def _known_tools(
    inventory: Inventory, recorded: tuple[str, ...]
) -> tuple[frozenset[str], dict[str, str]]:
    """Their names, and the same by their lower case."""
    built_in = {tool.engine_name for tool in harness("claude-code").tools.values()}
    listed_tools = {tool.short_name for tool in inventory.tools.values()}
    known = {*built_in, *SHELL_STANDS_IN_FOR, *ENGINE.taint_sources, *listed_tools, *recorded}
    return frozenset(known), {name.lower(): name for name in sorted(known)}


@lru_cache(maxsize=2)
def _in_use(inventory: Inventory) -> dict[ScopeKey, set[str]]:
    """The tools that each scope's agents list."""
    found = defaultdict[ScopeKey, set[str]](set)
    for name, agent in inventory.agents.items():
        own = {tool.short_name.lower() for tool in inventory.tools_of(agent)}
        for key in chain(inventory, ("agent", name)):
            found[key] |= own
    return found


@lru_cache(maxsize=1024)
def _fits_any(glob: str, names: frozenset[str]) -> bool:
    return any(fits((glob,), name) for name in names)


def _taint(
    layer: Layer, check: str, severity: Severity, message: str, remedy: str, *subject: str
) -> Finding:
    place = layer.stated("taint_sources").location
    scope = layer.scope_name
    return Finding(
        check, severity, message, ("taint_sources", *subject), None, scope, place, remedy
    )
