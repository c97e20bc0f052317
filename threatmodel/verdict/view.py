"""The verdict in two halves, each reason with its evidence and its next step."""

from collections import Counter
from collections.abc import Iterator, Sequence

from threatmodel.core.finding_kinds import Half
from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed, share
from threatmodel.paths.gate_order import meets
from threatmodel.policy.call import Call
from threatmodel.policy.wording import call_words
from threatmodel.render.blocks import TONES, Block, Bullets, Callout, Heading, Table, Text, Tone
from threatmodel.verdict.check import Check
from threatmodel.verdict.interrupted_share import percent
from threatmodel.verdict.rollout_order import Standing
from threatmodel.verdict.verdicts import Verdict, verdict_of

LABELS: dict[Verdict, str] = {
    "ready": "Ready",
    "not_ready": "Not ready",
    "not_enough_evidence": "Not enough evidence",
}
VERDICT_TONES: dict[Verdict, Tone] = {
    "ready": "good",
    "not_ready": "bad",
    "not_enough_evidence": "warn",
}
_ANSWERS: dict[Half, dict[Verdict, str]] = {
    "protection": {"ready": "Yes.", "not_ready": "Not enough."},
    "honest_work": {"ready": "No more than the budget allows.", "not_ready": "Yes, some."},
}
_MOST_TOLD = 12


def describe(check: Check) -> list[Block]:
    blocks: list[Block] = [
        Heading(title(check), 1),
        Callout(f"{LABELS[check.verdict]}. {summary(check)}", VERDICT_TONES[check.verdict]),
        *(Callout(str(each)) for each in loud_caveats(check)),
    ]
    for half, question in questions(check).items():
        blocks += [Heading(question), half_answer(check, half)]
        blocks += _reasons(check, check.reasons_in(half))
    if check.order:
        blocks += [Heading("The order to switch in"), departments_table(check.order)]
    blocks += [*changes(check), *accepted_risks(check)]
    quiet = [str(each) for each in check.caveats if each not in loud_caveats(check)]
    return [*blocks, Heading("Caveats"), Bullets(quiet)]


def title(check: Check) -> str:
    layer = check.case.within[0]
    kind = "" if layer.kind == "organization" else f"{layer.kind.capitalize()} "
    return f"{kind}{layer.name}: may we {'enforce' if check.case.has_engine else 'roll this out'}?"


def questions(check: Check) -> dict[Half, str]:
    return {
        "protection": f"Would {check.case.change} protect us?",
        "honest_work": "Would it stop honest work?",
    }


def summary(check: Check) -> str:
    """What follows from the verdict, in a sentence or two."""
    if check.verdict == "ready":
        candidates = listed(check.case.workspace.candidates)
        once = f" once {candidates} is in place" if candidates else ""
        risks = f"{counted(len(check.accepted), 'accepted risk')} and " if check.accepted else ""
        if not check.case.has_engine:
            return (
                f"{candidates or 'These rules'} may be rolled out, with {risks}the caveats below."
            )
        return f"The rules may be enforced{once}, with {risks}the caveats below."
    if check.helps_already:
        return (
            f"{counted(len(check.reasons), 'path')} would stay too weak. "
            f"{'Enforcing now' if check.case.has_engine else 'Rolling it out'} would already help: "
            f"it closes {counted(check.closed, 'other')}, within the budget."
        )
    deciding = sum(each.kind.effect == "not_ready" for each in check.reasons)
    parts = {
        counted(deciding, "finding") + f" against {check.case.change}": deciding,
        counted(gaps := len(check.reasons) - deciding, "gap") + " in the evidence": gaps,
    }
    return f"To settle first: {listed(words for words, count in parts.items() if count)}."


def loud_caveats(check: Check) -> list[Finding]:
    return [each for each in check.caveats if TONES[each.severity] == "bad"]


def half_answer(check: Check, half: Half) -> Text:
    verdict = verdict_of(check.reasons_in(half))
    figures = _guarded(check) if half == "protection" else _interrupted(check)
    answer = _ANSWERS[half].get(verdict, "We cannot tell yet.")
    if half == "protection" and verdict == "ready":
        if not check.closed and check.case.has_engine:
            return Text(f"Switching would add nothing. {figures}", "warn")
        if not all(path.meets_tier for path in check.case.pairs):
            answer = "Only in part, since risks were accepted."
    return Text(f"{answer} {figures}", VERDICT_TONES[verdict])


