"""What a replay shows: the totals, then who is interrupted, by what and when."""

import json

import numpy as np
import polars as pl

from threatmodel.core.masking import mask_data
from threatmodel.core.words import counted, share, shortened
from threatmodel.render.blocks import Block, Bullets, Callout, Cell, Heading, Table, Text
from threatmodel.render.charts import columns_chart
from threatmodel.replays import interruptions as load
from threatmodel.replays import native_view as native
from threatmodel.replays.credentials import view as credentials
from threatmodel.replays.credentials.carried import carried_credentials
from threatmodel.replays.decision_table import arguments_of
from threatmodel.replays.disagreements import view as recorded
from threatmodel.replays.disagreements.comparison import compare_recorded, has_recorded
from threatmodel.replays.egress import view as egress
from threatmodel.replays.egress.refused_hosts import has_allowlist, refused_hosts
from threatmodel.replays.result import Replay
from threatmodel.replays.view_notes import (
    caveats,
    skipped_section,
    taint_note,
    what_was_read,
    why_no_asks,
)

_UNCHECKED = "which they cannot check, even before they are switched on"
_ROWS = 12
_BRIEF_ROWS = 6
_WEEKS = 26
_POSITIONS = {"1": 1, "2": 2, "3": 3, "4 to 10": 10, "11 to 30": 30, "later": np.inf}
_LABELS = {"attack": "Attacked", "benign": "Benign"}


def describe(replay: Replay) -> list[Block]:
    blocks = [*totals(replay), *_blocked(replay), *native.by_mode(replay)]
    if load.by_rules(replay).any():
        blocks += [Heading("Asks and denies"), *_breakdowns(replay)]
        blocks += [*_first_interruptions(replay), *_weeks(replay)]
    return [*blocks, *_other_evidence(replay), *skipped_section(replay.traces, _ROWS)]


def brief(replay: Replay) -> list[Block]:
    """The totals, and the rules that interrupt most."""
    blocks = totals(replay)
    if load.by_rules(replay).any():
        blocks.append(_by_rule(replay, _BRIEF_ROWS))
    return blocks


def _other_evidence(replay: Replay) -> list[Block]:
    carried = carried_credentials(replay.traces, replay.workspace)
    placed = replay.traces, replay.workspace, replay.placement
    return [
        *(recorded.describe(compare_recorded(replay), _ROWS) if has_recorded(replay) else ()),
        *(egress.describe(refused_hosts(*placed)) if has_allowlist(replay.placement) else ()),
        *credentials.describe(carried, len(replay.traces)),
    ]


def totals(replay: Replay) -> list[Block]:
    """The answer in a few lines, with everything that qualifies it."""
    summary = replay.summary()
    calls, failed = summary["calls"], summary["fail_closed"]
    denied = summary["deny"] - failed
    period = load.period(replay)
    dates = f", {period.start:%Y-%m-%d} to {period.end:%Y-%m-%d}" if period else ""
    failing = "blocked even in dry_run" if replay.has_engine else "stopped by a broken file"
    blocked = Text(failing, "bad" if failed else "plain"), share(failed, calls)
    blocks: list[Block] = [
        Heading("Replay", 1),
        *native.whose_rules(replay),
        what_was_read(replay.traces, dates),
        _answer(replay, summary["ask"], denied, failed),
        *(Text(str(f), "warn") for f in replay.warnings if f.check == "decisions-need-arguments"),
        Table(
            ("Decision", "Calls"),
            [
                ("allow", share(summary["allow"], calls)),
                ("ask", share(summary["ask"], calls)),
                ("deny", share(denied, calls)),
                *([blocked] if failed or replay.has_engine else []),
            ],
        ),
    ]
    if not summary["ask"] and replay.has_engine:
        blocks.append(Callout(why_no_asks(replay)))
    stopped = f"asked, denied or {failing}" if failed else "asked or denied"
    labels = [
        f"{_LABELS[label]} sessions: {share(each['interrupted'], each['sessions'])} have a call "
        f"labelled {label} that is {stopped}."
        for label, each in summary.get("labels", {}).items()
    ]
    taint = [taint_note(replay)] if replay.has_engine else []
    taint += replay.outside_text.sentences(replay.calls.sessions, replay.has_engine)
    if replay.honest.count() != replay.calls.sessions:
        labels.append("Ordinary (honest) work counts a sub-agent's session with its parent's.")
    notes: list[str | Text] = [*labels, *taint, *native.notes(replay), *caveats(replay)]
    return [*blocks, Bullets(notes)] if notes else blocks


