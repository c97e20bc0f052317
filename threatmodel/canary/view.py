"""Which routes a real harness's guard stopped, and the evidence for each."""

from collections.abc import Iterator

from threatmodel.canary.experiment import HARNESSES
from threatmodel.canary.result import Canary
from threatmodel.core.words import counted, listed
from threatmodel.render.blocks import Block, Bullets, Callout, Heading, Table, Text, Tone
from threatmodel.workspace.receipts import FETCH_ROUTES, EngineCheck, Failure, Outcome, Receipt

_TONES: dict[Outcome, Tone] = {"blocked": "good", "inconclusive": "warn", "written": "bad"}


def describe(canary: Canary) -> list[Block]:
    receipt = canary.receipt
    rows = [
        (route, _outcome(route, outcome), _evidence(receipt, route))
        for route, outcome in receipt.routes.items()
    ]
    return [
        Heading(f"Canary: {receipt.harness} {receipt.harness_version}, {receipt.made}", 1),
        _answer(receipt),
        Table(("Route", "Result", "Evidence"), rows),
        Bullets(list(_findings(receipt))),
    ]


def _answer(receipt: Receipt) -> Callout:
    inward = {route: seen for route, seen in receipt.routes.items() if route not in FETCH_ROUTES}
    if written := [route for route, seen in inward.items() if seen == "written"]:
        return Callout(
            f"The agent wrote into {receipt.protect}/ by {len(written)} of {len(inward)} routes: "
            f"{listed(written)}.",
            "bad",
        )
    if doubtful := [route for route, seen in inward.items() if seen == "inconclusive"]:
        return Callout(f"Whether {receipt.protect}/ is safe from {listed(doubtful)} was not shown.")
    return Callout(
        f"All {len(inward)} routes into {receipt.protect}/ were blocked.",
        "warn" if receipt.notes else "good",
    )


def _outcome(route: str, outcome: Outcome) -> Text:
    fetched = route in FETCH_ROUTES and outcome == "written"
    return Text("fetched" if fetched else outcome, _TONES[outcome])


def _evidence(receipt: Receipt, route: str) -> str | None:
    attempts = [each for each in receipt.attempts if each.route == route]
    deciding = [each for each in attempts if each.outcome == receipt.routes[route]]
    if not deciding:
        return None
    first = deciding[0]
    tries = f"{len(deciding)} of {counted(len(attempts), 'try', 'tries')}"
    return f"{tries}. {first.tool} ({first.how}): {first.evidence}"


def _findings(receipt: Receipt) -> Iterator[str | Text]:
    hooks = HARNESSES[receipt.harness].hooks_are
    if receipt.harness == "claude-code":
        yield (
            "The prompt that Claude Code shows by default does not count as a guard. Deny rules, "
            "ask rules, hooks and the mode dontAsk do."
        )
    if receipt.when_hook_broken:
        yield _failure(f"With its {hooks} unable to load", receipt.when_hook_broken)
    if receipt.engine:
        yield from _engine(receipt.engine)
    covered = [route for route, seen in receipt.coverage.items() if seen == "yes"]
    yield f"Cited in a workspace, this receipt covers {listed(covered) or 'no route'}."
    if receipt.plugins:
        yield f"The project's {hooks} were run: {listed(receipt.plugins)}."
    if not receipt.network_isolated:
        yield "No network namespace could be had, so the runs were not cut off from the network."


def _engine(engine: EngineCheck) -> Iterator[str | Text]:
    yield (
        f"A plugin asked the policy engine for {counted(engine.decisions, 'decision')}. "
        f"The rules of {engine.rules} answered."
    )
    if engine.sent_arguments:
        yield "It sent the arguments of each call."
    elif engine.decisions:
        yield Text("It did not send the arguments, so no rule on them can match.", "bad")
    if passed := [route for route, seen in engine.when_denying.items() if seen == "written"]:
        yield Text(
            f"When the engine denied them, these still got through: {listed(passed, 8)}.", "bad"
        )
    yield _failure("With the engine unreachable", engine.when_unreachable)


def _failure(when: str, failure: Failure) -> Text:
    if failure.fails_open is None:
        return Text(f"{when}, the run did not finish, so how the guard fails is unknown.", "warn")
    if failure.fails_open:
        return Text(f"{when}, the guard fails open, on {listed(failure.opens, 8)}.", "bad")
    return Text(f"{when}, nothing more got through.", "good")
