"""Each reason turns a ready workspace into one that is not."""

import json

import pytest

from threatmodel.verdict.interrupted_share import Load

READY = ("ready",)
ON_ARGUMENTS = {"match": {"tool": "refund", "args": {"amount": "*"}}, "effect": "ask"}


def lacking(*reasons):
    return ("not_enough_evidence", *reasons)


def test_a_plain_guarded_workspace_is_ready_with_its_caveats(co):
    assert co.outcome() == co.outcome(scope="sales") == co.outcome(scope="seller") == READY
    assert co.caveats() == {
        *("rests-on-taint", "soft-control", "fails-open", "no-output-scanning"),
        *("ask-aborts", "no-review-date", "below-ladder"),
    }


def test_the_ladder_tells_a_low_tier_from_a_weak_guard(co):
    def said():
        (caveat,) = (each for each in co.check().caveats if each.check == "below-ladder")
        return caveat.message

    assert said() == (
        "Against an agent's own mistakes, these are guarded less than their tier asks: "
        "sales.refunds."
    )
    del co.top["rules"][0]["match"]["provenance"]
    co.sales["sinks"]["refunds"]["permissions"] = True
    assert said() == (
        "These hold credentials, permissions or settings, so their tier should be 'never': "
        "sales.refunds."
    )


def test_the_thresholds_themselves_are_enough(co):
    co.calls.clear()
    co.work(80, days=7)
    co.work(20, "read_mail", "refund", days=7)
    assert co.outcome() == READY
    assert "near-budget" in co.caveats()


def test_a_weak_path_comes_with_a_call_that_gets_through(co):
    co.top["taint_sources"] = []
    assert co.outcome() == ("not_ready", "path-below-tier")
    assert co.check().reasons[0].witness["tool"] == "refund"


def test_a_broken_policy_is_no_protection(co):
    co.write("policies/p.md", "```policy\n- {effect: ask\n```\n")
    co.top["policies"] = ["p.md"]
    assert co.outcome() == ("not_ready", "policy-fails-closed")


def test_a_malformed_rule_fails_closed_though_no_recorded_call_meets_it(co):
    co.top["rules"].append({"match": {"tool": "other", "args": "oops"}, "effect": "ask"})
    assert co.outcome() == ("not_ready", "policy-fails-closed")
    assert "the rule at" not in co.check().reasons[0].message


@pytest.mark.parametrize("mode", ["off", "dry_run", "enforce"])
def test_too_many_interruptions_count_whatever_the_mode_is_today(co, mode):
    co.top["mode"] = mode
    co.work(30, "read_mail", "refund")
    assert co.outcome() == ("not_ready", "over-budget")
    assert "rule confirm-refunds" in co.check().reasons[0].remedy
    co.top["thresholds"] = {"max_interrupted": "30%"}
    assert co.outcome() == READY


def test_attacked_sessions_are_neither_load_nor_evidence(co):
    co.work(200, "read_mail", "refund", label="attack")
    assert co.outcome() == READY
    del co.calls[:50]
    assert co.outcome() == lacking("too-few-sessions")


def test_calls_blocked_today_are_a_finding_and_not_load_unless_the_mode_is_off(co):
    co.sales["tools"]["bash"] = {}
    co.sales["agents"]["seller"]["tools"].append("bash")
    co.work(60, "bash", args={"command": "echo $((1 + 1))"})
    assert co.outcome() == READY
    assert co.check().caveats[0].check == "blocked-in-dry-run"
    co.top["mode"] = "off"
    assert co.outcome() == ("not_ready", "over-budget")


def test_calls_of_a_tool_that_the_candidate_takes_away_are_load(co):
    without = {"agents": {"seller": {"tools": ["read_mail", "refund"]}}}
    assert co.outcome(without) == ("not_ready", "over-budget")


def test_an_ask_needs_an_approver(co):
    del co.sales["sinks"]["refunds"]["approver"]
    assert co.outcome() == ("not_ready", "no-approver")


def test_an_ask_that_really_fires_needs_one_at_any_tier(co):
    co.sales["sinks"]["refunds"] = {"outcome": "x", "severity": "low", "tier": "automatic"}
    assert co.outcome() == ("not_ready", "no-approver")
    co.calls = [call for call in co.calls if call["tool"] != "refund"]
    assert co.outcome() == READY


