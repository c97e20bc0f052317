"""Splits a call into parts, and makes one decision of those on its parts."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import get_args

from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import Decision, strictest
from threatmodel.policy.languages.claude_code import built_in
from threatmodel.policy.languages.claude_code.compiling import SHELLS, entry_of
from threatmodel.policy.languages.claude_code.documents import PermissionMode
from threatmodel.policy.languages.claude_code.parts import Parts
from threatmodel.policy.languages.claude_code.sandbox import (
    add_command,
    asks_to_leave,
    is_sandboxed,
)
from threatmodel.policy.languages.claude_code.settings import BYPASS, Settings
from threatmodel.policy.languages.claude_code.shell_parts import add_shell, may_hand_over
from threatmodel.policy.languages.claude_code.tool_parts import add_parameters, add_tool

MODES = frozenset(get_args(PermissionMode))
_CLOSE_REASONS = frozenset(rule.id for rule in built_in.ALLOWING)
_GUARDS = frozenset(rule.id for rule in (*built_in.GUARDING, *built_in.BLOCKING))
_IN_A_SCRIPT = next(rule for rule in built_in.GUARDING if rule.id == "removal in a script")


def split(call: Call, settings: Settings, in_words: bool) -> Parts:
    """If a shell call has several parts, the last is the line as a whole."""
    parts = Parts(call, settings, in_words)
    if settings.parameters:
        add_parameters(parts)
    if call.tool not in SHELLS:
        add_tool(parts)
    elif settings.sandbox:
        add_command(parts)
    else:
        add_shell(parts)
    return parts


def join_key(parts: Parts) -> Hashable:
    """All that `join` needs of a call."""
    call, settings = parts.call, parts.settings
    place = settings.sandbox and (is_sandboxed(call, settings), asks_to_leave(call, settings))
    return (
        call.tool in SHELLS,
        call.context.permission_mode,
        place,
        parts.unopposed,
        parts.handed_over,
    )


def join(call: Call, decisions: Sequence[Decision], settings: Settings) -> Decision:
    decisions, of_scripts = _apart(call, decisions, settings)
    doubt = next((each.doubt for each in decisions if each.doubt), None)
    ruled = [each for each in decisions if not each.doubt]
    if call.tool in SHELLS and len(decisions) > 1:
        ruled = _with_line(ruled[:-1], ruled[-1], _opposed(call, decisions, settings))
    if any(each.effect == "deny" or each.rule_id == "critical removal" for each in of_scripts):
        ruled.append(Decision("ask", _IN_A_SCRIPT, enforced=True))
    # Of equally strict decisions, a user's rule says the most, and then a built-in reason.
    decision = strictest(sorted(ruled, key=lambda d: (not entry_of(d.rule), d.rule is None)))
    entry, mode = entry_of(decision.rule), settings.mode(call.context)
    if entry and (entry.is_bare or not entry.path) and entry.effect == "deny":
        doubt = None
    elif mode not in MODES:
        doubt = "the permission mode is not one that we know"
    elif (
        mode == "auto" and not (entry and entry.effect != "allow") and (entry or decision.enforced)
    ):
        doubt = "in auto mode a model decides"
    leaves = decision.effect == "allow" and mode != BYPASS and asks_to_leave(call, settings)
    if leaves and not all(map(_allowed_by_name, ruled)):
        decision = replace(decision, effect="ask", rule=built_in.LEAVING, enforced=True)
    effect = decision.effect
    if effect == "ask" and (mode == "dontAsk" or settings.never_asks):
        effect = "deny"
    sandboxed = is_sandboxed(call, settings)
    return replace(decision, effect=effect, doubt=doubt, sandboxed=sandboxed)


def _apart(
    call: Call, decisions: Sequence[Decision], settings: Settings
) -> tuple[Sequence[Decision], Sequence[Decision]]:
    """Those on the line, and those on the scripts that it hands over to remove files."""
    line = str(call.args.get("command")) if call.tool in SHELLS else ""
    count = split(call, settings, in_words=False).handed_over if may_hand_over(line) else 0
    return decisions[: len(decisions) - count], decisions[len(decisions) - count :]


def _opposed(call: Call, decisions: Sequence[Decision], settings: Settings) -> Iterator[Decision]:
    """The decisions on those parts of a line that, unless allowed, bring a look at all of it."""
    unopposed = split(call, settings, in_words=False).unopposed
    yield from (d for at, d in enumerate(decisions[:-1]) if not (d.doubt or unopposed >> at & 1))


def _with_line(
    parts: list[Decision], line: Decision, opposed: Iterable[Decision]
) -> list[Decision]:
    """What a rule that fits the unsplit line does to the decisions on its parts."""
    entry = entry_of(line.rule)
    if not entry:
        return parts
    if entry.effect == "allow":
        return [line, *filter(_outranks_exact_allow, parts)]
    if entry.is_exact:
        passes = entry.effect == "ask" and not any(each.enforced for each in parts)
    else:
        passes = all(map(_closely_allowed, opposed))
    return parts if passes else [line, *parts]


def _outranks_exact_allow(decision: Decision) -> bool:
    return decision.enforced and bool(entry_of(decision.rule) or decision.rule_id in _GUARDS)


def _closely_allowed(decision: Decision) -> bool:
    return _allowed_by_name(decision) or decision.rule_id in _CLOSE_REASONS


def _allowed_by_name(decision: Decision) -> bool:
    entry = entry_of(decision.rule)
    return entry is not None and entry.effect == "allow" and not entry.is_bare