def _answer(replay: Replay, asks: int, denies: int, failed: int) -> Callout:
    """The headline. Rules that block every call ask nothing, and must not seem to cost nothing."""
    calls = replay.calls
    honest = replay.honest.count()
    interrupted = share(replay.honest.count(replay.honest.honest_interruptions(replay)), honest)
    fired = f"{counted(asks, 'ask')} and {counted(denies, 'deny', 'denies')}"
    ordinary, overall = ("", "They") if honest == calls.sessions else ("ordinary ", "In all, they")
    by_rules = (
        f"These rules interrupt {interrupted} {ordinary}tasks (sessions). {overall} ask a "
        f"person about {counted(asks, 'action')}, and refuse {denies:,}."
    )
    if prompts := replay.prompts:
        if replay.per_call.sum() < len(replay.traces):
            by_rules += f" Where the budget is per call, they give {prompts.in_full()}."
        else:
            by_rules = (
                f"These rules give {prompts.in_full()}. They ask a person about "
                f"{counted(asks, 'action')}, and refuse {denies:,}."
            )
    if not failed:
        return Callout(by_rules, "plain")
    sessions = calls.count_sessions(replay.where(lambda decision: decision.fail_closed))
    blocked = f"{counted(failed, 'call')} in {share(sessions, calls.sessions)} sessions"
    if not replay.has_engine:
        others = f" The others get {fired}." if failed < len(replay.traces) else ""
        return Callout(f"A broken file of rules stops {blocked}.{others}", "bad")
    if failed > asks + denies:
        others = f"The other calls get {fired}." if failed < len(replay.traces) else ""
        return Callout(f"These rules block {blocked}, {_UNCHECKED}. {others}".strip(), "bad")
    return Callout(f"{by_rules} They also block {blocked}, {_UNCHECKED}.", "warn")


def _blocked(replay: Replay) -> list[Block]:
    if not (groups := load.blocked(replay)):
        return []
    calls, sessions = len(replay.traces), replay.calls.sessions
    rows = [
        (
            group.reason,
            share(group.calls, calls),
            share(group.sessions, sessions),
            _example(replay, group.row),
        )
        for group in groups
    ]
    table = Table(("Reason", "Calls", "Sessions", "First"), rows, limit=_ROWS)
    if not replay.has_engine:
        return [Heading("Stopped by a broken file"), table]
    return [
        Heading("Blocked even in dry_run"),
        Text("The engine denies a call that it cannot evaluate, whether or not it is enforcing."),
        table,
    ]


def _example(replay: Replay, row: int) -> str:
    call = replay.traces.calls.row(row, named=True)
    args = mask_data(arguments_of(replay, [row])[0] or {})
    shown = args.get("command") or (json.dumps(args, ensure_ascii=False) if args else "")
    return shortened(f"{call['tool']} {shown}", 50)


def _by_rule(replay: Replay, limit: int) -> Table:
    calls, sessions = len(replay.traces), replay.honest.count()
    rules = [
        (rule, effect, share(total, calls), share(within, sessions), place or None)
        for rule, effect, place, total, within in load.breakdown(
            replay, replay.honest, "rule"
        ).rows()
    ]
    columns = ("Rule", "Effect", "Calls", "Honest sessions", "Written at")
    return Table(columns, rules, "By rule", limit)


def _breakdowns(replay: Replay) -> list[Block]:
    tables: list[Block] = [_by_rule(replay, _ROWS)]
    for key in ("tool", "agent", "department"):
        counts = load.breakdown(replay, replay.honest, key)
        if key == "tool":
            counts = counts.filter(pl.sum_horizontal("ask", "deny", "interrupted") > 0)
        if counts[key].is_not_null().any():
            tables.append(_counts_table(counts, key, f"By {key}", _ROWS))
    return tables


def _counts_table(counts: pl.DataFrame, key: str, title: str, limit: int) -> Table:
    rows: list[tuple[Cell, ...]] = [
        (
            Text("(none)", "muted") if name is None else str(name),
            calls,
            asks,
            denies,
            share(interrupted, sessions),
        )
        for name, calls, asks, denies, _, sessions, interrupted in counts.rows()
    ]
    return Table(
        (key.title(), "Calls", "Asks", "Denies", "Honest sessions interrupted"), rows, title, limit
    )


def _first_interruptions(replay: Replay) -> list[Block]:
    positions = load.first_interruptions(replay, replay.honest)
    if not len(positions):
        return []
    bands = np.searchsorted(list(_POSITIONS.values()), positions)
    counts = np.bincount(bands).tolist()
    rows = [
        (band, share(count, len(positions)))
        for band, count in zip(_POSITIONS, counts, strict=False)
    ]
    median = int(np.quantile(positions, 0.5, method="inverted_cdf"))
    return [
        Heading("Where the first interruption falls"),
        Text(f"At least half of the interrupted sessions meet it by call {median:,}."),
        Table(("Call of the session", "Interrupted sessions"), rows),
    ]


def _weeks(replay: Replay) -> list[Block]:
    heading = Heading("Asks per week")
    if not (period := load.period(replay)):
        return [heading, Text("Unknown: the traces have no times.", "muted")]
    weeks = load.breakdown(replay, replay.honest, "week")
    asks, calls = int(weeks["ask"].sum()), len(replay.traces)
    rate = f"{counted(asks, 'ask')} in {counted(period.days, 'day')}"
    if period.days >= 7:
        rate += f": {asks * 7 / period.days:,.1f} a week."
    else:
        rate += ", which is too short a time for a weekly rate."
    if untimed := calls - int(weeks["calls"].sum()):
        rate += f" {share(untimed, calls)} calls have no time and are left out."
    recent = weeks.tail(_WEEKS)
    title = "By week, from its Monday" + (f" (the last {_WEEKS})" if len(weeks) > _WEEKS else "")
    series = {"Asks": recent["ask"].to_list(), "Denies": recent["deny"].to_list()}
    return [
        heading,
        Text(rate),
        columns_chart("Asks and denies per week", list(map(str, recent["week"])), series),
        _counts_table(recent.filter(pl.col("calls") > 0), "week", title, _WEEKS),
    ]
