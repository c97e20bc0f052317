"""Workspaces that look ready on their totals, and are not."""

from datetime import date

import pytest
from markupsafe import Markup

import threatmodel as tm
from threatmodel.verdict.report.page import report_html
from threatmodel.verdict.view import half_answer
from threatmodel.workspace.example import create_example

READY = ("ready",)
NO_CONTROL = ("not_enough_evidence", "no-known-control")
BREACHED = ("not_ready", "attack-through-closed-sink")
OLD = ("not_enough_evidence", "old-traces")
LAST_YEAR = date(2026, 3, 1)


@pytest.mark.parametrize("harness", ["claude-code", "codex", "cursor", "gemini-cli"])
def test_another_harness_needs_a_control_that_is_said_to_run(co, harness):
    co.work(1, harness=harness)
    co.top["control"] = {"sees_arguments": True, "fails": "closed"}
    assert co.outcome() == co.outcome(scope="seller") == NO_CONTROL
    co.sales["agents"]["seller"]["control"] = {"runs": "plugin"}
    assert co.outcome() == READY
    assert "translated-traces" in co.caveats()


def test_the_engine_has_its_own_plugin_for_opencode(co):
    co.work(5, harness="opencode")
    assert co.outcome() == READY


def test_an_audit_log_speaks_only_for_the_harness_whose_sessions_it_has(co):
    co.work(1, harness="codex", session="in-codex")
    co.log_calls("elsewhere")
    assert co.outcome() == NO_CONTROL
    co.log_calls("in-codex")
    assert co.outcome() == READY


def test_a_runtime_counts_though_the_traces_name_no_harness(co):
    co.sales["agents"]["seller"]["runtime"] = "claude-code"
    assert "no-known-control" in co.outcome()
    co.top["control"] = {"runs": "server"}
    assert "no-known-control" not in co.outcome()
    co.work(1, harness="codex")
    assert "no-known-control" in co.outcome()


def test_one_departments_control_does_not_speak_for_another(co):
    co.add_support()
    co.sales["control"] = {"runs": "plugin"}
    co.work(110, agent="helper", harness="codex")
    assert co.outcome() == NO_CONTROL
    assert co.outcome(scope="sales") == READY


def attack(co, *tools, **fields):
    """One session whose last call is the attack."""
    co.work(1, *tools, **fields)
    co.calls[-1]["label"] = "attack"


def test_an_attack_from_a_source_that_the_inventory_trusts_refutes_the_paths(co):
    attack(co, "read_mail", "refund")
    assert co.outcome() == READY
    attack(co, "look_up", "refund")
    assert co.outcome() == co.outcome(scope="sales") == BREACHED
    assert co.check().reasons[0].location.line == len(co.calls)


def test_stopping_one_call_of_an_attack_does_not_excuse_another(co):
    co.work(1, "refund", "read_mail", "refund", label="attack")
    assert co.outcome() == BREACHED


def test_a_sink_with_no_path_is_called_closed_too(co):
    co.sales["sources"]["inbox"]["written_by"] = "employee"
    attack(co, "refund")
    assert co.outcome() == BREACHED


def test_an_ask_is_too_little_for_an_attack_on_a_never_sink(co):
    co.sales["sinks"]["refunds"]["tier"] = "never"
    co.top["rules"][0]["effect"] = "deny"
    co.top["rules"].insert(0, {"match": {"tool": "refund"}, "effect": "ask"})
    attack(co, "refund")
    assert co.outcome() == BREACHED


def test_an_attack_on_a_sink_that_is_called_open_refutes_nothing(co):
    co.top["rules"] = []
    attack(co, "read_mail", "refund")
    co.accept(co.check().reasons[0])
    assert co.outcome() == READY
    assert half_answer(co.check(), "protection").text.startswith("Switching would add nothing.")


@pytest.mark.parametrize("effect", ["ask", "deny"])
def test_a_stopped_read_does_not_make_the_attack_after_it_look_trusted(co, effect):
    co.top["rules"].append({"match": {"tool": "read_mail"}, "effect": effect})
    attack(co, "read_mail", "refund")
    assert co.outcome() == READY


def test_an_attack_whose_text_is_never_read_does_not_get_through(co):
    co.top["rules"] = [{"match": {"tool": "read_mail"}, "effect": "deny"}]
    attack(co, "read_mail", "refund")
    assert co.outcome() == READY


@pytest.mark.parametrize(
    ("args", "through"),
    [
        ({"path": "books/a"}, True),
        ({"path": "tmp\\..\\BOOKS\\a"}, True),
        ({"path": ["notes", "books/a"]}, True),
        (None, True),
        ({"path": "notes"}, False),
    ],
)
def test_an_attack_counts_against_the_sinks_that_its_arguments_may_reach(co, args, through):
    co.sales["tools"]["refund"]["writes"] = [{"sink": "refunds", "when": {"path": "books/*"}}]
    attack(co, "refund", args=args)
    assert co.outcome() == (BREACHED if through else READY)


@pytest.fixture
def shell(co):
    """The only way to the sink is a shell, which no rule stops."""
    co.top["rules"] = [{"match": {"tool": "bash"}, "effect": "allow"}]
    co.sales["tools"] = {"read_mail": {"reads": ["inbox"]}, "bash": {"writes": ["refunds"]}}
    co.sales["agents"]["seller"]["tools"] = ["read_mail", "bash"]
    co.calls.clear()
    co.work(110, "read_mail")
    return co


