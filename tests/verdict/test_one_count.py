"""Every command and widget counts the same honest sessions, and the same ones as interrupted."""

from types import SimpleNamespace

import pytest

import threatmodel as tm
from threatmodel.advice.candidate import edited
from threatmodel.advice.fixes.changes import Change, as_edits
from threatmodel.advice.price import Pricing
from threatmodel.replays.interruptions import first_interruptions
from threatmodel.widgets.readout import tiles_of

HONEST = 110 + 10 + 4 + 1 + 1 + 7 + 5
ASKED = 10 + 4 + 1
TAKEN_AWAY = 5
WITHOUT_ARCHIVE = {"agents": {"seller": {"tools": ["read_mail", "look_up", "refund", "bash"]}}}


@pytest.fixture
def today(co):
    co.sales["tools"] |= {"bash": {}, "archive": {}}
    co.sales["agents"]["seller"]["tools"] += ["bash", "archive"]
    for parent in range(4):
        co.work(1, session=f"parent{parent}")
        co.work(3, "read_mail", "refund", parent_session=f"parent{parent}")
    co.work(6, "read_mail", "refund", parent_session="not-in-the-traces")
    co.work(1, session="hen", parent_session="egg")
    co.work(1, session="egg", parent_session="hen")
    # Only a grandchild's call is labelled, and its whole family is attacked.
    co.work(1, "read_mail", "refund", session="attacked")
    co.work(1, "archive", session="child", parent_session="attacked")
    co.work(1, label="attack", parent_session="child")
    co.work(7, "bash", args={"command": "echo $((1 + 1))"})
    co.work(TAKEN_AWAY, "archive")
    return tm.load(co.save())


@pytest.fixture(params=[False, True], ids=["today", "a tool is taken away"])
def case(request, today):
    if request.param:
        return today.with_candidate(WITHOUT_ARCHIVE), (ASKED + TAKEN_AWAY, HONEST)
    return today, (ASKED, HONEST)


def test_check(case):
    workspace, expected = case
    load = workspace.check().load
    assert (load.interrupted, load.sessions) == expected


@pytest.mark.parametrize("mode", ["dry_run", "enforce"])
def test_replay(case, mode):
    workspace, expected = case
    result = workspace.with_mode(mode).replay()
    for key in ("agent", "department"):
        (row,) = result.by(key).itertuples()
        assert (row.interrupted, row.sessions) == expected
    assert len(first_interruptions(result, result.honest)) == expected[0]
    assert list(result.by("rule")["sessions"]) == [ASKED]


def test_the_simulator(case):
    workspace, expected = case
    tiles = tiles_of(SimpleNamespace(replay=workspace.replay(), paths=None))
    tile = next(each for each in tiles if each.calls == "honest")
    assert (tile.value, tile.whole) == expected


@pytest.mark.parametrize("budget", [0, 0.5])
def test_suggest_says_what_check_will_say_of_its_candidate(case, budget):
    workspace, (_, sessions) = case
    suggestion = workspace.suggest(budget=budget)
    load = workspace.with_candidate(suggestion.candidate).check().load
    assert (suggestion.result.interrupted, suggestion.result.sessions) == (
        load.interrupted,
        sessions,
    )


def test_fixes_prices_the_calls_that_interrupt_those_sessions(today):
    removal = Change("remove", ("agent", "seller"), "sales.archive")
    result = today.replay()
    edits = as_edits(result.workspace, [removal])
    changed = edited(result.workspace, edits, "fixes").with_mode("enforce")
    price = Pricing(result.traces, result.workspace).price(changed)
    assert (price.asks, price.blocked) == (10 + 4 * 3 + 6, TAKEN_AWAY)


def test_mechanisms(today):
    assert today.mechanisms()["auto_approve"].stops.sessions == ASKED


def test_the_first_lines_of_replay(case):
    workspace, (interrupted, sessions) = case
    assert f"interrupt {interrupted} of {sessions} " in workspace.replay()._repr_html_()


def test_diff(today):
    recorded = today.diff(WITHOUT_ARCHIVE).recorded
    (load,) = recorded.departments
    assert (load.interrupted_before, load.interrupted_after) == recorded.interrupted
    assert (load.sessions, *recorded.interrupted) == (HONEST, ASKED, ASKED + TAKEN_AWAY)
