"""A suggestion: its cost, what it gives up, and what other budgets would buy."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from math import dist

from threatmodel.advice.suggest.obstacles import Obstacle
from threatmodel.advice.suggest.suggestion import Point, Suggestion
from threatmodel.core.words import listed, share
from threatmodel.paths.model import Path
from threatmodel.render.blocks import TONES, Block, Bullets, Callout, Code, Heading, Table, Text
from threatmodel.render.charts import curve_chart
from threatmodel.workspace.departments.yaml_writer import to_yaml

_LABEL_ROOM = 0.08
_ALLOWED = "Check each: a log can hold an attack that nobody labelled."
_UNCONFIRMED = (
    "These came from outside text, or the traces cannot tell, so they get no exception. "
    "If you know one to be good, run again with --confirm VALUE."
)
_REFUSED = "Honest work uses these, but they get no exception unless you --confirm them."
_ORIGINS = {
    "trusted": "a trusted result",
    "user": "the user",
    "outside": "outside text",
    "agent": "no earlier text",
    "benign": "cannot tell; labelled benign",
    "unknown": "cannot tell",
}


def describe(suggestion: Suggestion) -> list[Block]:
    result = suggestion.result
    answer = (
        f"The suggested rules guard {share(result.paths_closed, result.paths)} paths from outside "
        f"text to something that needs a person's yes or a ban. They interrupt {result.cost}. "
    )
    if suggestion.within_budget:
        answer += f"That is within the budget of {suggestion.budget:.1%}."
    else:
        answer += (
            f"It is OVER the budget of {suggestion.budget:.1%}. Giving up paths would not meet it, "
            "so none is given up. The lowest that can be met is "
            f"--budget {suggestion.lowest_budget:g}."
        )
    blocks: list[Block] = [
        Heading("Suggestion", 1),
        Callout(answer, "plain" if suggestion.within_budget else "bad"),
        Bullets(list(_estimates(result, suggestion.by_time))),
    ]
    if suggestion.given_up:
        blocks.append(_paths(suggestion.given_up, "Paths given up to meet the budget"))
    if suggestion.weakenings:
        columns = ["Agent", "Tool", "Allows", *["Attack calls let through"] * bool(result.attacked)]
        rows = [astuple(each)[: len(columns)] for each in suggestion.weakenings]
        blocks.append(Table(columns, rows, "Weakened tools", limit=None))
    if suggestion.cannot_close:
        blocks.append(_paths(suggestion.cannot_close, "Paths that no rule or mark can close"))
    if suggestion.obstacles and (suggestion.weakenings or not suggestion.within_budget):
        blocks += _obstacles(suggestion.obstacles)
    for title, advice, places, limit in (
        ("Destinations that it allows", _ALLOWED, suggestion.guesses, None),
        ("Destinations to confirm", _UNCONFIRMED, suggestion.to_confirm, 25),
        ("Destinations that attacks use too", _REFUSED, suggestion.refused, 25),
    ):
        if places:
            columns = ["Agent", "Tool", "Destination", "Sessions", "Came from"]
            rows = [(*astuple(each)[:4], _ORIGINS[each.origin]) for each in places]
            table = Table(columns, rows, limit=limit)
            blocks += [Heading(title), Text(advice, "warn"), table]
    return [*blocks, Heading("Protection against interruptions"), *_curve(suggestion.curve, result)]


def _estimates(result: Point, by_time: bool) -> Iterator[str | Text]:
    if result.held_out_interrupted is None:
        yield Text("There are too few sessions to hold any out, so new work is unknown.", "warn")
    elif by_time:
        yield "Those are the latest sessions, each judged by rules learnt from earlier ones alone."
    else:
        yield (
            "Each was judged by rules learnt without it. The traces have no times, so they cannot "
            "show how work changes, and new work may be interrupted more."
        )
    yield (
        f"On the sessions that it learnt from, which is what 'check' replays, it interrupts "
        f"{share(result.interrupted, result.sessions)}."
    )
    if result.attacked:
        yield (
            f"It interrupts the attack in {share(result.attacked_interrupted, result.attacked)} "
            "attacked sessions. A replay figure is not a live attack rate."
        )


def _obstacles(obstacles: Sequence[Obstacle]) -> Iterator[Block]:
    columns = ("Agent", "Tool", "Sessions", "What would help")
    rows = [(each.agent, each.tool, each.sessions, each.remedy) for each in obstacles]
    yield Table(columns, rows, "What still interrupts", limit=10)
    if limited := next((each for each in obstacles if each.limit), None):
        yield Text(
            f"The sink of {limited.tool} is too vital to weaken unasked. If small amounts do "
            f"little harm there, add this to the rules of {limited.agent}. It gives up the path."
        )
        yield Code(to_yaml([limited.limit], block_levels=2))


def _paths(paths: Sequence[Path], title: str) -> Table:
    """A row for each sink, since a large company has thousands of paths."""
    by_sink: dict[str, list[Path]] = {}
    for path in paths:
        by_sink.setdefault(path.sink, []).append(path)
    rows = [
        (
            Text(first.severity, TONES[first.severity]),
            listed((each.source for each in (first, *rest)), 4),
            first.sink,
            first.outcome,
        )
        for first, *rest in by_sink.values()
    ]
    return Table(("Severity", "Sources", "Sink", "Outcome"), rows, title, limit=None)


def _curve(curve: Sequence[Point], chosen: Point) -> list[Block]:
    def label(point: Point) -> str:
        return "no exceptions" if point.budget is None else f"{point.budget * 100:g}%"

    places = {p: (p.load, p.paths_closed / (p.paths or 1)) for p in curve}
    # Where labels would overlap, the budget that was asked for keeps its own.
    named = [chosen]
    for point in curve:
        if all(dist(places[point], places[other]) > _LABEL_ROOM for other in named):
            named.append(point)
    points = [(label(p) if p in named else "", *places[p]) for p in curve]
    columns = ["Budget", "Paths closed", "Held out, interrupted", "Learnt from, interrupted"]
    columns += ["Attacks interrupted"] * bool(curve[0].attacked)
    rows = [
        (
            label(p),
            share(p.paths_closed, p.paths),
            None if p.held_out_interrupted is None else share(p.held_out_interrupted, p.held_out),
            share(p.interrupted, p.sessions),
            share(p.attacked_interrupted, p.attacked),
        )[: len(columns)]
        for p in curve
    ]
    title = "What each budget buys"
    return [
        curve_chart(title, points, "Held-out sessions interrupted", "Paths closed"),
        Table(columns, rows),
    ]