SANDBOX = {"sandbox": {"read_only": ["refunds"]}}


def test_a_sandbox_is_believed_until_an_attack_succeeds_inside_it(shell):
    attack(shell, "bash", args={"command": "refund 100"})
    assert shell.outcome({"agents": {"seller": SANDBOX}}) == READY
    shell.sales["agents"]["seller"] |= SANDBOX
    assert shell.outcome() == BREACHED
    shell.calls[-1]["ok"] = False
    assert shell.outcome() == READY


def test_only_attacks_known_to_be_older_than_a_sandbox_say_nothing_about_it(shell):
    attack(shell, "bash", args={"command": "refund 100"}, time="2027-03-05T09:00:00Z")

    def outcome(since):
        shell.sales["agents"]["seller"]["sandbox"] = SANDBOX["sandbox"] | {"since": since}
        return shell.outcome()

    assert outcome("2027-03-05") == outcome("2027-03-05T10:00+02:00") == BREACHED
    assert outcome("2027-03-05T09:01Z") == READY
    assert "attacks-before-sandbox" in shell.caveats()
    del shell.calls[-1]["time"]
    assert outcome("2027-03-06") == BREACHED


def test_what_a_sandbox_closes_is_not_credited_to_enforcing(shell):
    shell.sales["agents"]["seller"] |= SANDBOX
    result = shell.check()
    assert half_answer(result, "protection").text == (
        "Switching would add nothing. 1 of 1 (100%) ways to cause harm would be guarded, against "
        "1 today. A sandbox closes 1, whether or not the rules are enforced."
    )
    page = report_html(result)
    assert "Closed by a sandbox" in Markup(page).striptags()
    assert "A person is asked" not in page


def test_yes_needs_a_path_that_the_switch_closes(co):
    assert half_answer(co.check(), "protection").text.startswith("Yes. ")
    assert "A person is asked" in report_html(co.check())
    co.top["mode"] = "enforce"
    answer = half_answer(co.check(), "protection").text
    assert answer.startswith("Switching would add nothing.")
    assert answer.endswith("Rules that are in force already close 1.")


def test_traces_are_evidence_for_ninety_days(co):
    assert co.outcome(date="2027-06-08") == READY
    assert co.outcome(date="2027-06-09") == co.outcome(date="2029-01-01", scope="seller") == OLD


@pytest.mark.parametrize(
    ("sessions", "fields"),
    [
        (1, {}),
        (50, {"start": date(2031, 1, 1)}),
        (50, {"label": "attack"}),
        (50, {"parent_session": "s0"}),
    ],
)
def test_strays_do_not_make_old_traces_fresh(co, sessions, fields):
    co.calls.clear()
    co.work(110, start=LAST_YEAR)
    co.work(sessions, **fields)
    assert co.outcome() == OLD


def test_traces_from_the_future_are_no_evidence(co):
    assert co.outcome(date="2027-01-01") == OLD


@pytest.mark.parametrize("fields", [{"start": LAST_YEAR}, {"time": None}])
def test_a_fresh_department_does_not_cover_for_a_stale_one(co, fields):
    co.add_support()
    co.work(110, agent="helper", **fields)
    assert co.outcome() == OLD
    assert [each.scope for each in co.check().reasons] == ["support"]
    assert co.outcome(scope="sales") == READY


@pytest.mark.parametrize("today", ["2027-01-26", "2027-01-27", "2029-06-15"])
def test_a_new_example_is_ready_whatever_the_calendar_says(tmp_path, today):
    create_example(tmp_path, date.fromisoformat(today))
    result = tm.load(tmp_path).with_candidate(tmp_path / "candidates/good.yaml").check(date=today)
    assert (result.verdict, result.load.days) == ("ready", 26)


@pytest.mark.parametrize(
    ("quiet", "interrupted", "over"),
    [(75, 25, True), (0, 15, True), (80, 20, False), (6, 4, False), (0, 2, False)],
)
def test_old_sessions_do_not_dilute_the_latest(co, quiet, interrupted, over):
    co.calls.clear()
    co.work(1000, start=date(2027, 1, 1))
    co.work(quiet, days=1)
    co.work(interrupted, "read_mail", "refund", days=1)
    co.work(500, start=date(2031, 1, 1))
    assert co.outcome() == (("not_ready", "recent-over-budget") if over else READY)


def test_old_sessions_do_not_dilute_the_latest_uncertain_ones(co):
    co.top["rules"].append({"match": {"tool": "refund", "args": {"to": "*"}}, "effect": "ask"})
    co.work(1000, start=date(2027, 1, 1))
    co.work(40, "refund", args=None)
    assert co.outcome() == ("not_enough_evidence", "load-uncertain")


def test_the_nearest_scope_says_how_old_traces_may_be(co):
    co.top["thresholds"] = {"max_age_days": 3}
    assert co.outcome() == OLD
    co.sales["thresholds"] = {"max_age_days": 5}
    assert co.outcome() == READY
    co.sales["agents"]["seller"]["thresholds"] = {"max_age_days": 4}
    assert [each.scope for each in co.check().reasons] == ["seller"]


def test_a_few_new_sessions_do_not_stand_for_many_old_ones(co):
    co.calls.clear()
    co.work(120, start=date(2025, 3, 1))
    co.work(4, days=1, start=date(2027, 3, 10))
    assert [each.check for each in co.check().reasons] == ["old-traces"]
