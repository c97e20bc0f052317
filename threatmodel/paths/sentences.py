"""Paths in words that a department lead can read."""

from typing import TYPE_CHECKING

from threatmodel.core.words import listed
from threatmodel.paths.gate_order import is_open

if TYPE_CHECKING:
    from threatmodel.paths.model import Path, Ruling, Step

_STEPS = {
    "read": "{agent} reads {source} with {tool}",
    "prompt": "{source} arrives in the prompt of {agent}, where nothing can mark it",
    "taint": "{agent} is told to get its own session marked, because the rules are looser then",
    "delegate": "{agent} hands the text to {child} with {tool}, and {child} starts clean",
    "report": "{child} passes the text back to {agent} as the result of {tool}",
    "write": "{agent} writes {sink} with {tool}",
    "answer": "The answer of {agent} reaches {sink} with no tool call, so no rule applies",
    "feed": "{sink} feeds {feeds} with no agent in between",
}
_OWN_SUB_AGENT = {
    "delegate": "{agent} hands the text to a sub-agent with {tool}. That has the same tools, and "
    "starts clean",
    "report": "A sub-agent passes the text back to {agent} as the result of {tool}",
}
_VERBS = {"open": "allows it", "ask": "asks first", "deny": "denies it"}


def for_step(step: "Step") -> str:
    """`buyer writes sales.mail with send_email. In a trusted session, no rule stops it.`"""
    names = {name: getattr(step, name) for name in ("agent", "source", "sink", "child", "feeds")}
    template = (
        _OWN_SUB_AGENT[step.kind] if step.child and step.child == step.agent else _STEPS[step.kind]
    )
    text = template.format(**names, tool=step.engine_tool)
    if step.in_place_of:
        text += f", which can do what {step.in_place_of} does"
    if step.under:
        text += f", as a sub-agent under the rules of {step.under}"
    if step.ruling is None:
        return f"{text}."
    session = "a trusted" if step.provenance == "trusted" else "an untrusted"
    missed = " (the mark is missed)" if step.ruling.unmarked else ""
    named = (*step.ruling.named, *step.ruling.commands)
    trusted = f" Let through, and taken to be harmless: {listed(named)}." if named else ""
    return f"{text}. In {session} session{missed}, {for_ruling(step.ruling)}.{trusted}"


def for_ruling(ruling: "Ruling") -> str:
    """A clause: `rule mail-outside asks first`."""
    if ruling.reason:
        return ruling.reason
    if ruling.gate == "unknown":
        return "it is not known whether the rules stop it"
    if ruling.rule:
        return f"rule {ruling.rule} {_VERBS[ruling.gate]}"
    return "no rule stops it" if ruling.gate == "open" else f"the policy {_VERBS[ruling.gate]}"


def for_path(path: "Path") -> str:
    """Who writes where, what comes of it, and what stands in the way."""
    verb = "can" if is_open(path.gate) else "could"
    return (
        f"{path.outcome.rstrip('. ')}: a {path.start.written_by}'s text in {path.source} "
        f"{verb} cause this through {listed(path.agents, 4)}, {_obstacle(path)}."
    )


def _obstacle(path: "Path") -> str:
    if path.gate == "open":
        rulings = [step.ruling for step in path.steps if step.ruling]
        if rewritten := [each.after_rewriting for each in rulings if each.after_rewriting]:
            return f"once an agent is made to switch its rules off in {rewritten[0]}"
        if any(each.gate == "ask" for each in rulings):
            return "and the only ask is on a step that looks honest"
        return "and nobody is asked"
    if path.gate == "unknown":
        return "and nothing is known to stop it"
    if path.gate == "ask":
        asked = f"but {path.end.approver or 'someone'} is asked first"
        return asked if path.meets_tier else f"{asked}, though it should never be possible"
    return "but it is blocked" + (", though only by a fault in the policy" * path.fails_closed)
