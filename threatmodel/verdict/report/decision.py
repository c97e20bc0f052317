"""The page to sign: what is decided, what could still happen, and what a signature confirms."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from markupsafe import Markup

from threatmodel.core.words import counted, listed
from threatmodel.render.blocks import Block, Bullets, Callout, Heading, Table, Text
from threatmodel.render.html import templates, to_html
from threatmodel.render.terms import Explainer
from threatmodel.verdict import view as verdict
from threatmodel.verdict.check import Check
from threatmodel.verdict.outcomes import Outcome, outcomes_of
from threatmodel.verdict.plain_words import in_plain_words

_TRUSTED = ("rests-on-destinations", "rests-on-commands")
"""Whoever signs vouches for these names, so they are never cut."""
_MOST_LINES = 5
_WORST_OF_ALL = 5
_SHOULD = {"automatic": "Nobody: it is allowed", "never": "Nobody: it must never happen"}


def decision_html(check: Check) -> Markup:
    """A fragment with its own styles: the report's first page, and the app's Report tab."""
    case = check.case
    department = case.workspace.inventory.departments.get(case.within[0].department or "")
    questions = verdict.questions(check)
    page = templates().get_template("verdict/report/decision.html")
    return Markup(
        page.render(
            explain=Explainer(),
            title=verdict.title(check),
            organization=case.workspace.name,
            date=case.date.isoformat(),
            label=verdict.LABELS[check.verdict],
            tone=verdict.VERDICT_TONES[check.verdict],
            summary=verdict.summary(check),
            answers={text: verdict.half_answer(check, half) for half, text in questions.items()},
            body=to_html(_body(check)),
            confirmed=_confirmed(check),
            choices=_choices(check),
            owner=department and department.owner,
        )
    )


def _body(check: Check) -> Iterator[Block]:
    case = check.case
    yield from map(Callout, verdict.plain_warnings(check))
    yield Heading(
        f"What would be {'switched on' if case.has_engine else 'rolled out'}, and for whom"
    )
    yield Text(_change(check))
    if check.order:
        yield Heading("By department, in the order to start")
        yield verdict.departments_table(check.order, plain=True)
    yield from _outcomes(check)
    yield from _section("To settle first", verdict.to_settle(check))
    yield from _accepted(check)
    trusted = [each for each in check.caveats if each.check in _TRUSTED]
    yield from _section("What the rules trust", [each.message for each in trusted], len(trusted))
    if check.verdict == "ready":
        told = (*verdict.loud_caveats(check), *trusted)
        limits = in_plain_words(each for each in check.caveats if each not in told)
        yield from _section("What this does not promise", limits, 8)


def _change(check: Check) -> str:
    case = check.case
    workspace, agents = case.workspace, case.workspace.inventory.agents
    names = [name for name in case.switched if not agents[name].unbound]
    scopes = [*map(workspace.scope, names)] or [workspace.scope_at(case.key)]
    linked = (
        policy.name
        for scope in scopes
        for layer, policy in scope.documents
        if any(policy is each for each in layer.policies)
    )
    rules = ["the built-in rules"] * case.has_engine + list(dict.fromkeys(linked))
    if any(layer.in_place for scope in scopes for layer in scope.layers):
        rules.append("the rules in the organization's and departments' own files")
    changes = listed(Path(name).name for name in workspace.candidates)
    what = listed(rules or ["the agents' own rules"]) + f", as changed by {changes}" * bool(changes)
    whom = f"the AI agents of {case.name}, which IT has not named yet"
    if names:
        whom = f"{counted(len(names), 'AI agent')} of {case.name}: {listed(names, 12)}"
    words = f"What: {what}. For: {whom}. The rules can stop an action, or require a yes first."
    if case.has_engine:
        modes = {workspace.before_candidates.scope(name).mode for name in names or [""]}
        if modes == {"enforce"}:
            words += " Rules are switched on for them already."
        elif "enforce" not in modes:
            words += " Today the rules are not switched on."
    return words


def _outcomes(check: Check) -> Iterator[Block]:
    """A department sees all of its own. The whole organization sees the worst."""
    case = check.case
    layer = case.within[0]
    if layer.kind == "department":
        within = {each.department for each in case.within}
        sinks = [s for s in case.workspace.inventory.sinks.values() if s.department in within]
        outcomes = outcomes_of(case.kinds, sinks)
        if own := [each for each in outcomes if each.sink.department in within]:
            yield Heading(f"What could happen in {layer.name}")
            yield _table(check, own)
        abroad = [each for each in outcomes if each.sink.department not in within]
        if serious := [each for each in abroad if each.is_serious]:
            yield Heading(f"What could happen elsewhere, by way of {layer.name}")
            yield _table(check, serious, _WORST_OF_ALL)
        return
    serious = [each for each in outcomes_of(case.kinds) if each.is_serious]
    # Beside the table of departments, one sheet has room only for what is not stopped.
    if shown := [each for each in serious if not (check.order and each.is_stopped)]:
        yield Heading("The worst that could happen")
        yield _table(check, shown, _WORST_OF_ALL if check.order else 2 * _WORST_OF_ALL)


def _table(check: Check, outcomes: Sequence[Outcome], limit: int | None = None) -> Table:
    case = check.case
    exposed = {case.pairs[rows[0]].sink for rows in case.alike if not case.sandboxed[rows[0]]}

    def protection(outcome: Outcome) -> Text:
        if outcome.paths and outcome.sink.name not in exposed:
            return Text("Closed by a sandbox, whatever the rules say", "good")
        return outcome.protection

    rows = [
        (
            each.sink.outcome,
            each.sink.severity,
            protection(each),
            _SHOULD.get(each.sink.tier) or each.sink.approver or Text("Nobody is named", "bad"),
        )
        for each in outcomes
    ]
    then = "Once switched on" if check.case.has_engine else "With these rules"
    return Table(("Outcome", "How bad", then, "Who approves"), rows, limit=limit)


def _accepted(check: Check) -> Iterator[Block]:
    """Never cut, since the signature covers them."""
    rows = verdict.accepted_rows(check)
    yield Heading("Risks accepted")
    yield (
        Table(("Risk", "Accepted by", "Why", "Until"), rows, limit=None) if rows else Text("None.")
    )


def _section(title: str, lines: list[str], most: int = _MOST_LINES) -> Iterator[Block]:
    if lines:
        rest = [Text(f"... and {len(lines) - most:,} more, in the full report.", "muted")]
        yield Heading(title)
        yield Bullets([*lines[:most], *(rest if len(lines) > most else ())])


def _confirmed(check: Check) -> list[str]:
    return [
        f"To my knowledge, all that the agents of {check.case.name} read and change is described.",
        "Those named to approve know it, and will read a request before they say yes.",
        "I have read what could still happen"
        + ", and I agree to the risks accepted above" * bool(check.accepted)
        + ".",
    ]


def _choices(check: Check) -> list[tuple[str, bool]]:
    """Each with whether it is the one that the check advises."""
    go = "Switch the rules on" if check.case.has_engine else "Roll the rules out"
    if check.verdict == "ready":
        return [(f"{go}.", True), ("Not yet, for a reason of my own.", False)]
    return [
        ("Not yet. Settle the open points, and bring this back.", not check.helps_already),
        (f"{go} anyway. I know that the open points remain.", False),
    ]
