"""Each id that blocks, through `check`. The expectations do not come from the registry."""

import json
from datetime import date

import pytest

from threatmodel.core.finding_kinds import kinds
from threatmodel.workspace.departments.workbook.layout import SINKS

NO, UNSURE = "not_ready", "not_enough_evidence"
PROTECTION, WORK = "protection", "honest_work"
CASES = {}


def blocks(name, verdict, half, acceptable=False):
    """Registers a change to the ready company that gives this reason."""

    def register(change):
        CASES[name] = change, verdict, half, acceptable
        return change

    return register


def seller(co):
    return co.sales["agents"]["seller"]


for name, verdict, half, change in [
    ("attack-through-closed-sink", NO, PROTECTION, lambda co: co.work(1, "refund", label="attack")),
    ("no-approver", NO, PROTECTION, lambda co: co.sales["sinks"]["refunds"].pop("approver")),
    ("review-overdue", NO, PROTECTION, lambda co: co.top.update(review_due="2027-01-01")),
    ("policy-fails-closed", NO, WORK, lambda co: co.top["rules"].append({"effect": "ask"})),
    ("over-budget", NO, WORK, lambda co: co.work(50, "read_mail", "refund")),
    ("unattended-ask", NO, WORK, lambda co: seller(co).update(attended=False)),
    ("no-known-control", UNSURE, PROTECTION, lambda co: co.work(1, harness="codex")),
    ("no-agents", UNSURE, PROTECTION, lambda co: co.departments.update(legal={})),
    ("broken-department", UNSURE, PROTECTION, lambda co: co.departments.update(legal={"x": 1})),
    ("unknown-agent", UNSURE, PROTECTION, lambda co: co.work(1, agent="stray")),
    ("unlisted-tool", UNSURE, PROTECTION, lambda co: co.work(1, "wire_money")),
    ("origin-differs", UNSURE, PROTECTION, lambda co: co.work(1, origin="backend")),
    ("no-traffic", UNSURE, WORK, lambda co: co.calls.clear()),
    ("too-few-sessions", UNSURE, WORK, lambda co: co.top.update(thresholds={"min_sessions": 500})),
    ("too-few-days", UNSURE, WORK, lambda co: co.top.update(thresholds={"min_days": 30})),
    ("load-uncertain", UNSURE, WORK, lambda co: co.calls.extend(["damaged"] * 30)),
    ("no-agent", UNSURE, WORK, lambda co: co.work(1, agent=None)),
    ("unread-trace", UNSURE, WORK, lambda co: co.write("traces/more.jsonl", "not JSON")),
]:
    blocks(name, verdict, half)(change)


@blocks("path-below-tier", NO, PROTECTION, acceptable=True)
def without_rules(co):
    co.top["rules"] = []


@blocks("renamed-tool", UNSURE, PROTECTION)
def geminis_name_with_no_runtime(co):
    co.top["control"] = {"runs": "plugin"}
    co.sales["tools"]["write_file"] = {}
    seller(co)["tools"].append("write_file")
    event = {"session_id": "g", "hook_event_name": "BeforeTool", "tool_name": "write_file"}
    co.write("traces/hooks.jsonl", json.dumps({**event, "cwd": "/shop", "tool_input": {}}))
    seller(co)["in_traces"] = {"projects": ["/shop"]}


@blocks("recent-over-budget", NO, WORK)
def busy_last_day(co):
    co.work(12, "read_mail", "refund", days=1, start=date(2027, 3, 14))


@blocks("old-traces", UNSURE, WORK)
def last_years_work(co):
    co.calls.clear()
    co.work(110, start=date(2026, 3, 1))


@blocks("empty-inventory", UNSURE, PROTECTION, acceptable=True)
def without_sinks(co):
    del co.sales["sinks"], co.sales["tools"]["refund"]["writes"]


@blocks("no-rule-read", UNSURE, PROTECTION, acceptable=True)
@blocks("fence-not-run", UNSURE, PROTECTION, acceptable=True)
def with_rules_in_the_wrong_fence(co):
    co.write("policies/more.md", "```yml\n- {match: {tool: refund}, effect: deny}\n```")
    co.top["policies"] = ["more.md"]


@blocks("unlisted-built-ins", UNSURE, PROTECTION, acceptable=True)
def with_a_runtime(co):
    seller(co)["runtime"] = "opencode"