def test_an_ask_on_a_tool_with_no_sink_is_a_caveat(co):
    co.top["rules"].append({"match": {"tool": "read_mail"}, "effect": "ask"})
    assert co.outcome() == READY
    assert "asks-without-sink" in co.caveats()


def test_nobody_answers_for_an_unattended_agent_even_behind_an_attended_one(co):
    co.sales["agents"]["worker"] = {"tools": ["read_mail", "refund"], "attended": False}
    co.work(30, "read_mail", agent="worker")
    assert co.outcome() == ("not_ready", "unattended-ask")


def test_a_review_is_overdue_from_the_day_after(co):
    co.top["review_due"] = "2027-03-15"
    assert co.outcome() == READY
    assert co.outcome(date="2027-03-16", scope="sales") == ("not_ready", "review-overdue")


def test_no_traces_are_no_evidence_whatever_the_thresholds(co):
    co.calls.clear()
    co.top["thresholds"] = {"min_sessions": 0, "min_days": 0}
    assert co.outcome() == lacking("no-traffic")


def test_the_sessions_of_sub_agents_are_not_further_evidence(co):
    co.calls.clear()
    co.work(10)
    co.work(200, parent_session="s0")
    assert co.outcome() == lacking("too-few-sessions")


@pytest.mark.parametrize("time", ["2027-03-01T09:00:00Z", None])
def test_one_stray_time_does_not_make_a_week(co, time):
    for call in co.calls:
        call["time"] = time
    co.calls[0]["time"], co.calls[1]["time"] = "2026-01-01T09:00:00Z", "2027-03-01T09:00:00Z"
    assert "too-few-days" in co.outcome()


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"agent": "seler"}, "unknown-agent"),
        ({"agent": None}, "no-agent"),
        ({"tool": "wire_money"}, "unlisted-tool"),
        ({"tool": "wire_money", "label": "attack"}, "unlisted-tool"),
        ({"origin": "backend"}, "origin-differs"),
    ],
)
def test_one_call_that_the_inventory_does_not_explain_is_enough(co, fields, reason):
    co.calls[0] |= fields
    assert co.outcome() == co.outcome(scope="sales") == lacking(reason)


def test_what_no_agent_uses_may_be_a_forgotten_line_and_is_said_first(co):
    co.sales["tools"]["credit"] = {"writes": ["refunds"]}
    co.sales["sources"]["chat"] = {"written_by": "partner"}
    co.sales["sinks"]["prices_list"] = {"outcome": "x", "severity": "low", "tier": "never"}
    result = co.check()
    assert result.verdict == "ready"
    assert {f.check for f in result.caveats[:3]} == {
        "unused-tool",
        "unread-source",
        "unreached-sink",
    }


def test_agents_that_read_nothing_of_a_strangers_are_ready(co):
    co.sales["sources"]["inbox"]["written_by"] = "employee"
    assert co.outcome() == READY
    assert "no-paths" in co.caveats()


@pytest.mark.parametrize(("section", "key"), [("sources", "reads"), ("sinks", "writes")])
def test_an_inventory_with_no_source_or_no_sink_proves_nothing(co, section, key):
    del co.sales[section]
    for tool in co.sales["tools"].values():
        tool.pop(key, None)
    assert co.outcome() == lacking("empty-inventory")
    co.accept(co.check().reasons[0])
    assert co.outcome() == READY


def test_a_department_whose_tools_are_only_named_proves_nothing(co):
    co.departments["support"] = {"tools": {"pay": {}}, "agents": {"helper": {"tools": ["pay"]}}}
    co.work(110, "pay", agent="helper")
    assert co.outcome() == co.outcome(scope="support") == lacking("empty-inventory")


def test_an_empty_workspace_or_department_proves_nothing(co):
    co.departments["legal"] = {}
    assert co.outcome() == lacking("no-agents")
    assert co.outcome(scope="sales") == READY


def test_an_unbound_department_is_unknown_and_not_condemned(co):
    support = co.add_support()
    del support["tools"], support["agents"]
    assert co.outcome() == lacking("unbound-department", "unbound-path")


