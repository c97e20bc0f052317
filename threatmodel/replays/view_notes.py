"""The sentences that keep a replay's totals from being misread."""

from collections import Counter

import numpy as np

from threatmodel.core.words import counted, listed, share
from threatmodel.policy.columns.arrays import Mask
from threatmodel.render.blocks import Block, Heading, Table, Text
from threatmodel.replays.calls import NEVER, calls_of
from threatmodel.replays.decisions import Decisions
from threatmodel.replays.interruptions import tainting_tools
from threatmodel.replays.native_view import doubts
from threatmodel.traces.table import Traces


def what_was_read(traces: Traces, period: str = "") -> Text:
    read = f"{counted(len(traces), 'call')} in {counted(calls_of(traces).sessions, 'session')}"
    unread = counted(len(traces.skipped), "unreadable line or file", "unreadable lines or files")
    return Text(f"{read}{period}; {unread} skipped.", "warn" if traces.skipped else "plain")


def skipped_section(traces: Traces, limit: int) -> list[Block]:
    rows = [(str(each.location or ""), each.message) for each in traces.skipped]
    return [Heading("Skipped"), Table(("Place", "Reason"), rows, limit=limit)] if rows else []


def why_no_asks(replay: Decisions) -> str:
    """No asks looks like good news, and often means that the rules never came into play."""
    calls, taint, placement = replay.calls, replay.taint, replay.placement
    scopes = [placement.scopes[place] for place in np.unique(placement.under).tolist()]
    untrusted = taint.untrusted & calls.counted
    if all(scope.mode == "off" for scope in scopes):
        return "There are no asks because the mode is off: no rule is tried."
    if all(decision.fail_closed for decision, _ in replay.totals):
        return "There are no asks because every call fails closed."
    if untrusted.any():
        tools = Counter(replay.traces.calls["tool"].filter(untrusted).to_list())
        return (
            f"There are no asks, although {share(tools.total(), len(replay.traces))} calls are "
            f"untrusted: no ask rule decides their calls of {_most_common(tools)}."
        )
    never = "so rules on untrusted calls never apply. That is no sign of safety."
    if placement.backend.all():
        return f"There are no asks. Calls from the backend are never marked, {never}"
    if not taint.sources.any():
        sources = sorted({name for scope in scopes for name in scope.taint_sources})
        return (
            f"There are no asks. No tool in these traces is a taint source "
            f"({listed(sources) or 'none is set'}), {never} "
            "List the tools that read outside text under taint_sources, or give --taint-source."
        )
    return f"There are no asks. No call is untrusted, though a taint source was called, {never}"


def taint_note(replay: Decisions) -> str:
    calls = replay.calls
    sessions = calls.count_sessions(replay.taint.untrusted & calls.counted)
    tools = tainting_tools(replay)
    cause = f", tainted by {_most_common(tools)}" if sessions and tools else ""
    if not sessions and not replay.taint.sources.any():
        cause = ": no call is to a taint source"
    return f"{share(sessions, calls.sessions)} sessions make untrusted calls{cause}."


def caveats(replay: Decisions) -> list[Text]:
    counts, total = replay.calls.counted, len(replay.traces)
    off = np.array([scope.mode == "off" and not scope.native for scope in replay.placement.scopes])
    notes = {
        "were recorded as untrusted with no earlier call to explain it, and stay so": (
            replay.taint.unexplained & counts
        ).sum(),
        "come after a call that would be blocked, so they might not have happened": (
            replay.rows["after_block"].sum()
        ),
        "are untrusted because of a call that enforce would block; try --mode enforce": (
            _after_stoppable_source(replay) & counts
        ).sum(),
        "are in a scope whose mode is off, where no rule is tried": (
            off.take(replay.placement.under) & counts
        ).sum(),
    }
    lines = (f"{share(int(count), total)} calls {note}." for note, count in notes.items() if count)
    return [*doubts(replay), *(Text(line, "warn") for line in lines)]


def _after_stoppable_source(replay: Decisions) -> Mask:
    rows = replay.taint.tainted_by
    stoppable = (rows != NEVER) & replay.where(
        lambda each: each.effect != "allow" and not each.harness
    ).take(rows, mode="clip")
    return np.asarray(stoppable.take(replay.calls.session) & replay.taint.untrusted)


def _most_common(tools: Counter[str]) -> str:
    return listed(sorted(tools, key=lambda tool: (-tools[tool], tool)))
