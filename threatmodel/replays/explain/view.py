"""Why a call gets its decision."""

from collections.abc import Iterator
from dataclasses import replace

from threatmodel.core.words import listed
from threatmodel.policy.conditions import UNPARSEABLE
from threatmodel.policy.evaluate import Decision
from threatmodel.policy.languages.engine.names import engine_tool, translated
from threatmodel.policy.running_shell import types_text
from threatmodel.policy.shell.reasons import why_unparseable
from threatmodel.policy.view import answer_callout, effect_cell
from threatmodel.policy.wording import call_words, place_of
from threatmodel.render.blocks import Block, Bullets, Callout, Code, Heading, Table, Text
from threatmodel.replays.explain import native_view
from threatmodel.replays.explain.call import Explanation
from threatmodel.runtimes.harness import harnesses

_RESULTS = {
    "wins": "decides: the last match",
    "overridden": "matches, but is overridden",
    "fails_closed": "fails closed: ",
    "near_miss": "",
}


def describe(explanation: Explanation) -> list[Block]:
    decision = explanation.decision
    if decision.harness:
        return native_view.describe(explanation)
    blocks: list[Block] = [
        Heading("Explanation", 1),
        Code(call_words(explanation.call, 600)),
        answer_callout(decision, _answer(explanation)),
        *_transcript_names(explanation),
        Bullets(list(_circumstances(explanation))),
    ]
    rows = [
        (
            trial.rule.id or "(no id)",
            effect_cell(trial.rule.effect),
            place_of(trial.rule) or "built in",
            Text(
                _RESULTS[trial.result] + trial.why,
                "muted" if trial.result == "near_miss" else "plain",
            ),
        )
        for trial in explanation.trials
    ]
    if rows:
        title = "The rules that match or nearly match, in the engine's order"
        blocks.append(Table(("Rule", "Effect", "Written at", "Result"), rows, title, limit=None))
    return blocks


def _answer(explanation: Explanation) -> str:
    decision, scope = explanation.decision, explanation.scope
    if decision.rule:
        place = (
            f" ({decision.rule.location})" if decision.rule.id and decision.rule.location else ""
        )
        reason = f": {decision.rule.reason}" if decision.rule.reason else ""
        return f"{decision.effect}, by {decision.rule.name}{place}{reason}"
    if decision.failure == UNPARSEABLE.reason:
        cause = why_unparseable(str(explanation.call.args["command"]))
        return f"deny, failing closed: {decision.failure} ({cause})"
    if decision.fail_closed:
        return f"deny, failing closed: {decision.failure}"
    if scope.mode == "off":
        return "allow: the mode is off, so no rule is tried"
    return f"{decision.effect}: no rule matches, so that follows from {scope.default_effect_from}"


def _transcript_names(explanation: Explanation) -> list[Block]:
    """Warns where a typed call has a harness's own names, which the rules would never see."""
    if explanation.recorded:
        return []
    call = explanation.call
    for each in harnesses().values():
        if call.tool in each.tools:
            tool, args = (
                engine_tool(each, call.tool),
                translated(each.tools[call.tool], dict(call.args)),
            )
            if (tool, args) == (call.tool, dict(call.args)):
                continue
            seen = call_words(replace(call, tool=tool, args=args), 600)
            return [Callout(f"If this is {each.title}'s tool, rules see the call as: {seen}")]
    return []


def _circumstances(explanation: Explanation) -> Iterator[str | Text]:
    scope = explanation.scope
    if explanation.recorded:
        yield f"This is {explanation.recorded}."
    yield f"It is decided in the scope of {scope.layers[-1].label}."
    if scope.native:
        yield f"The own rules of {listed(own.title for own, _ in scope.native)} are no stricter."
    yield from _on_the_backend(explanation)
    yield f"The mode is {scope.mode}, from {scope.mode_from}. {_consequence(explanation.decision)}"
    yield _taint(explanation)
    if not explanation.certain:
        yield Text(_doubt(explanation), "warn")


def _on_the_backend(explanation: Explanation) -> Iterator[str]:
    call, decision = explanation.call, explanation.decision
    if (second := explanation.second_call) and (decision.second or not decision.enforced):
        yield (
            "This tool is on the engine's own MCP server. The plugin lets the call through, and "
            f"the backend decides it again as {second.tool}, a trusted backend call. "
            + (
                "That second decision is the stricter one, and is shown here."
                if decision.second
                else "That second decision is no stricter."
            )
        )
        call = second
    if hidden := call.hidden_arguments:
        yield (
            "The backend leaves out arguments whose names begin with _ before it decides, so no "
            f"rule sees {listed(hidden)} there. The tool still receives every argument."
        )


def _consequence(decision: Decision) -> str:
    if decision.fail_closed:
        return "A call that fails closed is blocked in dry_run too."
    if decision.enforced:
        return "The call is blocked."
    return "The call goes ahead" + ("." if decision.effect == "allow" else " all the same.")


def _doubt(explanation: Explanation) -> str:
    call = explanation.call
    if explanation.decision.effect == "allow" and types_text(call.tool, call.args):
        return "This allow is uncertain: no rule on commands sees text sent to a running shell."
    if explanation.decision.doubt:
        return f"This is uncertain: {explanation.decision.doubt}."
    return "The trace leaves out something that could change this decision."


def _taint(explanation: Explanation) -> str:
    call = explanation.call
    if explanation.tainted_by:
        return f"The session was tainted by {explanation.tainted_by}."
    if not explanation.recorded:
        return f"The session is taken to be {call.provenance}."
    if call.provenance == "untrusted":
        return "The live system recorded the session as untrusted, and no earlier call explains it."
    if call.origin == "backend":
        return "A backend call is never marked, so the session is trusted."
    return (
        "The session is trusted: no taint source finished in an earlier turn. "
        f"The list of sources comes from {explanation.scope.taint_sources_from}."
    )
