"""What a result keeps for later, and what has changed since an earlier one."""

import datetime
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

import msgspec

from threatmodel.core.findings import Finding
from threatmodel.core.masking import mask
from threatmodel.core.words import listed
from threatmodel.paths.gate_order import STRENGTH, Gate
from threatmodel.verdict.case import Case
from threatmodel.verdict.interrupted_share import Load, percent
from threatmodel.verdict.verdicts import Verdict
from threatmodel.workspace.departments.versions import read_json

_MOST_BYTES = 512 * 1024 * 1024
_SOON = datetime.timedelta(days=30)


class State(msgspec.Struct, frozen=True):
    """Stored as pairs, because masking hides values under keys like `passwords`."""

    entries: dict[str, list[tuple[str, str]]]
    """For each kind of entry, each name with what matters about it, in words."""
    gates: list[tuple[str, Gate]]


class Earlier(msgspec.Struct, frozen=True):
    """The part of a check's JSON that a later check reads."""

    version: Literal[1]
    date: datetime.date
    scope: str | None
    verdict: Verdict
    load: Load
    state: State


def read_earlier(path: Path) -> Earlier:
    return read_json(path, Earlier, "a result from 'check --save'", _MOST_BYTES)


def state_of(case: Case, accepted: Mapping[str, str]) -> State:
    """`accepted` has a few words for each accepted finding's id."""
    inventory = case.workspace.inventory
    agents = [inventory.agents[name] for name in case.agents]
    limits = case.workspace.scope_at(case.key).thresholds
    entries: dict[str, Mapping[str, str]] = {
        "agent": {agent.name: agent.origin for agent in agents},
        "tool": {f"{tool} of {agent.name}": "listed" for agent in agents for tool in agent.tools},
        "source": {
            name: f"written by {source.written_by}"
            for name, source in inventory.sources.items()
            if source.department in case.departments
        },
        "sink": {
            name: f"{sink.severity}, tier {sink.tier}"
            for name, sink in inventory.sinks.items()
            if sink.department in case.departments
        },
        "threshold": {
            "max_interrupted": percent(limits.max_interrupted),
            "max_prompts_per_100_calls": f"{limits.max_prompts_per_100_calls:g}"
            if limits.per_call
            else "none",
            "min_sessions": str(limits.min_sessions),
            "min_days": str(limits.min_days),
            "max_age_days": str(limits.max_age_days),
        },
        "review": {each.label: f"due {each.review_due}" for each in case.layers if each.review_due},
        "acceptance": accepted,
    }
    return State(
        {kind: [(mask(k), mask(v)) for k, v in each.items()] for kind, each in entries.items()},
        [(mask(f"{path.source} to {path.sink}"), path.gate) for path in case.pairs],
    )


def changes(case: Case, now: State, load: Load, earlier: Earlier) -> Iterator[Finding]:
    gates = dict(earlier.state.gates)
    for name, gate in now.gates:
        was = gates.get(name)
        if was is None and STRENGTH[gate] < STRENGTH["ask"]:
            yield Finding(
                "path-opened", "high", f"The path from {name} is new, and {gate}.", (name,)
            )
        elif was and gate != was:
            weaker = STRENGTH[gate] < STRENGTH[was]
            check = "path-opened" if weaker else "path-tightened"
            message = f"The path from {name} went from {was} to {gate}."
            yield Finding(check, "high" if weaker else "low", message, (name,))
    for kind, entries in now.entries.items():
        before = dict(earlier.state.entries.get(kind, ()))
        if kind == "threshold":
            # Nobody can add a threshold. One that the earlier result lacks did not exist then.
            before = dict(entries) | before
        yield from _entries(kind, before, dict(entries))
    if (prompts := load.prompts) and (were := earlier.load.prompts):
        if str(prompts) != str(were):
            rose = prompts.per_100_calls > 1.1 * were.per_100_calls
            message = f"The load went from {were} to {prompts}."
            yield Finding("load-moved", "medium" if rose else "low", message)
    elif load.share != earlier.load.share:
        message = f"Interrupted sessions went from {earlier.load} to {load}."
        rose = (load.share or 0) > earlier.load.interval[1]
        yield Finding("load-moved", "medium" if rose else "low", message)
    for layer in case.layers:
        if layer.review_due and layer.review_due <= case.date + _SOON:
            message = f"The review of {layer.label} falls due on {layer.review_due}."
            yield Finding("review-due", "medium", message, (layer.label,))


def _entries(kind: str, before: dict[str, str], now: dict[str, str]) -> Iterator[Finding]:
    for change, names in {
        "added": [name for name in now if name not in before],
        "removed": [name for name in before if name not in now],
        "changed": [
            f"{name} (was {before[name]}; now {value})"
            for name, value in now.items()
            if before.get(name, value) != value
        ],
    }.items():
        if names:
            message = f"{kind.capitalize()}s {change}: {listed(names, 30)}."
            yield Finding(f"{kind}s-{change}", "medium", message)
