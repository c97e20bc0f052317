import pytest

from threatmodel.core.errors import InputError
from threatmodel.paths.assumptions import ASSUMPTIONS
from threatmodel.paths.worst_outcomes import find_paths

SHOP = """
sources: [web]
sinks: [bank]
tools: {websearch: {reads: [web]}, pay: {writes: [{sink: bank, when: {amount: "*000"}}]}}
agents: {buyer: {tools: [websearch, pay]}}
"""
EVERYTHING = {"tool": "pay", "provenance": "untrusted", "args": {"amount": "*0"}}


def guarded(company, effect="ask", match=EVERYTHING, **keys):
    return company({"rules": [{"match": match, "effect": effect}], **keys}, shop=SHOP)


def test_a_gate_names_exactly_the_assumptions_that_rerank_it(company):
    workspace = guarded(company)
    (path,) = find_paths(workspace)
    reranked = {name: find_paths(workspace, assume=name).pairs[0].gate for name in ASSUMPTIONS}
    assert reranked == dict.fromkeys(ASSUMPTIONS, "open") | {"destination-hijacked": "ask"}
    assert dict(path.weaker_if) == {k: gate for k, gate in reranked.items() if gate != "ask"}


def test_a_plain_deny_on_a_server_that_fails_closed_survives_everything(company):
    workspace = guarded(
        company, "deny", {"tool": "pay"}, control={"runs": "server", "fails": "closed"}
    )
    (path,) = find_paths(workspace)
    assert (path.gate, path.would_not_survive) == ("deny", ())


def test_the_marks_go_with_the_plugin_even_if_a_server_decides(company):
    (path,) = find_paths(guarded(company, control={"runs": "server"}), assume="plugin-removed")
    assert (path.gate, path.steps[-1].provenance) == ("open", "trusted")


def test_a_weaker_gate_can_still_meet_the_tier(company):
    rules = [{"match": {"tool": "pay"}, "effect": "ask"}, {"match": EVERYTHING, "effect": "deny"}]
    (path,) = find_paths(company({"rules": rules}, shop=SHOP))
    assert dict(path.weaker_if)["taint-missed"] == "ask"
    assert path.tier_fails_if == ("engine-unreachable", "plugin-removed")


@pytest.mark.parametrize(
    ("control", "reason"),
    [({"sees_arguments": False}, "not seen"), ({"covers": ["file", "shell"]}, "mcp route")],
)
def test_a_control_guards_only_what_it_sees(company, control, reason):
    (path,) = find_paths(guarded(company, control=control))
    assert path.gate == "open"
    assert reason in path.steps[-1].sentence


def test_a_read_that_the_control_does_not_see_marks_nothing(company):
    (path,) = find_paths(guarded(company, control={"covers": ["mcp"]}))
    assert (path.gate, path.steps[-1].provenance) == ("open", "trusted")


@pytest.mark.parametrize(
    ("runtime", "effect", "gate"),
    [("codex", "ask", "open"), ("codex", "deny", "deny"), ("cursor-cloud", "deny", "unknown")],
)
def test_a_runtimes_profile_says_what_its_hook_is_worth(company, runtime, effect, gate):
    shop = SHOP.replace("{tools:", f"{{runtime: {runtime}, tools:")
    found = find_paths(
        company({"rules": [{"match": {"tool": "pay"}, "effect": effect}]}, shop=shop)
    )
    assert found.pair("shop.web", "shop.bank").gate == gate
    assert any(line.startswith("The coverage of buyer is from") for line in found.assumptions)


def test_only_unstated_settings_are_named_as_assumptions(company):
    assumed = " ".join(find_paths(guarded(company, control={"sees_arguments": True})).assumptions)
    assert "covers every route" in assumed
    assert "sees the arguments" not in assumed


def test_assumptions_are_read_as_people_type_them(company):
    found = find_paths(guarded(company), assume=["Taint_Missed, asks approved"])
    assert found.assumed == ("asks-approved", "taint-missed")
    with pytest.raises(InputError, match="Did you mean 'plugin-removed'"):
        find_paths(guarded(company), assume="plugin-remove")


OPS = """
sources: {reports: , secrets: {written_by: system, sensitive: true}}
sinks:
  config: {harness_config: true, tier: never}
  web: {sends_out: true}
  hook: {sends_out: true}
tools:
  bash: {}
  read: {reads: [secrets]}
  edit: {writes: [config]}
  webfetch: {writes: [{sink: web, destination: {argument: url, kind: url}}]}
  call_hook: {writes: [{sink: hook, destination: {argument: url, kind: url}}]}
agents:
  fixer: {prompt_reads: [reports], tools: [bash, webfetch, call_hook], sandbox: SANDBOX}
"""


def sandboxed(company, sandbox):
    found = find_paths(company(ops=OPS.replace("SANDBOX", sandbox)))
    return {path.sink.removeprefix("ops."): path for path in found}


def test_a_read_only_mount_holds_in_any_mode_and_without_the_plugin(company):
    path = sandboxed(company, "{read_only: [config]}")["config"]
    assert (path.gate, path.gate_now, path.would_not_survive) == ("deny", "deny", ())


@pytest.mark.parametrize(
    ("hosts", "gate"),
    [("[]", "deny"), ("[corp.example]", "deny"), ("[corp.example, '*.GitHub.com']", "open")],
)
def test_an_allowlist_cuts_only_inside_the_sandbox_and_not_through_a_shared_host(
    company, hosts, gate
):
    paths = sandboxed(company, f"{{egress: {hosts}}}")
    assert paths["config"].gate == "open"
    assert (paths["web"].gate, paths["hook"].gate) == (gate, "open")


def test_the_witness_uses_a_host_that_the_allowlist_lets_through(company):
    ops = OPS.replace("SANDBOX", "{egress: [github.com]}").replace("[bash, ", "[")
    path = find_paths(company(ops=ops)).pair("ops.reports", "ops.web")
    assert path.steps[-1].witness["url"].startswith("https://github.com/")


def test_an_allowlist_rests_on_its_hosts_being_ours(company):
    path = sandboxed(company, "{egress: [corp.example]}")["web"]
    assert path.would_not_survive == ("destination-hijacked",)
    assert path.named_destinations == ("corp.example",)


def test_what_the_sandbox_hides_cannot_leave(company):
    assert sandboxed(company, "{read_only: [config]}")["hook"].can_leave == ("ops.secrets",)
    assert sandboxed(company, "{hides: [secrets]}")["hook"].can_leave == ()


@pytest.mark.parametrize(
    ("entry", "gate"),
    [
        ("https://github.com/", "open"),
        ("github.com:443", "open"),
        ("github.com/corp", "open"),
        ("git*.com", "open"),
        ("0.0.0.0/0", "open"),
        ("https://corp.example:8443/wiki", "deny"),
    ],
)
def test_an_allowlist_entry_counts_as_the_hosts_that_are_meant(company, entry, gate):
    assert sandboxed(company, f"{{egress: ['{entry}']}}")["web"].gate == gate
