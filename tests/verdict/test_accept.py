"""`accept`: by finding, or by sink and agent."""

import pytest

from threatmodel.core.errors import InputError

SIGNED = {"owner": "Sales lead", "reason": "Refunds are small"}


@pytest.fixture
def weak(co):
    co.top["rules"] = []
    assert co.check().verdict == "not_ready"
    return co


def checks(findings):
    return [each.check for each in findings]


def test_a_sink_stays_accepted_with_a_new_source_and_a_new_tool(weak):
    weak.check().accept(sink="refunds", **SIGNED)
    weak.sales["sources"]["chat"] = {"written_by": "stranger"}
    weak.sales["tools"]["read_chat"] = {"reads": ["chat"]}
    weak.sales["agents"]["seller"]["tools"].append("read_chat")
    result = weak.check()
    assert (result.verdict, len(result.accepted)) == ("ready", 1)
    assert len(result.to_json()["accepted"][0]["sources"]) == 2
    assert {row["owner"] for row in result.to_json()["accepted"]} == {"Sales lead"}
    assert "unmatched-acceptance" not in checks(result.caveats)


def test_it_lapses_when_the_severity_is_worse(weak):
    weak.check().accept(sink="sales.refunds", agent="seller", **SIGNED)
    weak.sales["sinks"]["refunds"]["severity"] = "medium"
    assert weak.check().verdict == "ready"
    weak.sales["sinks"]["refunds"]["severity"] = "critical"
    assert checks(weak.check().reasons) == ["path-below-tier"]


def test_it_lapses_when_the_gate_is_weaker(co):
    co.sales["sinks"]["refunds"]["tier"] = "never"
    co.check().accept(sink="refunds", **SIGNED)
    assert co.check().verdict == "ready"
    co.top["rules"] = []
    assert checks(co.check().reasons) == ["path-below-tier"]


def test_it_lapses_when_another_agent_opens_a_way(weak):
    weak.check().accept(sink="refunds", **SIGNED)
    weak.sales["agents"]["second"] = {"tools": ["read_mail", "refund"]}
    assert checks(weak.check().reasons) == ["path-below-tier"]
    weak.check().accept(sink="refunds", agent="second", **SIGNED)
    assert weak.check().verdict == "ready"


def test_an_end_is_announced_and_a_renewal_keeps_the_comments(weak):
    (finding,) = weak.check().reasons
    file = weak.write("accepted.yaml", "# Agreed in March\nversion: 1\naccepted: []\n")
    weak.check().accept(finding.id, expires="2027-04-01", **SIGNED)
    assert "acceptance-ending" in checks(weak.check().caveats)
    weak.check().accept(finding.id, expires="2028-01-01", **SIGNED)
    result = weak.check()
    assert result.verdict == "ready"
    assert "acceptance-ending" not in checks(result.caveats)
    assert (file.read_text().count(finding.id), "# Agreed in March" in file.read_text()) == (
        1,
        True,
    )


@pytest.mark.parametrize(
    ("ids", "keys", "message"),
    [
        (["path-below-tier:0"], {}, "no finding with the id"),
        ([], {"sink": "refund"}, "sales.refunds"),
        ([], {"sink": "refunds", "agent": "seler"}, "seller"),
        ([], {"sink": "refunds", "expires": "2020-01-01"}, "has passed"),
        ([], {"sink": "refunds", "owner": " "}, "an owner and a reason"),
        ([], {}, "Name either"),
    ],
)
def test_a_mistake_writes_nothing(weak, ids, keys, message):
    with pytest.raises(InputError, match=message):
        weak.check().accept(*ids, **SIGNED | keys)
    assert not (weak.root / "accepted.yaml").exists()
