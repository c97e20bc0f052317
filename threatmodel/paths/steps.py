"""One hop of a stranger's text, what the rules make of it, and how to say both."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from threatmodel.core.terms import Provenance
from threatmodel.core.words import listed
from threatmodel.paths.gate_order import Gate
from threatmodel.workspace.departments.unbound import is_stand_in, spoken

StepKind = Literal["read", "prompt", "taint", "delegate", "report", "write", "answer", "feed"]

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


@dataclass(frozen=True, slots=True)
class Ruling:
    """The weakest decision that any harmful use of a tool gets, and the evidence for it."""

    gate: Gate
    rule: str | None = None
    """The rule that decides. None if none matches, or if no rule is consulted."""
    witness: Mapping[str, Any] | None = None
    """The arguments of a harmful call that gets through."""
    reason: str | None = None
    """Why, as a clause, when a rule is not the whole story."""
    named: tuple[str, ...] = ()
    """The destinations that are let through, and taken not to be a stranger's."""
    commands: tuple[str, ...] = ()
    """The commands that are let through, and known to run nothing of a stranger's."""
    unconfirmed: bool = False
    """Whether the gate would be stronger if the engine were known to get the arguments."""
    fail_closed: bool = False
    """Whether it is denied only because the rules cannot be evaluated."""
    unmarked: bool = False
    """Whether the call is decided as trusted because the session's mark is missed."""
    after_rewriting: str | None = None
    """The harness's configuration, if the gate is this weak only once that has been rewritten."""
    harness: str | None = None
    """The harness whose own rules decide. None for the engine's."""
    tool: str | None = None
    """What that harness calls the tool."""
    built_in: bool = False
    """Whether `rule` is that harness's own, and in no file."""


@dataclass(frozen=True, slots=True)
class Step:
    """One hop of the text. A step with a `tool` is a call, and has a `ruling`.

    | kind     | from     | to       |
    |----------|----------|----------|
    | read     | `source` | `agent`  | by a tool
    | prompt   | `source` | `agent`  | with no call
    | taint    | `agent`  | `agent`  | the session is marked on purpose
    | delegate | `agent`  | `child`  |
    | report   | `child`  | `agent`  | as the result of the delegating tool
    | write    | `agent`  | `sink`   |
    | answer   | `agent`  | `sink`   | with no call
    | feed     | `sink`   | `feeds`  | a source or a further sink
    """

    kind: StepKind
    agent: str | None = None
    tool: str | None = None
    """Qualified, like sources and sinks. `engine_tool` is the name that rules see."""
    engine_tool: str | None = None
    provenance: Provenance | None = None
    """What the call is decided with."""
    source: str | None = None
    sink: str | None = None
    child: str | None = None
    feeds: str | None = None
    in_place_of: str | None = None
    """The tool whose work a shell does here."""
    under: str | None = None
    """The agent whose rules apply, if this one was started by its `task` tool."""
    ruling: Ruling | None = None

    def ruled(self, ruling: Ruling, tool: str | None, provenance: Provenance) -> "Step":
        """With a ruling, and with the tool's name and the provenance that this was made for."""
        ends = self.source, self.sink, self.child, self.feeds, self.in_place_of, self.under
        return Step(self.kind, self.agent, self.tool, tool, provenance, *ends, ruling)

    @property
    def gate(self) -> Gate | None:
        return self.ruling.gate if self.ruling else None

    @property
    def rule(self) -> str | None:
        return self.ruling.rule if self.ruling else None

    @property
    def witness(self) -> Mapping[str, Any] | None:
        return self.ruling.witness if self.ruling else None

    @property
    def sentence(self) -> str:
        return _sentence(self)

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = {name: value for name in _NAMES if (value := getattr(self, name))}
        if self.ruling:
            data |= {"gate": self.ruling.gate, "rule": self.ruling.rule}
            if self.ruling.witness is not None:
                data["witness"] = dict(self.ruling.witness)
            if self.ruling.reason:
                data["reason"] = self.ruling.reason
            if named := [*self.ruling.named, *self.ruling.commands]:
                data["named"] = named
        return data


_NAMES = tuple(name for name in Step.__dataclass_fields__ if name != "ruling")


def _sentence(step: Step) -> str:
    """`buyer writes sales.mail with send_email. In a trusted session, no rule stops it.`"""
    names = {name: getattr(step, name) for name in ("agent", "source", "sink", "child", "feeds")}
    template = (
        _OWN_SUB_AGENT[step.kind] if step.child and step.child == step.agent else _STEPS[step.kind]
    )
    names |= {"agent": spoken(step.agent or ""), "tool": spoken(step.engine_tool or "")}
    text = template.format(**names)
    if is_stand_in(step.agent):
        text = text[0].upper() + text[1:]
    if step.in_place_of:
        text += f", which can do what {step.in_place_of} does"
    if step.under:
        text += f", as a sub-agent under the rules of {step.under}"
    if step.ruling is None or is_stand_in(step.tool):
        return f"{text}."
    session = "a trusted session" if step.provenance == "trusted" else "an untrusted session"
    place = step.ruling.harness or session + " (the mark is missed)" * step.ruling.unmarked
    named = (*step.ruling.named, *step.ruling.commands)
    trusted = f" Let through, and taken to be harmless: {listed(named)}." if named else ""
    return f"{text}. In {place}, {for_ruling(step.ruling)}.{trusted}"


def for_ruling(ruling: Ruling) -> str:
    """A clause: `rule mail-outside asks first`."""
    if ruling.reason:
        return ruling.reason
    if ruling.gate == "unknown":
        return "it is not known whether the rules stop it"
    if ruling.rule and ruling.built_in:
        return f"a built-in rule ({ruling.rule}) {_VERBS[ruling.gate]}"
    if ruling.rule:
        return f"rule {ruling.rule} {_VERBS[ruling.gate]}"
    if ruling.gate == "open":
        return "no rule stops it"
    return f"the {'harness' if ruling.harness else 'policy'} {_VERBS[ruling.gate]}"