@blocks("unbound-path", UNSURE, PROTECTION)
@blocks("unbound-department", UNSURE, PROTECTION)
def without_tools(co):
    support = co.add_support()
    del support["tools"], support["agents"]


@blocks("awaited-department", UNSURE, PROTECTION)
def with_a_link_to_a_department_to_come(co):
    co.sales["sinks"]["refunds"]["feeds"] = ["finance.order_notes"]


@blocks("unconfirmed-guesses", UNSURE, PROTECTION)
def with_a_guess(co):
    co.sales["sources"]["prices"]["guess"] = True


@blocks("empty-sheet", UNSURE, PROTECTION)
def with_an_unfilled_workbook(co):
    from openpyxl import Workbook

    book = Workbook()
    book.active.title = SINKS.title
    book.active.append([column.text for column in SINKS.columns])
    book.active.append(["contracts"])
    book.save(co.save() / "departments" / "legal.xlsx")


@blocks("arguments-unconfirmed", UNSURE, PROTECTION)
def with_a_rule_on_arguments(co):
    co.top["rules"] = [{"match": {"tool": "refund", "args": {"amount": "*"}}, "effect": "ask"}]
    co.sales["tools"]["refund"]["writes"] = [{"sink": "refunds", "when": {"amount": "*"}}]


@blocks("audit-log-hole", UNSURE, WORK)
def with_a_hole(co):
    co.log_calls("live", numbers=(1, 9))


@blocks("sub-agent-missing", UNSURE, WORK, acceptable=True)
def without_a_childs_transcript(co):
    state = {"status": "completed", "input": {}, "metadata": {"sessionId": "ses_child"}}
    part = {"type": "tool", "tool": "task", "callID": "c", "sessionID": "ses_a", "state": state}
    event = {"type": "tool_use", "timestamp": 1804000000000, "sessionID": "ses_a", "part": part}
    co.write("traces/run.jsonl", json.dumps(event) + "\n")


@blocks("history-missing", UNSURE, WORK, acceptable=True)
def with_a_fork_of_a_lost_session(co):
    meta = {"id": "b", "history_base": {"thread_id": "gone", "end_ordinal_exclusive": 2}}
    call = {"type": "function_call", "name": "look_up", "arguments": "{}", "call_id": "c"}
    lines = [{"type": "session_meta", "payload": meta}, {"type": "response_item", "payload": call}]
    co.write("traces/rollout.jsonl", "\n".join(map(json.dumps, lines)))


def under_claude_code(co, mode):
    co.top = {"policies": ["settings.json"]}
    co.write(
        "policies/settings.json",
        json.dumps({"permissions": {"allow": ["Read"], "defaultMode": "default"}}),
    )
    co.work(1, harness="claude-code", permission_mode=mode)


@blocks("bypassed-permissions", NO, PROTECTION, acceptable=True)
def with_a_session_that_bypassed_the_asks(co):
    under_claude_code(co, "bypassPermissions")


@blocks("file-not-in-force", NO, PROTECTION)
def with_a_trailing_comma(co):
    under_claude_code(co, "default")
    co.write("policies/settings.json", '{"permissions": {"deny": ["Bash"],}}')


@blocks("looser-mode", NO, PROTECTION, acceptable=True)
def with_a_session_that_accepted_edits(co):
    co.sales["tools"]["edit"] = {"writes": ["refunds"]}
    co.sales["tools"]["read"] = {"reads": ["inbox"]}
    seller(co)["tools"] = ["read", "edit"]
    under_claude_code(co, "acceptEdits")


@pytest.mark.parametrize("name", CASES)
def test_it_blocks_and_says_what_to_do(co, name):
    change, verdict, half, acceptable = CASES[name]
    change(co)
    result = co.check()
    reason = next(each for each in result.to_json()["reasons"] if each["check"] == name)
    assert (reason["status"], reason["half"]) == (verdict, half)
    assert result.verdict in (verdict, NO)
    assert reason["remedy"]

    co.accept(next(each for each in result.reasons if each.check == name))
    assert (reason["id"] not in {each.id for each in co.check().reasons}) == acceptable


def test_no_blocking_id_lacks_a_case():
    assert {name for name, kind in kinds().items() if kind.blocks} == CASES.keys()
