"""The verdict in two halves, each reason with its evidence and its next step."""

from collections import Counter
from collections.abc import Iterator, Sequence

from threatmodel.core.finding_kinds import Half
from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed, share
from threatmodel.paths.answer import headline
from threatmodel.render.blocks import (
    TONES,
    Block,
    Bullets,
    Callout,
    Details,
    Heading,
    Table,
    Text,
    Tone,
)
from threatmodel.verdict.check import Check
from threatmodel.verdict.details import how_to_accept, in_detail
from threatmodel.verdict.interrupted_share import Load
from threatmodel.verdict.outcomes import outcomes_of
from threatmodel.verdict.permission_modes import bypassed_today
from threatmodel.verdict.plain_words import in_plain_words
from threatmodel.verdict.rollout_order import Standing
from threatmodel.verdict.verdicts import Verdict, verdict_of
from threatmodel.verdict.weak_routes import SUGGEST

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
    "honest_work": {"ready": "No more than the limit allows.", "not_ready": "Yes, some."},
}
_MOST_OUTCOMES = 5


def describe(check: Check) -> list[Block]:
    """A first screen that needs none of our terms, and then the details for whoever mends them."""
    blocks: list[Block] = [
        Heading(title(check), 1),
        Callout(f"{LABELS[check.verdict]}. {summary(check)}", VERDICT_TONES[check.verdict]),
    ]
    for half, question in questions(check).items():
        blocks += [Heading(question), half_answer(check, half)]
        blocks += _still_possible(check) if half == "protection" else ()
    if lines := to_settle(check):
        blocks += [Heading("To settle first"), Bullets(lines)]
    blocks += map(Callout, plain_warnings(check))
    if check.order:
        blocks += [Heading("The order to switch in"), departments_table(check.order, plain=True)]
    blocks += [*changes(check), *accepted_risks(check)]
    if check.reasons:
        reasons = [
            block for half in questions(check) for block in in_detail(check, check.reasons_in(half))
        ]
        if check.spots and check.case.recorded_use:
            reasons.insert(0, Text(check.case.recorded_use.explanation, "muted"))
        reasons += how_to_accept(check)
        reasons += [departments_table(check.order)] if check.order else []
        blocks.append(Details("Details: each reason, with its evidence and its next step", reasons))
    caveats = [str(each) for each in check.caveats]
    if check.load.sessions and not check.load.prompts:
        caveats.append(f"Interrupted: {check.load} honest sessions.")
    return [*blocks, Details("Caveats: what this answer does not promise", [Bullets(caveats)])]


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
            return f"{candidates or 'These rules'} may be rolled out, with {risks}the limits below."
        return f"The rules may be enforced{once}, with {risks}the limits below."
    if not ((paths := check.case.paths) and paths.below_tier):
        return f"{counted(len(to_settle(check)), 'point')} must be settled first."
    words = headline(paths).text
    if check.helps_already:
        start = "Enforcing now" if check.case.has_engine else "Rolling it out"
        return f"{words} {start} would already help, and would interrupt little enough."
    others = any(each.id not in check.path_of for each in check.reasons)
    return words + " There is more to settle first." * others


def to_settle(check: Check) -> list[str]:
    """Every reason, in plain words. Those that say the same share a line."""
    weak = [each for each in check.reasons if each.check == "path-below-tier"]
    outcomes = len({check.path_of[each.id].sink for each in weak})
    mend = "add a rule or take a tool away" if check.case.has_engine else "tighten the settings"
    if not (check.case.has_engine or check.case.workspace.candidates):
        mend += f" with '{SUGGEST}'"
    lines = [
        f"The rules leave {counted(outcomes, 'outcome')} too easy to cause. IT can {mend}, or "
        "whoever answers for the outcome can accept the risk."
    ] * bool(weak)
    return lines + in_plain_words(each for each in check.reasons if each.check != "path-below-tier")


def plain_warnings(check: Check) -> list[str]:
    return in_plain_words(loud_caveats(check))


def _still_possible(check: Check) -> list[Block]:
    weak = outcomes_of(check.path_of[each.id] for each in check.reasons if each.id in check.path_of)
    lines: list[str | Text] = [
        f"{each.sink.outcome.rstrip('. ')} ({each.sink.department}). {each.protection.text}."
        for each in weak[:_MOST_OUTCOMES]
    ]
    if rest := weak[_MOST_OUTCOMES:]:
        lines.append(Text(f"... and {counted(len(rest), 'more outcome')}.", "muted"))
    return [Bullets(lines)] if lines else []


def loud_caveats(check: Check) -> list[Finding]:
    return [each for each in check.caveats if TONES[each.severity] == "bad"]


def half_answer(check: Check, half: Half) -> Text:
    verdict = verdict_of(check.reasons_in(half))
    figures = _guarded(check) if half == "protection" else _interrupted(check)
    answer = _ANSWERS[half].get(verdict, "We cannot tell yet.")
    if half == "protection" and verdict == "ready":
        if not check.closed and check.case.has_engine:
            return Text(f"Switching would add nothing. {figures}", "warn")
        if not all(path.meets_tier for path in check.case.kinds):
            answer = "Only in part, since risks were accepted."
    return Text(f"{answer} {figures}", VERDICT_TONES[verdict])


