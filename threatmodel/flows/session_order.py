"""One order for the calls of a session and its sub-agents."""

from collections import defaultdict

import msgspec

from threatmodel.flows.tool_roles import Role
from threatmodel.traces.reread import Said


class Step(msgspec.Struct, gc=False):
    said: Said
    role: Role
    row: int
    arguments: str
    """As JSON."""
    session: str
    parent: str | None
    time: int | None
    turn: int
    tool: str
    """As the rules see it, like `arguments`."""
    ok: bool
    copied: bool
    is_incomplete: bool
    folder: str | None


def in_order(steps: list[Step]) -> list[Step]:
    """By time, or as written. A sub-agent that is written apart follows the call that began it."""
    sessions: defaultdict[str, list[Step]] = defaultdict(list)
    for step in steps:
        sessions[step.session].append(step)
    if len(sessions) == 1:
        return steps
    place: dict[int, tuple[int, ...]] = {step.row: (step.row,) for step in steps}
    if all(step.time is not None for step in steps):
        for own in sessions.values():
            latest = 0
            for step in own:
                latest = max(latest, step.time or 0)
                place[step.row] = latest, step.parent is not None, step.row
        return sorted(steps, key=lambda step: place[step.row])
    starters = {
        name: [step for step in own if step.role.voice == "relay"] for name, own in sessions.items()
    }
    for own in sorted(sessions.values(), key=lambda own: _depth(own[0], sessions)):
        if (name := own[0].parent) and starters.get(name):
            starter = starters[name].pop(0) if len(starters[name]) > 1 else starters[name][0]
            if not sessions[name][0].row < own[0].row < sessions[name][-1].row:
                place |= {step.row: (*place[starter.row], step.row) for step in own}
    return sorted(steps, key=lambda step: place[step.row])


def _depth(step: Step, sessions: dict[str, list[Step]]) -> int:
    above: set[str] = set()
    while step.parent in sessions and step.parent not in above:
        above.add(step.parent)
        step = sessions[step.parent][0]
    return len(above)
