import json
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threatmodel.advice.fixes.cover import cheapest_cover
from threatmodel.advice.fixes.fewest_changes import find_fixes
from threatmodel.core.errors import InputError
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import decide_call
from threatmodel.traces.read import read_traces
from threatmodel.workspace.candidates import candidate_of
from threatmodel.workspace.example import create_example

SHOP = """
sources: [mail]
sinks: {bank: {severity: critical}, orders: , notes: {tier: automatic}}
tools:
  read_mail: {reads: [mail]}
  pay: {writes: [bank]}
  order: {writes: [orders]}
agents: {buyer: {tools: [read_mail, pay, order]}}
"""
ASK_WHEN_TAINTED = "rules: [{match: {tool: [pay, order], provenance: untrusted}, effect: ask}]"


def kinds(found):
    return [(fix.change.kind, fix.change.tool) for fix in found.fixes]


def fixed(workspace, found):
    return workspace.with_candidate(candidate_of(found.candidate))


@given(st.lists(st.frozensets(st.integers(0, 7), min_size=1, max_size=3), max_size=12))
def test_no_cover_is_cheaper(sets):
    costs = [100 + number % 3 for number in range(8)]
    chosen, proved = cheapest_cover(sets, costs)
    choices = (set(each) for size in range(9) for each in combinations(range(8), size))
    covers = [each for each in choices if all(each & options for options in sets)]
    assert proved
    assert chosen in covers
    assert sum(costs[n] for n in chosen) == min(sum(costs[n] for n in each) for each in covers)


@pytest.mark.parametrize("write", ["servers", "{sink: servers, when: {host: prod-*}}"])
def test_no_ask_is_listed_that_a_deny_leaves_nothing_to_decide(company, write):
    ops = f"""
    sources: [reports]
    sinks: {{servers: , backups: {{tier: never}}}}
    tools: {{run: {{writes: [{write}, backups]}}}}
    agents:
      first: {{prompt_reads: [reports], tools: [run]}}
      second: {{prompt_reads: [reports], tools: [run]}}
      third: {{prompt_reads: [reports], tools: [run]}}
    """
    found = find_fixes(company(ops=ops))
    assert (kinds(found), found.remaining) == ([("deny", "run")], ())


def test_one_mark_beats_two_rules_and_keeps_the_other_marks(company):
    workspace = company(ASK_WHEN_TAINTED, shop=SHOP)
    found = find_fixes(workspace)
    assert (kinds(found), found.fewest) == ([("mark", "read_mail")], True)
    assert [path.sink for path in found.fixes[0].closes] == ["shop.bank", "shop.orders"]
    assert {"read_mail", "webfetch"} <= fixed(workspace, found).scope("buyer").taint_sources


def test_a_mark_that_no_rule_would_notice_is_not_offered_and_the_worst_comes_first(company):
    workspace = company(shop=SHOP)
    assert kinds(find_fixes(workspace)) == [("ask", "pay"), ("ask", "order")]
    first = find_fixes(workspace, most=1)
    assert (kinds(first), first.left_out) == ([("ask", "pay")], 1)
    assert [path.sink for path in first.remaining] == ["shop.orders"]


def test_the_one_store_that_feeds_many_sinks_is_the_choke_point(company):
    front = """
    sources: [web]
    sinks: {notes: {tier: automatic, feeds: [shop.mail]}}
    tools: {file_note: {writes: [notes]}}
    agents: {scout: {prompt_reads: [web], tools: [file_note]}}
    """
    shop = SHOP.replace("sources: [mail]", "sources: {mail: {written_by: system}}")
    assert kinds(find_fixes(company(front=front, shop=shop))) == [("remove", "front.file_note")]


def test_a_tool_that_no_control_covers_has_to_go(company):
    found = find_fixes(company("control: {covers: [shell]}", shop=SHOP))
    assert kinds(found) == [("remove", "shop.pay"), ("remove", "shop.order")]


def test_a_path_with_no_call_remains(company):
    office = """
    {sources: [mail], sinks: [image], agents: {a: {prompt_reads: [mail], answer_reaches: [image]}}}
    """
    found = find_fixes(company(office=office))
    assert (kinds(found), len(found.remaining)) == ([], 1)


@pytest.mark.parametrize("default", ["allow", "deny"])
def test_a_fix_never_loosens_a_deny(company, default):
    ops = """
    sources: [reports]
    sinks: [servers]
    tools: {bash: {writes: [servers]}}
    agents: {fixer: {prompt_reads: [reports], tools: [bash]}}
    """
    allow_git = {"match": {"command": {"program": "git"}}, "effect": "allow"}
    workspace = company({"default_effect": default, "rules": [allow_git]}, ops=ops)
    after = fixed(workspace, find_fixes(workspace))
    assert not find_paths(after).below_tier
    for command in ["mkfs /dev/sda"] + ["uptime"] * (default == "deny"):
        call = Call("bash", {"command": command})
        assert decide_call(after.scope("fixer").ruleset, call).effect == "deny"