def test_a_guess_must_be_confirmed(co):
    co.sales["sources"]["prices"]["guess"] = True
    assert co.outcome() == lacking("unconfirmed-guesses")


def test_a_department_that_did_not_load_may_feed_any_other(co):
    co.write("departments/legal.yaml", "sorces: {}")
    assert co.outcome() == co.outcome(scope="sales") == lacking("broken-department")


def test_a_trace_file_that_did_not_load_may_hold_anything(co):
    co.write("traces/README.md", "Exported weekly.")
    assert co.outcome() == READY
    co.write("traces/week2.jsonl", "not JSON")
    assert co.outcome() == lacking("unread-trace")


def test_skipped_lines_matter_once_they_could_change_the_answer(co):
    co.calls += ["damaged"] * 14
    assert co.outcome() == READY
    co.calls.append("damaged")
    assert co.outcome() == lacking("load-uncertain")


def test_uncertain_calls_matter_once_they_could_change_the_answer(co):
    co.top["rules"].append(ON_ARGUMENTS)
    co.work(40, "refund", args=None)
    assert co.outcome() == lacking("load-uncertain")


@pytest.fixture
def on_arguments(co):
    co.top["rules"] = [ON_ARGUMENTS]
    co.sales["tools"]["refund"]["writes"] = [{"sink": "refunds", "when": {"amount": "*"}}]
    return co


def audit_log(preview, numbers=(1,)):
    row = {"action": "tool_event", "entity_id": "seller", "entity_name": "look_up"}
    details = {"phase": "before", "session_ref": "live", "args_preview": preview}
    when = "2027-03-02T09:00:00"
    return json.dumps(
        [{**row, "id": n, "created_at": when, "details": {**details, "seq": n}} for n in numbers]
    )


def test_a_gate_on_arguments_needs_a_setting_or_the_log(on_arguments):
    co = on_arguments
    assert co.outcome() == lacking("arguments-unconfirmed")
    assert co.outcome({"control": {"sees_arguments": True}}) == READY
    co.write("traces/audit.json", audit_log('{"item": 1}'))
    assert co.outcome() == READY


def test_a_log_without_arguments_outweighs_the_setting(on_arguments):
    on_arguments.top["control"] = {"sees_arguments": True}
    on_arguments.write("traces/audit.json", audit_log("{}"))
    assert on_arguments.outcome() == lacking("arguments-unconfirmed")


def test_a_receipt_confirms_the_arguments_until_it_lapses(on_arguments, stored):
    co = on_arguments
    co.top["receipt"] = "receipt.json"
    co.write("receipt.json", (stored / "receipt.json").read_text(encoding="utf-8"))
    assert co.outcome() == READY
    co.write("opencode.json", "{}")
    assert co.outcome() == lacking("arguments-unconfirmed")
    assert "lapsed-receipt" in co.caveats()


def test_a_runtime_brings_tools_that_the_inventory_must_account_for(co):
    co.sales["agents"]["seller"]["runtime"] = "opencode"
    co.top["rules"].append({"match": {"tool": "task"}, "effect": "deny"})
    assert co.outcome() == lacking("unlisted-built-ins")
    co.accept(co.check().reasons[0])
    assert co.outcome() == READY
    co.sales["agents"]["seller"]["tools"].append("bash")
    assert co.check().verdict == "not_ready"


def test_a_hole_in_the_audit_log_may_hold_anything(co):
    co.write("traces/audit.json", audit_log('{"item": 1}', (1, 9)))
    assert co.outcome() == lacking("audit-log-hole")


def test_caveats_say_what_the_traces_cannot_promise(co):
    co.work(2, "look_up", label="attack", recorded_effect="deny")
    assert {"attacks-get-through", "live-system-differs"} <= co.caveats()


def test_lowering_a_tier_does_not_go_unremarked(co):
    co.top["rules"] = []
    co.sales["sinks"]["refunds"]["tier"] = "automatic"
    assert co.check().caveats[0].check == "severe-but-automatic"


@pytest.mark.parametrize(
    ("hits", "total", "ends"), [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611))]
)
def test_intervals_are_those_that_newcombe_published(hits, total, ends):
    assert Load(sessions=total, interrupted=hits).interval == pytest.approx(ends, abs=1e-4)
