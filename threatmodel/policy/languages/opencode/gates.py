"""The weakest decision that opencode's rules give to any harmful call of a tool."""

from collections.abc import Iterator
from dataclasses import replace

from threatmodel.core.terms import Effect
from threatmodel.policy.call import Call
from threatmodel.policy.conditions import ArgumentFits
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.globs import Globs, fits
from threatmodel.policy.languages.command_gates import Shell, command_gate
from threatmodel.policy.languages.harmful_files import harmful_files
from threatmodel.policy.languages.opencode.deciding import Deciding
from threatmodel.policy.languages.opencode.entries import OUTSIDE
from threatmodel.policy.languages.opencode.file_gates import files_to_try
from threatmodel.policy.languages.opencode.requests import EDITORS, OTHER_PATH, SUBMITS, key_of
from threatmodel.policy.languages.opencode.standing import Standing, is_stricter, ways_to
from threatmodel.policy.proofs.described import Shape
from threatmodel.policy.proofs.gates import Weakest, weakest
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.proofs.programs import PROGRAM
from threatmodel.policy.proofs.text_kinds import TooHard
from threatmodel.policy.rules import Rule

Gate = tuple[Weakest, Call | None]

WITHOUT_A_COMMAND = f"x='a[$({PROGRAM})]'; y=$((x))"
"""opencode finds no command in this line, and so consults no rule. bash runs the program."""

_WEAKEST_FIRST: tuple[Effect, ...] = ("allow", "ask")


def gate(standing: Standing, tool: str, harm: Harm, language: Deciding) -> Gate:
    """Through `task`, an agent can have any other make the call, under that one's rules alone."""
    found, call = _own_gate(standing, tool, harm, language)
    if tool == "task":  # A sub-agent starts no others.
        return found, call
    own = _bearing(standing, tool)
    for agent in sorted(language.agents, key=lambda name: (name != "general", name)):
        other = Standing.at(standing.ruleset, agent, standing.place.known)
        start = standing.decide(standing.call("task", subagent_type=agent)).effect
        if _rank(start) >= _rank(found.effect) or _bearing(other, tool) == own:
            continue
        theirs, their_call = _own_gate(other, tool, harm, language)
        if _rank(theirs.effect) < _rank(start):
            found, call = Weakest(start), None
        elif _rank(theirs.effect) < _rank(found.effect):
            found, call = theirs, their_call
    return found, call


def _rank(effect: Effect | None) -> int:
    return ("allow", None, "ask", "deny").index(effect)


def _bearing(standing: Standing, tool: str) -> list[tuple[Globs, Effect]]:
    steps = (*standing.steps(key_of(tool)), *standing.steps(OUTSIDE))
    return [(globs, rule.effect) for globs, rule in steps]


def _own_gate(standing: Standing, tool: str, harm: Harm, language: Deciding) -> Gate:
    if language.withholds(key_of(tool), standing.agent):
        return _confirmed(standing, "deny", _by_value(standing, tool, harm)[1])
    if tool == "bash":
        return _shell_gate(standing, harm)
    name = SUBMITS[tool] if tool in ("read", *EDITORS) else OTHER_PATH.get(tool, ("",))[0]
    on_path = [(key, globs) for key, globs in harm.when if name and fits((key,), name)]
    if tool in ("read", *EDITORS) or on_path:
        return _file_gate(standing, tool, name, on_path[0] if on_path else (name, ("*",)), harm)
    return _by_value(standing, tool, harm)


def shell_of(standing: Standing) -> Shell:
    steps = standing.steps("bash")
    unasked, asked = (
        tuple(glob for globs, rule in steps if rule.effect == effect for glob in globs)
        for effect in _WEAKEST_FIRST
    )
    last_allow = next(ways_to(steps, "allow"), None)
    stopped = last_allow.no if last_allow else ()
    return Shell(
        standing.ruleset, lambda line: standing.call("bash", command=line), unasked, asked, stopped
    )


def _shell_gate(standing: Standing, harm: Harm) -> Gate:
    """No pattern closes a shell that is offered at all. The rules give the plainer witnesses."""
    found, call = command_gate(shell_of(standing), harm)
    if found.effect == "allow":
        return found, call
    return _confirmed(standing, "allow", standing.call("bash", command=WITHOUT_A_COMMAND))


def _by_value(standing: Standing, tool: str, harm: Harm) -> Gate:
    """A tool that submits one argument as it is, or only a star, is the case of a whole call."""
    steps, name = standing.steps(key_of(tool)), SUBMITS.get(tool)
    rules = tuple(
        Rule(rule.id, rule.effect, (ArgumentFits(name, globs),) if name and at else ())
        for at, (globs, rule) in enumerate(steps)
        if name or fits(globs, "*")
    )
    found = weakest(RuleSet(rules), tool, harm=harm)
    if found.effect is None or found.witness is None:
        return found._replace(decision=None), None
    args = {name: "example", **found.witness} if name else found.witness
    confirmed, call = _confirmed(standing, found.effect, replace(standing.call(tool), args=args))
    return confirmed._replace(named=found.named), call


def _confirmed(standing: Standing, effect: Effect, call: Call | None) -> Gate:
    """A bound on the effect holds without a witness, but `allow` needs one."""
    if call and (decision := standing.decide(call)).effect == effect:
        return Weakest(effect, decision, call.args), call
    return Weakest(None if effect == "allow" else effect), None


def _file_gate(
    standing: Standing, tool: str, name: str, when: tuple[str, Globs], harm: Harm
) -> Gate:
    shape = next((shape for key, shape in harm.shapes if key == when[0]), Shape())
    harmful = harmful_files(when[1], shape, standing.place.top, standing.place.home)
    rest = harm._replace(when=tuple(each for each in harm.when if each != when))
    if tool in OTHER_PATH:
        own, (by_value, _) = None, _by_value(standing, tool, rest)
        if by_value.effect != "allow":  # The tool's own rule stops it, wherever it looks.
            return Weakest(by_value.effect), None
    else:
        own, by_value = standing.steps(key_of(tool)), weakest(RuleSet(), tool, harm=rest)

    def calls(effect: Effect) -> Iterator[Call]:
        for path in files_to_try(standing, own, harmful, effect):
            value = _patch(f"Add File: {path}\n+example") if tool == "apply_patch" else path
            yield replace(standing.call(tool), args={**(by_value.witness or {}), name: value})
        if tool == "apply_patch":
            yield from _moves(standing, harmful, effect)

    for effect in _WEAKEST_FIRST:
        try:
            call = next((c for c in calls(effect) if standing.decide(c).effect == effect), None)
        except TooHard:
            return _confirmed(standing, effect, None)
        if call:
            return _confirmed(standing, effect, call)
    return _confirmed(standing, "deny", next(calls("deny"), None))


def _moves(standing: Standing, harmful: Globs, effect: Effect) -> Iterator[Call]:
    """No `edit` rule sees where a patch moves a file to."""
    anywhere = harmful_files(
        ("*",), Shape(case_sensitive=True), standing.place.top, standing.place.home
    )
    for source in files_to_try(standing, standing.steps("edit"), anywhere, effect):
        if is_stricter(standing.decide(standing.call("write", filePath=source)).effect, effect):
            continue
        for target in files_to_try(standing, None, harmful, effect):
            change = f"Update File: {source}\n*** Move to: {target}\n@@\n-example\n+changed"
            yield standing.call("apply_patch", patchText=_patch(change))
        return


def _patch(change: str) -> str:
    return f"*** Begin Patch\n*** {change}\n*** End Patch"
