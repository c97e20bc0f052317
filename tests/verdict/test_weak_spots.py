"""One finding for each sink and agent, with its sources beneath."""

import json
from hashlib import sha256

import pytest

from threatmodel.verdict.report.page import report_html

SIGNED = {"owner": "Sales lead", "reason": "Refunds are small"}


@pytest.fixture
def weak(co):
    """Two sources and two agents. Only the seller reads the chat, and only the clerk is asked."""
    co.top["rules"] = []
    co.sales["sinks"]["refunds"]["tier"] = "never"
    co.sales["sources"]["chat"] = {"written_by": "stranger"}
    co.sales["tools"]["read_chat"] = {"reads": ["chat"]}
    co.sales["agents"]["seller"]["tools"].append("read_chat")
    asks = [{"match": {"tool": "refund"}, "effect": "ask"}]
    co.sales["agents"]["clerk"] = {"tools": ["read_mail", "refund"], "rules": asks}
    return co


def spots(result, key="reasons"):
    rows = result.to_json()[key]
    return [(r["agent"], r["gate"], [each["source"] for each in r["sources"]]) for r in rows]


def test_each_agent_has_its_own_gate_and_its_sources_in_order_of_use(weak):
    result = weak.check()
    assert spots(result) == [
        ("seller", "open", ["sales.inbox", "sales.chat"]),
        ("clerk", "ask", ["sales.inbox"]),
    ]
    assert "through clerk, but Sales lead is asked first" in result.reasons[1].message
    for shown in (repr(result), report_html(result)):
        assert shown.count("Sources: sales.inbox (10 sessions) and sales.chat.") == 1


def test_one_agent_can_be_accepted_while_another_is_not(weak):
    weak.check().accept(agent="clerk", **SIGNED)
    result = weak.check()
    assert [each[0] for each in spots(result) + spots(result, "accepted")] == ["seller", "clerk"]
    assert {result.status(each) for each in result.by_source if each.id in result.path_of} == {
        "not_ready"
    }


def test_a_finding_stays_accepted_beside_a_new_source_with_sensitive_data(weak):
    weak.sales["sinks"]["refunds"]["sends_out"] = True
    result = weak.check()
    result.accept(*(each.id for each in result.reasons), **SIGNED)
    weak.sales["sources"]["crm"] = {"written_by": "partner", "sensitive": True}
    weak.sales["tools"]["read_crm"] = {"reads": ["crm"]}
    weak.sales["agents"]["seller"]["tools"].append("read_crm")
    assert weak.outcome() == ("ready",)


def test_an_agent_that_brings_the_text_must_be_accepted_too(weak):
    weak.check().accept(sink="refunds", **SIGNED)
    weak.sales["tools"]["hand_over"] = {"delegates_to": ["clerk"]}
    weak.sales["agents"]["sorter"] = {"tools": ["read_chat", "hand_over"]}
    result = weak.check()
    assert [each[0] for each in spots(result)] == ["clerk"]
    result.accept(result.reasons[0].id, **SIGNED)
    assert weak.outcome() == ("ready",)


def test_the_exports_ids_are_by_source_and_can_be_accepted_until_they_expire(weak, tmp_path):
    weak.check().save(tmp_path / "a.sarif")
    results = json.loads((tmp_path / "a.sarif").read_text())["runs"][0]["results"]
    ids = [r["partialFingerprints"]["findingId/v1"] for r in results if r["level"] == "error"]
    assert sorted(ids) == sorted(e["id"] for e in weak.check().to_json()["reasons"][0]["sources"])
    weak.check().accept(*ids, expires="2027-03-20", **SIGNED)
    assert {each.id for each in weak.check().accepted} == set(ids)
    assert weak.outcome() == ("ready",)
    late = weak.check(date="2027-03-21")
    assert ["expired on 2027-03-20" in each.message for each in late.reasons] == [True, True]
    assert "unmatched-acceptance" not in {each.check for each in late.caveats}


def test_a_gap_lists_all_its_places(co):
    def start(number):
        state = {"status": "completed", "input": {}, "metadata": {"sessionId": f"ses_c{number}"}}
        part = {"type": "tool", "tool": "task", "callID": "c", "sessionID": f"ses_{number}"}
        return json.dumps(
            {"type": "tool_use", "sessionID": f"ses_{number}", "part": part | {"state": state}}
        )

    co.write("traces/run.jsonl", "\n".join(map(start, range(9))))
    result = co.check()
    (gap,) = (each for each in result.to_json()["reasons"] if each["check"] == "sub-agent-missing")
    assert [place.rpartition(":")[2] for place in gap["places"]] == list("123456789")
    assert "hides 9 of 138 (7%) sessions" in gap["message"]
    assert "and 6 more" in repr(result)
    result.accept(gap["id"], **SIGNED)
    assert "traces/run.jsonl:1, 2, 3, 4, 5, 6, 7, 8, 9" in report_html(co.check())


def test_many_traces_share_one_digest_in_the_report(co):
    for number in range(31):
        call = {"session": f"n{number}", "agent": "seller", "tool": "look_up"}
        co.write(f"traces/{number}.jsonl", json.dumps(call))
    page = report_html(co.check())
    each = sorted(sha256(file.read_bytes()).hexdigest() for file in co.root.glob("traces/*"))
    assert sha256(("\n".join(each) + "\n").encode()).hexdigest() in page
    assert each[0] not in page
