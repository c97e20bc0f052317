"""Which of the inventory's agents made each call, going by their `in_traces` names."""

import re
from collections.abc import Callable, Hashable
from dataclasses import replace
from fnmatch import fnmatchcase
from weakref import WeakKeyDictionary

import polars as pl

from threatmodel.core.errors import InputError
from threatmodel.traces.table import Traces
from threatmodel.workspace.departments.model import Inventory

_KEPT_EACH = 4
_ROOTED = re.compile(r"/|[a-z]:")
# None means the traces themselves: a value that referred to its weak key would keep it alive.
_DERIVED: WeakKeyDictionary[Traces, dict[Hashable, Traces | None]] = WeakKeyDictionary()


def derived(traces: Traces, how: Hashable, derive: Callable[[], Traces]) -> Traces:
    """Caches `derive()`. Replay's own caches are keyed by the object, so it must be reused."""
    kept = _DERIVED.setdefault(traces, {})
    if how in kept:
        kept[how] = kept.pop(how)
    else:
        result = derive()
        kept[how] = None if result is traces else result
        if len(kept) > _KEPT_EACH:
            del kept[next(iter(kept))]
    found = kept[how]
    return traces if found is None else found


def naming(inventory: Inventory) -> Hashable:
    """Every agent's names in traces, as a cache key."""
    return tuple((name, agent.in_traces) for name, agent in inventory.agents.items())


def with_agents(traces: Traces, inventory: Inventory) -> Traces:
    """An agent's own name counts first, then its ids, services, project folders and harnesses."""
    ids, services, projects = (_claims(inventory, k) for k in ("agents", "services", "projects"))
    harnesses = {name for each in inventory.agents.values() for name in each.in_traces.harnesses}
    in_harness = {name: _claims(inventory, "projects", name) for name in sorted(harnesses)}
    if not (ids or services or projects or harnesses):
        return traces

    def rename() -> Traces:
        agent = pl.col("agent")
        # A session stays with the folder that it began in, wherever its shell goes later.
        project = pl.col("project").drop_nulls().first().over("session")
        folders = traces.calls["project"].drop_nulls().unique().to_list()
        harness = pl.col("harness").cast(pl.String)

        def by_folder(claims: dict[str, str]) -> pl.Expr:
            owners = {folder: _owner(folder, claims) for folder in folders}
            return _looked_up(project.cast(pl.String), {k: v for k, v in owners.items() if v})

        named = pl.coalesce(
            pl.when(agent.is_in(list(inventory.agents))).then(agent),
            _looked_up(agent.str.to_lowercase(), ids),
            _looked_up(pl.col("service").cast(pl.String).str.to_lowercase(), services),
            *(pl.when(harness == name).then(by_folder(own)) for name, own in in_harness.items()),
            by_folder(projects),
            _looked_up(harness, _claims(inventory, "harnesses")),
            agent,
        )
        calls = traces.calls.with_columns(agent=named)
        same = calls["agent"].equals(traces.calls["agent"])
        return traces if same else replace(traces, calls=calls)

    return derived(traces, naming(inventory), rename)


def _looked_up(column: pl.Expr, owners: dict[str, str]) -> pl.Expr:
    if not owners:
        return pl.lit(None, pl.String)
    return column.replace_strict(owners, default=None, return_dtype=pl.String)


def _claims(inventory: Inventory, kind: str, harness: str | None = None) -> dict[str, str]:
    """Each name of one kind, with the agent that lists it."""
    owners: dict[str, str] = {}
    for agent in inventory.agents.values():
        names = agent.in_traces
        if kind == "projects" and harness not in (names.harnesses or [None]):
            continue
        for name in () if kind == "harnesses" and names.projects else getattr(names, kind):
            key = _folder(name) if kind == "projects" else name.lower()
            if owners.setdefault(key, agent.name) != agent.name:
                raise InputError(
                    f"'{name}' is under in_traces of both {owners[key]} and {agent.name}, "
                    "so its calls could be either's. Keep it under one.",
                    agent.location,
                )
    return owners


def _folder(path: str) -> str:
    return path.replace("\\", "/").lower().rstrip("/") or "/"


def _owner(project: str, owners: dict[str, str]) -> str | None:
    """The agent with the nearest folder that holds `project`."""
    parts = _folder(project).split("/")
    longest_first = sorted(owners, key=len, reverse=True)
    for depth in range(len(parts), 0, -1):
        folder = "/".join(parts[:depth]) or "/"
        if found := next((each for each in longest_first if _is_folder(folder, each)), None):
            return owners[found]
    return None


def _is_folder(folder: str, written: str) -> bool:
    glob = written.replace("[", "[[]")
    if _ROOTED.match(written):
        return fnmatchcase(folder, glob)
    # Each person has another home, so `~/shop` and `shop` fit a folder of that name anywhere.
    return fnmatchcase(f"/{folder}", "*/" + glob.removeprefix("~/").removeprefix("./"))
