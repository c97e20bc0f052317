"""A suggestion: its cost, what it gives up, and what other budgets would buy."""

from collections.abc import Iterator, Sequence
from math import dist

from threatmodel.advice.suggest.suggestion import Point, Suggestion
from threatmodel.core.words import counted, share
from threatmodel.paths.model import Path
from threatmodel.render.blocks import TONES, Block, Bullets, Callout, Heading, Table, Text
from threatmodel.render.charts import curve_chart

_LABEL_ROOM = 0.08


def describe(suggestion: Suggestion) -> list[Block]:
    result = suggestion.result
    within = "within" if suggestion.within_budget else "OVER"
    answer = (
        f"The candidate closes {share(result.paths_closed, result.paths)} confirm and never paths. "
        f"It interrupts {share(result.interrupted, result.sessions)} of the honest sessions "
        f"that it learnt from, which is {within} the budget of {suggestion.budget:.1%}."
    )
    blocks: list[Block] = [
        Heading("Suggestion", 1),
        Callout(answer, "plain" if suggestion.within_budget else "bad"),
        Bullets(list(_estimates(result))),
    ]
    if suggestion.given_up:
        blocks.append(_paths(suggestion.given_up, "Paths given up to meet the budget"))
    if suggestion.weakenings:
        rows = [(each.agent, each.tool, each.allows) for each in suggestion.weakenings]
        blocks.append(Table(("Agent", "Tool", "Allows"), rows, "Weakened tools", limit=None))
    if suggestion.cannot_close:
        blocks.append(_paths(suggestion.cannot_close, "Paths that no rule or mark can close"))
    if suggestion.guesses:
        guesses = [(e.agent, e.tool, e.destination, e.calls) for e in suggestion.guesses]
        blocks += [
            Heading("Destinations to confirm"),
            Text("Each is a guess: a log can hold an attack that nobody labelled.", "warn"),
            Table(("Agent", "Tool", "Destination", "Calls"), guesses, limit=None),
        ]
    return [*blocks, Heading("Protection against interruptions"), *_curve(suggestion.curve, result)]


def _estimates(result: Point) -> Iterator[str | Text]:
    if result.held_out_interrupted is None:
        yield Text("There are too few sessions to hold any out, so new work is unknown.", "warn")
    else:
        yield (
            f"On sessions held out from learning, it interrupts "
            f"{share(result.held_out_interrupted, result.sessions)}. Expect that of new work."
        )
    if result.attacked:
        yield (
            f"It learnt nothing from {counted(result.attacked, 'attacked session')}, and "
            f"interrupts the attack in {share(result.attacked_interrupted, result.attacked)}. "
            "A replay figure is not a live attack rate."
        )


def _paths(paths: Sequence[Path], title: str) -> Table:
    rows = [(Text(p.severity, TONES[p.severity]), p.source, p.sink, p.outcome) for p in paths]
    return Table(("Severity", "Source", "Sink", "Outcome"), rows, title, limit=None)


def _curve(curve: Sequence[Point], chosen: Point) -> list[Block]:
    def label(point: Point) -> str:
        return "no exceptions" if point.budget is None else f"{point.budget * 100:g}%"

    def expected(point: Point) -> int:
        held_out = point.held_out_interrupted
        return point.interrupted if held_out is None else held_out

    places = {p: (expected(p) / p.sessions, p.paths_closed / (p.paths or 1)) for p in curve}
    # Where labels would overlap, the budget that was asked for keeps its own.
    named = [chosen]
    for point in curve:
        if all(dist(places[point], places[other]) > _LABEL_ROOM for other in named):
            named.append(point)
    points = [(label(p) if p in named else "", *places[p]) for p in curve]
    columns = ["Budget", "Paths closed", "Sessions interrupted", "When held out"]
    columns += ["Attacks interrupted"] * bool(curve[0].attacked)
    rows = [
        (
            label(p),
            share(p.paths_closed, p.paths),
            share(p.interrupted, p.sessions),
            None if p.held_out_interrupted is None else share(expected(p), p.sessions),
            share(p.attacked_interrupted, p.attacked),
        )[: len(columns)]
        for p in curve
    ]
    title = "What each budget buys"
    return [
        curve_chart(title, points, "Held-out sessions interrupted", "Paths closed"),
        Table(columns, rows),
    ]
