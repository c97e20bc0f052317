"""Findings for a reader who knows none of our terms: the consequence, and who acts next."""

from collections.abc import Iterable

from threatmodel.core.findings import Finding
from threatmodel.core.words import listed
from threatmodel.verdict.interrupted_share import without_interval

_NOT_BOUND = "IT has not yet named all the tools and agents of {scopes}, so the worst is assumed."
_LITTLE_WORK = (
    "Too little recent work of {scopes} is on record to tell what would be interrupted. "
    "IT can collect more."
)
_UNDESCRIBED = (
    "Some agents or tools are not described, so what they could cause is unknown. IT adds them."
)
_TOO_MUCH = "Too much ordinary work of {scopes} would be interrupted. IT can narrow the rules."
_WORDS = {
    "no-approver": "Nobody is named to approve changes to {subjects}. Its lead names a role.",
    "unattended-ask": "{subjects} would wait for a yes with nobody there to give it. "
    "IT decides those actions in advance.",
    "over-budget": _TOO_MUCH,
    "recent-over-budget": _TOO_MUCH,
    "uneven-load": "In {scopes}, more ordinary work would be interrupted than the limit allows.",
    "unbound-department": _NOT_BOUND,
    "unbound-path": _NOT_BOUND,
    "no-agents": "No agent of {scopes} is listed yet. IT adds them.",
    "no-traffic": _LITTLE_WORK,
    "too-few-sessions": _LITTLE_WORK,
    "too-few-days": _LITTLE_WORK,
    "old-traces": _LITTLE_WORK,
    "broken-department": "This leaves out {scopes}, whose file has mistakes, so it may look too "
    "safe. Mend the file.",
    "policy-fails-closed": "A mistake in the rules would block ordinary work. IT mends it.",
    "arguments-unconfirmed": "Some rules depend on an action's details, such as a recipient, and "
    "nothing shows that they get to see those. IT can test it.",
    "file-not-in-force": "A file of rules has a mistake, so it is ignored. IT can correct it.",
    "no-known-control": "Nothing is known to apply these rules to some agents. IT can check that.",
    "empty-inventory": "For {scopes}, it is not yet clear what agents read and change. "
    "Its lead and IT fill that in.",
    "empty-sheet": "The workbook of {scopes} has an empty sheet. Its lead fills it in.",
    "unconfirmed-guesses": "Some answers for {scopes} are a program's guesses. Its lead checks.",
    "unknown-agent": _UNDESCRIBED,
    "unlisted-tool": _UNDESCRIBED,
    "unlisted-built-ins": _UNDESCRIBED,
    "uncertain-calls": "For some recorded actions, it is not certain what the rules would do.",
    "blocked-in-dry-run": "Some actions are blocked already, because the rules cannot read them.",
    "attacks-get-through": "Some attacks that are on record would still get through.",
    "severe-but-automatic": "Some serious outcomes are open on purpose, since agents may do them "
    "on their own. Check that this is meant.",
    "rests-on-taint": "Some rules apply only once an agent is known to have read outside text. "
    "They miss text that a person pastes in.",
    "below-ladder": "Some changes are guarded against outside text, but not against a mistake, "
    "or should be forbidden altogether.",
    "soft-control": "Whoever runs an agent can take the checks off it.",
    "fails-open": "If the program that checks actions is down, they go ahead unchecked.",
    "no-output-scanning": "Nothing checks what agents send or answer for passwords and keys.",
    "ask-aborts": "An action that needs a yes is simply stopped. The approver is not told.",
}


def in_plain_words(findings: Iterable[Finding]) -> list[str]:
    """One sentence for all that say the same. A kind with no plain form keeps its own words."""
    groups: dict[str, list[Finding]] = {}
    for each in findings:
        groups.setdefault(_WORDS.get(each.check) or each.check, []).append(each)
    lines = []
    for words, (first, *rest) in groups.items():
        if words == first.check:
            more = f" The details have {len(rest):,} more like this." * bool(rest)
            lines.append(without_interval(first.message) + more)
        else:
            scopes = dict.fromkeys(each.scope or "the organization" for each in (first, *rest))
            subjects = dict.fromkeys(name for each in (first, *rest) for name in each.subject[:1])
            lines.append(words.format(scopes=listed(scopes, 12), subjects=listed(subjects)))
    return lines
