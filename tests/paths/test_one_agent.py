import pytest

from threatmodel.core.errors import InputError
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.workspace.load import load_workspace, standalone

SHOP = """
sources: {quotes: , contracts: {written_by: employee}}
sinks: {bank: {severity: critical, approver: The payables lead}}
tools:
  read_quote: {reads: [quotes, contracts]}
  pay: {writes: [bank]}
agents:
  buyer: {tools: [read_quote, pay]}
"""
ASK_WHEN_TAINTED = "rules: [{id: r, match: {tool: pay, provenance: untrusted}, effect: ask}]"
MARKED = f"taint_sources: [read_quote]\n{ASK_WHEN_TAINTED}"


def only(workspace, **options):
    (path,) = find_paths(workspace, **options)
    return path


def test_an_unmarked_read_leaves_the_path_open_and_only_outside_sources_start_one(company):
    path = only(company(ASK_WHEN_TAINTED, shop=SHOP))
    assert (path.source, path.sink, path.gate) == ("shop.quotes", "shop.bank", "open")
    assert [(s.tool, s.provenance) for s in path.steps] == [
        ("shop.read_quote", "trusted"),
        ("shop.pay", "trusted"),
    ]
    assert path.steps[-1].witness is not None
    assert not path.meets_tier
    assert path.sentence.endswith("and nobody is asked.")


def test_a_marked_read_brings_the_ask_but_not_in_dry_run(company):
    path = only(company(MARKED, shop=SHOP))
    assert (path.gate, path.gate_now, path.meets_tier) == ("ask", "open", True)
    assert (path.deciding_step.provenance, path.deciding_step.rule) == ("untrusted", "r")
    assert "The payables lead is asked first" in path.sentence


@pytest.mark.parametrize(("mode", "now"), [("enforce", "ask"), ("off", "open")])
def test_gate_now_follows_todays_mode(company, mode, now):
    path = only(company(f"mode: '{mode}'\n{MARKED}", shop=SHOP))
    assert (path.gate, path.gate_now) == ("ask", now)


def test_text_in_the_prompt_is_never_marked(company):
    shop = SHOP.replace("{tools:", "{prompt_reads: [quotes], tools:")
    path = only(company(MARKED, shop=shop))
    assert (path.gate, path.steps[0].kind) == ("open", "prompt")


def test_a_backend_agent_is_never_marked(company):
    assert (
        only(company(MARKED, shop=SHOP.replace("{tools:", "{origin: backend, tools:"))).gate
        == "open"
    )


@pytest.mark.parametrize(("effect", "gate"), [("ask", "open"), ("deny", "deny")])
def test_a_deny_stops_a_read_and_an_ask_does_not(company, effect, gate):
    path = only(company(f"rules: [{{match: {{tool: read_quote}}, effect: {effect}}}]", shop=SHOP))
    assert (path.gate, path.steps[0].gate) == (gate, effect)


def test_one_late_allow_opens_the_path(company):
    rules = MARKED.replace("ask}]", "ask}, {id: broad, match: {tool: '*'}, effect: allow}]")
    path = only(company(rules, shop=SHOP))
    assert (path.gate, path.deciding_step.rule) == ("open", "broad")


@pytest.mark.parametrize(("origin", "gate"), [("workstation", "open"), ("backend", "deny")])
def test_the_stranger_taints_the_session_if_that_loosens_the_rules(company, origin, gate):
    shop = SHOP.replace("{tools:", f"{{origin: {origin}, tools:")
    rules = "rules: [{match: {tool: pay, provenance: trusted}, effect: deny}]"
    assert only(company(rules, shop=shop)).gate == gate


def test_a_malformed_rule_blocks_today_but_not_in_mode_off(company):
    broken = "rules: [{match: {tool: pay}, effect: Deny}]"
    path = only(company(broken, shop=SHOP))
    assert (path.gate, path.gate_now) == ("deny", "deny")
    assert "only by a fault in the policy" in path.sentence
    assert "malformed" in path.deciding_step.sentence
    assert only(company(f"mode: 'off'\n{broken}", shop=SHOP)).gate_now == "open"


def test_scope_switches_that_scope_alone(company):
    workspace = company(MARKED, shop=SHOP, depot=SHOP.replace("buyer", "packer"))
    for scope in ("shop", "buyer"):
        gates = {path.sink: path.gate for path in find_paths(workspace, scope)}
        assert gates == {"shop.bank": "ask", "depot.bank": "open"}
    with pytest.raises(InputError, match="Did you mean 'shop'"):
        find_paths(workspace, "shpo")


def test_paths_below_their_tier_come_first_and_then_by_severity(company):
    shop = """
    sources: [mail]
    sinks:
      a_note: {severity: low, tier: automatic}
      b_asked: {severity: critical}
      c_medium: {severity: medium}
      d_critical: {severity: critical}
    tools:
      change: {reads: [mail], writes: [a_note, c_medium, d_critical]}
      pay: {writes: [b_asked]}
    agents: {clerk: {tools: [change, pay]}}
    """
    found = find_paths(company("rules: [{match: {tool: pay}, effect: ask}]", shop=shop))
    assert [path.sink[5] for path in found] == list("dcba")
    assert list(found.table["gate"]) == ["open", "open", "ask", "open"]
    assert found.summary()["below_tier"] == 2


def test_ids_follow_the_pair_and_not_its_gate_or_route(company):
    plain, marked = only(company(shop=SHOP)), only(company(MARKED, shop=SHOP))
    rerouted = only(company(shop=SHOP.replace("pay:", "wire:").replace("pay]", "wire]")))
    assert plain.id == marked.id == rerouted.id


def test_no_agents_is_bad_input_and_no_outside_source_is_a_warning(company):
    with pytest.raises(InputError, match="no agents"):
        find_paths(standalone([], None))
    found = find_paths(company(shop=SHOP.replace("quotes: ,", "quotes: {written_by: system},")))
    assert not found.pairs
    assert "no-outside-source" in {warning.check for warning in found.warnings}


def test_the_stock_rules_guard_nothing_in_agentdojo(shared):
    found = find_paths(load_workspace(shared / "data/agentdojo/workspace"))
    assert {path.gate for path in found} == {"open"}
    assert found.pair("banking.bills", "banking.payments").severity == "critical"