def _guarded(check: Check) -> str:
    columns = check.case.paths.columns if check.case.paths else None
    if not (columns and (needed := int((matters := columns.needed > 0).sum()))):
        return "No outside text reaches anything that needs a person's yes or a ban."
    guarded = int(columns.meets_tier[matters].sum())
    today = int(columns.meets_tier_now[matters].sum())
    if not check.case.has_engine:
        against = f", against {today:,} under today's rules" * bool(check.case.workspace.candidates)
        if against and (bypassed := bypassed_today(check.case)):
            against += f", whose asks were switched off in {counted(bypassed, 'recorded session')}"
        return f"{share(guarded, needed)} ways to cause harm are guarded{against}."
    # A candidate's sandbox or rules count on both sides, so then the comparison is not with today.
    before = "without the switch" if check.case.workspace.candidates else "today"
    figures = f"{share(guarded, needed)} ways to cause harm would be guarded"
    sentences = [f"{figures}, against {today:,} {before}."]
    if sandboxed := int(check.case.sandboxed.sum()):
        sentences.append(f"A sandbox closes {sandboxed:,}, whether or not the rules are enforced.")
    if today > sandboxed:
        sentences.append(f"Rules that are in force already close {today - sandboxed:,}.")
    return " ".join(sentences)


def _interrupted(check: Check) -> str:
    load, case = check.load, check.case
    if not load.sessions:
        return "None of the agents' ordinary work is on record."
    days = f" over {counted(load.days, 'day')}" if load.days else ""
    sentences = []
    for budget in case.budgets_of(case.within[0]):
        if prompts := budget.load.prompts:
            sentences.append(f"In the work recorded{days}, it would give {prompts.in_full()}.")
            if case.traffic and case.workspace.candidates and not case.has_engine:
                sentences.append(f"Today's rules give {case.traffic.prompts(today=True)}.")
        else:
            tasks = share(budget.load.interrupted, budget.load.sessions)
            sentences.append(f"It would interrupt {tasks} ordinary tasks recorded{days}.")
        sentences.append(f"The limit is {budget}.")
    return " ".join(sentences)


def departments_table(order: Sequence[Standing], plain: bool = False) -> Table:
    """`plain` leaves out the intervals and the findings' names."""
    rows = [
        (
            each.name,
            Text(LABELS[each.verdict], VERDICT_TONES[each.verdict]),
            each.closed,
            "; ".join(map(_share_of if plain else Load.briefly, each.loads)) or "unknown",
            listed(each.waits_for, 3) or None if plain else "; ".join(_obstacles(each)) or None,
        )
        for each in order
    ]
    switched = "Switched alone" if order[0].alone else "Switched with the rest"
    columns = ("Department", switched, "Paths closed", "Sessions interrupted", "In the way")
    if plain:
        alone = "On its own" if order[0].alone else "With the rest"
        columns = ("Department", alone, "Ways guarded", "Tasks interrupted", "Waits for")
    if any(load.prompts for each in order for load in each.loads):
        columns = (*columns[:3], "Interruptions", columns[4])
    return Table(columns, rows, limit=None)


def _share_of(load: Load) -> str:
    return str(load.prompts or share(load.interrupted, load.sessions))


def _obstacles(standing: Standing) -> Iterator[str]:
    kinds = Counter(each.check for each in standing.reasons)
    if weak := kinds.pop("path-below-tier", 0):
        others = listed(map(repr, standing.waits_for), 3)
        yield counted(weak, "weak spot") + (f" (waits for {others})" if others else "")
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


def accepted_rows(check: Check) -> list[tuple[str, ...]]:
    """Each risk, owner, reason and end. Paths to one outcome that share the rest share a row."""
    ways: dict[tuple[str, str, str, str], tuple[dict[str, None], dict[str, None]]] = {}
    for each in check.accepted:
        risk, path = check.acceptances[each.id], check.path_of.get(each.id)
        what = path.outcome.rstrip(". ") if path else in_plain_words([each])[0]
        row = (what, risk.owner, risk.reason, str(risk.expires or "no end"))
        sources, agents = ways.setdefault(row, ({}, {}))
        if spot := check.spots.get(each.id):
            sources |= dict.fromkeys(way.path.source for way in spot.ways)
            agents |= dict.fromkeys(spot.agents)
        elif path:
            sources[path.source] = None
            agents |= dict.fromkeys(path.agents)
    return [
        (what + f" (from {listed(names, 3)}{through})" * bool(names), *signed)
        for (what, *signed), (names, by) in ways.items()
        for through in [f", through {listed(by, 3)}" * (len(check.case.involved) > 1)]
    ]


def accepted_risks(check: Check) -> list[Block]:
    rows = accepted_rows(check)
    table = Table(("Risk", "Accepted by", "Why", "Until"), rows, limit=None)
    return [Heading("Accepted risks"), table] if rows else []
