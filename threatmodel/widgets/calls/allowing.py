"""Rules that would allow calls like a recorded one. Each is tried on that call first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from threatmodel.advice.candidate import rules_about
from threatmodel.core.errors import InputError
from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import RuleSet, decide, try_rule
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.languages.native import NativeLanguage
from threatmodel.policy.languages.whose_rules import (
    applying,
    decided_by,
    in_engine_names,
    native_of,
    seen_by,
)
from threatmodel.policy.proofs.search import Matches, find_call
from threatmodel.policy.rules import Rule, is_particular
from threatmodel.policy.wishes import Restated, Wish
from threatmodel.widgets.bench.draft import place_of
from threatmodel.widgets.bench.on_disk import engine_rules
from threatmodel.widgets.bench.state import Bench
from threatmodel.widgets.calls.likenesses import Likeness, likenesses
from threatmodel.widgets.calls.offers import Offer, tools_like
from threatmodel.workspace.scopes import ScopeKey

_MOST_REMOVED = 4
_WHOLE_TOOL = 6
"""The last width that is tried. No call has more likenesses than come before it."""


def ways_to_allow(bench: Bench, key: ScopeKey, call: Call) -> list[Offer]:
    """The narrowest first. Raises `InputError`, with the reason, if there is none."""
    start = Offer.nothing(bench)
    decision = bench.workspace.scope_at(key).decide(call)[0]
    if decision.fail_closed:
        raise InputError(f"No allow can let this call through: {decision.failure}.")
    # Where the strictest rule wins, no allow is heard until the rule in its way has gone.
    for _ in range(_MOST_REMOVED + 1):
        if offers := _offers(start, key, call):
            return offers
        rule = decision.rule
        if not (rule and (cleared := start.without(key, rule.name))):
            break
        start = cleared.named(
            f"{start.title} and {rule.name}" if start.title else f"Remove {rule.name}",
            f"No allow can override {rule.name}, so it goes, for every call that it covers.",
        )
        decision = start.workspace.scope_at(key).decide(call)[0]
        if decision.effect == "allow":
            return [start]
    raise InputError(
        f"No rule was found that makes {decision.harness or 'the engine'} allow this call. "
        f"What stops it: {decision.reason.rstrip('.')}."
    )


def _offers(start: Offer, key: ScopeKey, call: Call) -> list[Offer]:
    """The narrowest rule that works, and the two widest that still describe the call."""
    scope = start.workspace.scope_at(key)
    call = scope.located(call)
    deciding = applying(scope.rulesets, call.context.harness)
    stopping = [each for each in deciding if decided_by(each, call).effect != "allow"]
    found: list[Offer] = []
    for width in range(_WHOLE_TOOL + 1):
        if width == _WHOLE_TOOL and found and (found[2:] or in_engine_names(call).tool == "bash"):
            break
        offer, words = start, []
        for ruleset in stopping:
            if language := native_of(ruleset):
                offer, said = _by_harness(offer, key, call, language, ruleset, width)
            else:
                offer, said = _by_engine(offer, key, call, width)
            words += said
        title = f"{start.title}, and allow" if start.title else "Allow"
        title += " " + "; ".join(dict.fromkeys(words))
        is_new = all(title != each.title and offer.lines != each.lines for each in found)
        if is_new and offer.workspace.scope_at(key).decide(call)[0].effect == "allow":
            only = width == _WHOLE_TOOL and not found and call.args
            found.append(
                offer.named(title, "No narrower rule lets this call through." * bool(only))
            )
    return found[:1] + found[1:][-2:]


def _likeness(call: Call, width: int, targets: tuple[str, ...] = ()) -> Likeness:
    seen = {name: value for name, value in call.args.items() if name not in call.hidden_arguments}
    found = list(likenesses(call.tool, seen, targets)) if width < _WHOLE_TOOL else []
    return (
        found[min(width, len(found) - 1)] if found else Likeness(f"every call of {call.tool}", ())
    )


def _by_engine(offer: Offer, key: ScopeKey, call: Call, width: int) -> tuple[Offer, list[str]]:
    """The last match wins, so the allow goes as early as it can, and stricter rules follow it."""
    workspace, call = offer.workspace, in_engine_names(call)
    tools = (tool for tool in workspace.inventory.tools.values() if tool.engine_name == call.tool)
    places = (write.destination for tool in tools for write in tool.writes)
    words, arguments = _likeness(call, width, tuple(n for p in places if p for n in p.arguments))
    trusted = call.provenance == "trusted"
    name = offer.free_id(f"allow-{call.tool}")
    wish = Wish("allow", call.tool, arguments, id=name, only_trusted=trusted)
    own = engine_rules(workspace, key)
    at = max((n for n, rule in enumerate(own, 1) if _matches(rule, call)), default=0)
    about = rules_about(workspace.scope_at(key), call.tool)
    added = offer.granting(key, [wish, *_overridden(wish, call, about, own[at:])], ENGINE.name)
    texts = added.trial.texts(place_of(key))
    moved = (*texts[:at], *texts[len(own) :], *texts[at : len(own)])
    placed = added.with_draft(added.trial.with_texts(place_of(key), moved))
    return placed, [words + ", in trusted sessions" * trusted]


def _overridden(
    wish: Wish, call: Call, rules: Sequence[Rule], later: Sequence[Rule]
) -> Iterator[Restated]:
    """The stricter rules that are not about this call, and that the wish would undo for others."""
    (new,) = ENGINE.add([wish])
    said = {(rule.effect, rule.steps[1:]) for rule in later if rule in rules}
    denied = any(rule.effect == "deny" and _matches(rule, call) for rule in rules)
    has_asks = False
    for rule in sorted(rules, key=lambda each: each.effect == "deny"):
        # An ask that is said again softens every deny before it, so those must all follow.
        is_wanted = rule.effect == "deny" or (
            rule.effect == "ask" and is_particular(rule) and not denied
        )
        if not is_wanted or _matches(rule, call) or (rule.effect, rule.steps[1:]) in said:
            continue
        if (has_asks and rule.effect == "deny") or not find_call(
            Matches(new), Matches(rule)
        ).proved:
            said.add((rule.effect, rule.steps[1:]))
            has_asks |= rule.effect == "ask"
            yield Restated(rule, call.tool, rule.effect)


def _matches(rule: Rule, call: Call) -> bool:
    return any(try_rule(rule, call, 1))


def _by_harness(
    offer: Offer, key: ScopeKey, call: Call, language: NativeLanguage, ruleset: RuleSet, width: int
) -> tuple[Offer, list[str]]:
    """One allow for each command that is stopped, or else for the call's file or site."""
    own = seen_by(ruleset, call)[0]

    def plain(each: Call) -> Call:
        return in_engine_names(replace(each, context=replace(own.context, harness=language.name)))

    parts = (each for each in language.split(own) if isinstance(each, Call))
    stopped = (p for p in parts if decide(ruleset, p, 1).decisions[0][0].effect != "allow")
    wholes = map(plain, filter(None, (language.whole_call(each, own.context) for each in stopped)))
    whole = plain(own)
    subjects = [whole]
    if whole.tool in ("bash", "apply_patch"):
        subjects = [p for p in wholes if (p.tool == "bash") == (whole.tool == "bash")] or subjects
    ways = (list(map(_from_the_project, subjects)), subjects)
    for calls in ways:
        alike = [_likeness(each, width) for each in calls]
        wishes = [Wish("allow", tools_like(whole.tool), each.arguments) for each in alike]
        granted = offer.granting(key, wishes, language.name)
        after = next(
            r for each, r in granted.workspace.scope_at(key).native if each.name == language.name
        )
        if decided_by(after, call).effect == "allow":
            break
    return granted, [each.words for each in alike]


def _from_the_project(call: Call) -> Call:
    """With its file named as a project's rules name it, so that they hold in every checkout."""
    path, top = call.args.get("filePath"), call.context.top or call.context.cwd
    if not (isinstance(path, str) and top and PurePosixPath(path).is_relative_to(top)):
        return call
    return replace(call, args={**call.args, "filePath": str(PurePosixPath(path).relative_to(top))})