def _guarded(check: Check) -> str:
    if not (needed := [path for path in check.case.pairs if path.tier != "automatic"]):
        return "The inventory has no path that needs a gate."
    guarded = sum(path.meets_tier for path in needed)
    today = sum(meets(path.gate_now, path.tier) for path in needed)
    if not check.case.has_engine:
        against = f", against {today:,} under today's rules" * bool(check.case.workspace.candidates)
        return f"{share(guarded, len(needed))} paths that need a gate have it{against}."
    # A candidate's sandbox or rules count on both sides, so then the comparison is not with today.
    before = "without the switch" if check.case.workspace.candidates else "today"
    figures = f"{share(guarded, len(needed))} paths that need a gate would have it"
    sentences = [f"{figures}, against {today:,} {before}."]
    if sandboxed := len(check.case.sandboxed):
        sentences.append(f"A sandbox closes {sandboxed:,}, whether or not the rules are enforced.")
    if today > sandboxed:
        sentences.append(f"Rules that are in force already close {today - sandboxed:,}.")
    return " ".join(sentences)


def _interrupted(check: Check) -> str:
    load, case = check.load, check.case
    if not load.sessions:
        return "No honest session is recorded."
    budget = percent(case.workspace.scope_at(case.key).thresholds.max_interrupted)
    days = f" over {counted(load.days, 'day')}" if load.days else ""
    adds = case.traffic and case.traffic.stopped_already.any()
    verb = "Its new asks and denies" if adds else "In all it"
    return f"{verb} would interrupt {load} honest sessions{days}. The budget is {budget}."


def one_for_each_outcome(check: Check, findings: Sequence[Finding]) -> list[tuple[Finding, int]]:
    """The first path to each sink and every other finding, with how many more it stands for."""
    groups: dict[object, list[Finding]] = {}
    for position, each in enumerate(findings):
        path = check.path_of.get(each.id)
        groups.setdefault(path.sink if path else position, []).append(each)
    return [(first, len(rest)) for first, *rest in groups.values()]


def _reasons(check: Check, reasons: Sequence[Finding]) -> Iterator[Block]:
    """Among many, one path speaks for each outcome, and paths never crowd out other reasons."""
    told = reasons
    if len(reasons) > _MOST_TOLD:
        firsts = [first for first, _ in one_for_each_outcome(check, reasons)]
        on_paths = [each for each in firsts if each.id in check.path_of]
        told = [*on_paths[:_MOST_TOLD], *(f for f in firsts if f.id not in check.path_of)][:60]
    for each in told:
        name = each.id if each.kind.acceptable else each.check
        lines: list[str | Text] = [each.message]
        # A stand-in tool has no call that anyone could try.
        if each.witness and each.check != "unbound-path":
            call = call_words(Call(**each.witness), provenance=check.case.has_engine)
            lines.append(f"This gets through: {call}")
        if each.remedy:
            lines.append(f"Next: {each.remedy}")
        yield Heading(f"{name} ({each.severity}){f', {each.location}' * bool(each.location)}", 3)
        yield Bullets(lines)
    if rest := len(reasons) - len(told):
        yield Text(f"... and {rest:,} more. The JSON form and the report have them.", "muted")


def departments_table(order: Sequence[Standing]) -> Table:
    rows = [
        (
            each.name,
            Text(LABELS[each.verdict], VERDICT_TONES[each.verdict]),
            each.closed,
            each.load.briefly(),
            "; ".join(_obstacles(each)) or None,
        )
        for each in order
    ]
    switched = "Switched alone" if order[0].alone else "Switched with the rest"
    columns = ("Department", switched, "Paths closed", "Sessions interrupted", "In the way")
    return Table(columns, rows, limit=None)


def _obstacles(standing: Standing) -> Iterator[str]:
    kinds = Counter(each.check for each in standing.reasons)
    if weak := kinds.pop("path-below-tier", 0):
        others = listed(map(repr, standing.waits_for), 3)
        yield counted(weak, "weak path") + (f" (waits for {others})" if others else "")
    yield from (name.replace("-", " ") for name in kinds)


def changes(check: Check) -> list[Block]:
    if not (earlier := check.earlier):
        return []
    rows = [(Text(each.severity, TONES[each.severity]), each.message) for each in check.changes]
    return [
        Heading(f"Since {earlier.date}"),
        Text(f"The verdict then: {LABELS[earlier.verdict].lower()}."),
        Table(("Severity", "Change"), rows, limit=100) if rows else Text("Nothing has changed."),
    ]


def accepted_risks(check: Check) -> list[Block]:
    risks = ((each, check.acceptances[each.id]) for each in check.accepted)
    rows = [
        (each.message, risk.owner, risk.reason, str(risk.expires or "no end"))
        for each, risk in risks
    ]
    table = Table(("Risk", "Accepted by", "Why", "Until"), rows, limit=None)
    return [Heading("Accepted risks"), table] if rows else []
