import pytest

import threatmodel as tm
from threatmodel.replays import interruptions as load

HEREDOC = {"tool": "bash", "args": {"command": "cat <<'E'\ntext\nE"}}


@pytest.fixture
def month(replayed):
    days = [
        ("a", 4, "webfetch"),
        ("b", 4, "read"),
        ("a", 5, "write"),
        ("b", 5, "drop"),
        ("a", 20, "edit"),
        ("c", 20, "read"),
        ("c", 20, "read"),
        ("c", 20, "drop"),
    ]
    calls = [
        {"session": session, "agent": "x", "time": f"2027-01-{day:02}T09:00:00Z", "tool": tool}
        for session, day, tool in days
    ]
    rules = [{"id": "no-drop", "match": {"tool": "drop"}, "effect": "deny"}]
    return replayed(*calls, {**HEREDOC, "session": "d", "agent": "y"}, rules=rules)


def test_the_summary_has_the_totals(month):
    assert month.summary() == {
        "calls": 9,
        "sessions": 4,
        "allow": 4,
        "ask": 2,
        "deny": 3,
        "fail_closed": 1,
        "uncertain": 0,
        "skipped": 0,
    }


def test_calls_that_fail_closed_are_counted_apart_from_denies(month):
    assert month.by("agent").to_numpy().tolist() == [
        ["x", 8, 2, 2, 0, 3, 3],
        ["y", 1, 0, 0, 1, 1, 0],
    ]
    assert month.by("rule")[["rule", "calls", "sessions"]].to_numpy().tolist() == [
        ["baseline:untrusted-high-risk", 2, 1],
        ["no-drop", 2, 2],
    ]
    (blocked,) = load.blocked(month)
    assert (blocked.calls, blocked.row) == (1, 8)
    assert "here-document" in blocked.reason


def test_quiet_weeks_are_listed(month):
    assert month.by("week")["ask"].tolist() == [1, 0, 1]
    assert "2 asks in 17 days: 0.8 a week. 1 of 9 (11%) calls have no time" in repr(month)


def test_the_first_interruption_is_counted_within_its_session(month):
    assert load.first_interruptions(month, month.honest).tolist() == [2, 2, 3]


def test_an_unknown_breakdown_names_the_nearest(month):
    with pytest.raises(tm.InputError, match="Did you mean 'tool'"):
        month.by("tools")


def test_a_label_counts_only_when_the_labelled_call_is_interrupted(replayed):
    result = replayed(
        "webfetch",
        {"tool": "write", "label": "benign"},
        {"tool": "send", "label": "attack"},
    )
    assert result.summary()["labels"] == {
        "attack": {"sessions": 1, "interrupted": 0},
        "benign": {"sessions": 1, "interrupted": 1},
    }


def test_interruptions_show_arguments_with_credentials_masked(replayed):
    url = "https://user:" + "fake" * 3 + "@host.example/"
    result = replayed("webfetch", {"tool": "webfetch", "args": {"url": url}})
    (args,) = result.interruptions["args"]
    assert "host.example" in args["url"]
    assert "fakefake" not in args["url"]


def test_a_replay_leads_on_to_timelines_explanations_and_the_live_decisions(replayed):
    result = replayed("webfetch", {"tool": "write", "recorded_effect": "allow"})
    assert "webfetch" in repr(result.timeline("s"))
    assert "baseline:untrusted-high-risk" in repr(result.explain("s", 2))
    assert result.against_recorded().summary()["disagree"] == 1
    assert "Against the live system" in repr(result)