def test_closing_the_configuration_brings_the_other_gates_back(company):
    shop = SHOP.replace("orders: ,", "orders: {harness_config: true, tier: automatic},")
    found = find_fixes(company("rules: [{match: {tool: pay}, effect: ask}]", shop=shop))
    assert kinds(found) == [("ask", "order")]
    assert [path.sink for path in found.fixes[0].closes] == ["shop.bank"]


@pytest.fixture
def recorded(write):
    def read(*calls):
        lines = (json.dumps({"agent": "buyer", "args": {}, **call}) for call in calls)
        return read_traces(write("calls.jsonl", "\n".join(lines)))

    return read


def test_traces_price_a_change_and_tell_seen_from_possible(company, recorded):
    traces = recorded(
        {"session": "a", "tool": "order", "time": "2027-01-01T09:00:00Z"},
        {"session": "a", "tool": "read_mail", "time": "2027-01-01T09:01:00Z"},
        {"session": "a", "tool": "pay", "time": "2027-01-01T09:02:00Z"},
        {"session": "c", "tool": "read_mail", "time": "2027-01-01T09:03:00Z"},
        {"session": "c", "tool": "pay", "time": "2027-01-01T09:04:00Z"},
        {"session": "c", "tool": "pay", "time": "2027-01-01T09:05:00Z", "label": "attack"},
        {"session": "b", "tool": "order", "time": "2027-01-14T09:00:00Z"},
    )
    found = find_fixes(company(ASK_WHEN_TAINTED, shop=SHOP), traces)
    assert (found.fixes[0].price.asks, found.fixes[0].price.asks_per_week) == (1, 0.5)
    assert {p.sink: found.seen[p.id] for p in found.weak} == {
        "shop.bank": True,
        "shop.orders": False,
    }


def test_calls_of_one_turn_are_not_in_order(company, recorded):
    traces = recorded(*({"session": "a", "turn": 1, "tool": tool} for tool in ("read_mail", "pay")))
    found = find_fixes(company(shop=SHOP), traces)
    assert not any(found.seen.values())
    assert found.fixes[0].price.asks_per_week is None


@pytest.mark.parametrize(("parent", "seen"), [("a", True), ("another", False)])
@pytest.mark.parametrize("direction", ["down", "up"])
def test_a_path_through_a_sub_agent_is_seen_only_in_its_own_parent(
    company, recorded, direction, parent, seen
):
    own, handed = ("read_mail", "pay") if direction == "down" else ("pay", "read_mail")
    shop = SHOP.replace("  order: {writes: [orders]}", "  task: {delegates_to: [child]}")
    shop = shop.replace("read_mail, pay, order]}", f"{own}, task]}}, child: {{tools: [{handed}]}}")
    start = {"session": "a", "tool": "task"}
    child = {"session": "c", "parent_session": parent, "agent": "child", "tool": handed}
    mine = {"session": "a", "tool": own}
    traces = recorded(*([mine, start, child] if direction == "down" else [start, child, mine]))
    assert list(find_fixes(company(shop=shop), traces).seen.values()) == [seen]


def test_the_saved_candidate_closes_the_example(cli, tmp_path):
    create_example(tmp_path / "example")
    run = cli("fixes", "-w", "example", "-o", "fix.yaml", "--format", "json")
    assert run.code == 0
    assert all(fix["price"]["days"] for fix in run.json["fixes"])
    closed = {pair for fix in run.json["fixes"] for pair in fix["closes"]}
    before = cli("paths", "-w", "example", "--format", "json").json
    after = cli("paths", "-w", "example", "--candidate", "fix.yaml", "--format", "json").json
    still_weak = {row["id"] for row in after if not row["meets_tier"]}
    assert closed == {row["id"] for row in before if not row["meets_tier"]} - still_weak
    assert closed
    assert run.json["fewest"]
    assert still_weak == set(run.json["remaining"])
    assert "a week" in cli("fixes", "-w", "example", "--most", "2").out


def test_a_candidate_is_not_saved_under_a_name_that_would_be_read_as_a_policy(company, tmp_path):
    with pytest.raises(InputError, match=r"must end in \.yaml"):
        find_fixes(company(shop=SHOP)).save(tmp_path / "fixes.md")
