"""The gate that advice must put in front of a sink."""

from typing import Literal

from threatmodel.workspace.departments.model import Sink

Stop = Literal["ask", "deny"]


def is_vital(sink: Sink) -> bool:
    """Whether no budget is a reason to give it up."""
    guards_others = sink.harness_config or sink.credentials or sink.permissions
    return sink.severity == "critical" or sink.tier == "never" or guards_others


def gate_needed(sink: Sink) -> Stop | None:
    if sink.tier == "never":
        return "deny"
    # An agent that can rewrite its own configuration loses every other gate.
    return "ask" if sink.tier == "confirm" or sink.harness_config else None
