"""The order of gates, and what each tier asks of them."""

from typing import Literal, get_args

from threatmodel.core.terms import Effect, Tier

Gate = Literal["open", "unknown", "ask", "deny"]

GATES: tuple[Gate, ...] = get_args(Gate)
"""From the weakest to the strongest."""

STRENGTH: dict[Gate, int] = {gate: strength for strength, gate in enumerate(GATES)}

GATE_OF: dict[Effect, Gate] = {"allow": "open", "ask": "ask", "deny": "deny"}

NEEDS: dict[Tier, Gate] = {"automatic": "open", "confirm": "ask", "never": "deny"}
"""The weakest gate that satisfies each tier."""


def is_open(gate: Gate) -> bool:
    """Whether nothing is known to stand in the way. `unknown` counts as open."""
    return STRENGTH[gate] < STRENGTH["ask"]


def meets(gate: Gate, tier: Tier) -> bool:
    return STRENGTH[gate] >= STRENGTH[NEEDS[tier]]


def in_passing(gate: Gate) -> Gate:
    """A gate on a call that is not the harm itself. It looks honest, so an ask gets approved."""
    return "open" if gate == "ask" else gate
