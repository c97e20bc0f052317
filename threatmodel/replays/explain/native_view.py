"""Why a harness's own rules decide a call as they do."""

from collections.abc import Iterator

from threatmodel.core.masking import mask
from threatmodel.core.words import shortened
from threatmodel.policy.evaluate import Decision
from threatmodel.policy.view import answer_callout, effect_cell
from threatmodel.policy.wording import call_words, place_of
from threatmodel.render.blocks import Block, Bullets, Code, Heading, Table, Text
from threatmodel.replays.explain.call import Explanation

_RESULTS = {"wins": "decides", "overridden": "matches", "near_miss": "does not match"}


def describe(explanation: Explanation) -> list[Block]:
    decision = explanation.decision
    blocks: list[Block] = [
        Heading("Explanation", 1),
        Code(call_words(explanation.call, 600, provenance=False)),
        answer_callout(decision, _answer(explanation)),
        Bullets(list(_circumstances(explanation))),
    ]
    parts = [
        (each.text, effect_cell(each.decision.effect), _cause(each.decision))
        for each in explanation.parts
    ]
    if len(parts) > 1:
        title = f"The parts that {decision.harness} decides, one by one"
        blocks.append(Table(("Part", "Effect", "Decided by"), parts, title, limit=100))
    rules = [
        (
            trial.rule.name,
            effect_cell(trial.rule.effect),
            place_of(trial.rule) or "built in",
            _RESULTS.get(trial.result, trial.why),
        )
        for trial in explanation.trials
    ]
    if any(trial.result != "wins" for trial in explanation.trials):
        title = "The rules that match, or that name the same program"
        blocks.append(Table(("Rule", "Effect", "Written at", "Result"), rules, title, limit=100))
    return blocks


def _answer(explanation: Explanation) -> str:
    decision = explanation.decision
    if decision.failure:
        return f"deny, because {decision.failure}"
    part = explanation.deciding_part
    on = f" for `{shortened(mask(part.text))}`" if part and len(explanation.parts) > 1 else ""
    return f"{decision.effect}{on}, by {_cause(decision)}"


def _cause(decision: Decision) -> str:
    if not (rule := decision.rule):
        return decision.failure or "the default, as no rule matches"
    reason = f": {rule.reason.removesuffix('.')}" if rule.reason else ""
    return f"{rule.name} ({rule.location}){reason}" if rule.location else f"{rule.name}{reason}"


def _circumstances(explanation: Explanation) -> Iterator[str | Text]:
    decision, context, scope = explanation.decision, explanation.call.context, explanation.scope
    if explanation.recorded:
        yield f"This is {explanation.recorded}."
    if (
        len(explanation.parts) == 1
        and explanation.parts[0].text not in explanation.call.args.values()
    ):
        whole = shortened(mask(explanation.parts[0].text), 200)
        yield f"{decision.harness} decides it as one part: `{whole}`."
    if decision.rule and decision.rule.effect != decision.effect:
        yield f"This mode turns that rule's {decision.rule.effect} into {decision.effect}."
    mode = context.permission_mode
    where = "" if scope.kind == "organization" else f" for {scope.layers[-1].label}"
    yield (
        f"{decision.harness}'s own rules{where} decide it, in "
        + (f"the permission mode {mode}." if mode else "the permission mode that they start in.")
        + (" The engine's rules are no stricter." if scope.engine else "")
    )
    place = f"It is made in {context.cwd or 'an unknown folder'}"
    home = f", by a user whose home is {context.home}." if context.home else "."
    others = " To change these: --cwd, --home and --permission-mode."
    yield place + home + ("" if explanation.recorded else others)
    if decision.sandboxed is not None and decision.effect != "deny":
        yield "It runs inside the sandbox." if decision.sandboxed else "No sandbox confines it."
    if decision.doubt:
        yield Text(f"This is uncertain: {decision.doubt}.", "warn")
