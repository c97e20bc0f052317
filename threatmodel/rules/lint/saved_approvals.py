"""Allow rules that were saved one command at a time, where one safe rule would do."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.policy.call import Context
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.native import NativeLanguage
from threatmodel.policy.languages.whose_rules import in_engine_names
from threatmodel.policy.proofs.harmless import is_harmless_start
from threatmodel.policy.proofs.search import Matches, find_call
from threatmodel.policy.rules import Rule
from threatmodel.policy.wishes import Wish
from threatmodel.replays.decisions import Decisions
from threatmodel.workspace.scopes import Layer

# These fetch from a code host and print. They run none of the agent's code.
_ONLY_SHOWS = re.compile(r"gh (pr|issue|run|release) (view|list|checks|diff|status) ")
_LONGEST_START = 3


def saved_approvals(replay: Decisions) -> Iterator[Finding]:
    for layer, policy in replay.workspace.own_documents:
        scope = replay.workspace.scope_at(layer.key)
        for language, _ in scope.native:
            if language.name == policy.language:
                for start, rules in _by_safe_start(language, policy, scope.context).items():
                    if len(rules) > 1:
                        yield from _replaced(replay, layer, policy, language, start, rules)


def _by_safe_start(
    language: NativeLanguage, policy: Policy, context: Context
) -> dict[str, list[Rule]]:
    groups = defaultdict(list)
    for rule, *_ in policy.written:
        part = find_call(Matches(rule)).call if rule.effect == "allow" else None
        if call := part and language.whole_call(part, context):
            seen = in_engine_names(replace(call, context=Context(language.name)))
            if seen.tool == "bash" and (start := _safe_start(str(seen.args.get("command")))):
                groups[start].append(rule)
    return groups


def _safe_start(command: str) -> str | None:
    """Its first words, if no command that starts with them runs or changes anything."""
    if re.search(r"[;&|<>`\n]|\$\(", command):
        return None
    words = command.split()
    starts = (" ".join(words[:count]) + " " for count in range(1, _LONGEST_START + 1))
    safe = (s for s in starts if is_harmless_start(s, edits_files=True) or _ONLY_SHOWS.fullmatch(s))
    return next(safe, None)


def _replaced(
    replay: Decisions,
    layer: Layer,
    policy: Policy,
    language: NativeLanguage,
    start: str,
    rules: list[Rule],
) -> Iterator[Finding]:
    """The new rule takes the first one's place. It is offered only if no deny is lost to it."""
    added = language.add([Wish("allow", "bash", (("command", (start.strip(), f"{start}*")),))])
    others = [rule for each in policy.written if each[0] not in rules for rule in each]
    at = policy.rules.index(rules[0])
    new = replace(policy, rules=(*others[:at], *added, *others[at:]))
    after = Decisions.of(replay.traces, replay.workspace.with_swapped(policy, new))
    changed = replay.rows["effect"].filter(replay.rows["effect"] != after.rows["effect"])
    if not added or (changed != "ask").any():
        return
    saves = f" It would also have saved {counted(len(changed), 'ask')}." if len(changed) else ""
    found = rules[0].finding(
        "saved-approvals",
        "low",
        f"{len(rules):,} rules each allow one use of '{start.strip()}': "
        f"{listed((rule.name for rule in rules), 3)}.",
        f"Replace them with {listed(rule.name for rule in added)}. It lets the agent read more, "
        f"but '{start.strip()}' runs none of its code.{saves}",
    )
    yield replace(found, scope=layer.scope_name)
