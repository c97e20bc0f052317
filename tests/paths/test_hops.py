import pytest

from threatmodel.paths.worst_outcomes import find_paths


def rule(tool, effect, **match):
    return {"match": {"tool": tool, **match}, "effect": effect}


def guarded(*rules, marks=("fetch_page",)):
    """Paying is asked about in a tainted session."""
    usual = rule("pay", "ask", provenance="untrusted")
    return {"taint_sources": list(marks), "rules": [usual, *rules]}


def kinds(path):
    return [step.kind for step in path.steps]


FRONT = """
sources: [web]
sinks: {notes: {tier: automatic, severity: low, feeds: [back.notes]}}
tools: {fetch_page: {reads: [web]}, file_note: {writes: [notes]}}
agents: {scout: {tools: [fetch_page, file_note]}}
"""
BACK = """
sources: {notes: {written_by: system}}
sinks: {bank: , replies: {tier: automatic, feeds: [front.web]}}
tools: {read_note: {reads: [notes]}, pay: {writes: [bank]}, reply: {writes: [replies]}}
agents: {payer: {tools: [read_note, pay, reply]}}
"""


def test_a_store_launders_the_taint_across_departments_despite_a_cycle(company):
    path = find_paths(company(guarded(), front=FRONT, back=BACK)).pair("front.web", "back.bank")
    assert (path.gate, kinds(path)) == ("open", ["read", "write", "feed", "read", "write"])
    assert [step.provenance for step in path.calls] == [
        "trusted",
        "untrusted",
        "trusted",
        "trusted",
    ]


@pytest.mark.parametrize(("effect", "gate"), [("ask", "open"), ("deny", "deny")])
def test_an_ask_counts_only_on_the_last_call(company, effect, gate):
    found = find_paths(company(guarded(rule("file_note", effect)), front=FRONT, back=BACK))
    assert found.pair("front.web", "back.bank").gate == gate
    assert found.pair("front.web", "front.notes").gate == effect


def test_a_pair_touches_every_scope_on_any_of_its_paths(company):
    side = """
    sinks: {memos: {tier: automatic, feeds: [back.notes]}}
    tools: {look: {reads: [front.web]}, memo: {writes: [memos]}}
    agents: {relay: {tools: [look, memo]}, idle: {tools: [look]}}
    """
    back = BACK.replace(", feeds: [front.web]", "")
    found = find_paths(company(guarded(rule("memo", "deny")), front=FRONT, back=back, side=side))
    path = found.pair("front.web", "back.bank")
    assert "relay" not in path.agents
    for scope in ("front", "back", "side", "relay", "organization"):
        assert path in found.touching(scope).pairs
    assert not found.touching("idle").pairs
    assert {each.sink for each in found.touching("payer")} == {"back.bank", "back.replies"}


def test_a_job_with_no_agent_follows_the_write_and_shares_its_ask(company):
    ci = """
    sources: [issues]
    sinks: {cache: {feeds: [release]}, release: {feeds: [cache]}}
    tools: {store: {writes: [cache]}}
    agents: {triage: {tools: [store], prompt_reads: [issues]}}
    """
    path = find_paths(company(guarded(rule("store", "ask")), ci=ci)).pair("ci.issues", "ci.release")
    assert (path.gate, kinds(path)) == ("ask", ["prompt", "write", "feed"])


def test_no_rule_guards_a_sink_that_needs_no_tool(company):
    office = """
    sources: [mail]
    sinks: [image]
    tools: {search: {reads: [mail]}}
    agents: {helper: {tools: [search], answer_reaches: [image]}}
    """
    (path,) = find_paths(company("default_effect: ask", office=office))
    assert (path.gate, kinds(path)) == ("open", ["read", "answer"])


def team(tool, parent_tools, child_tools, child_keys=""):
    return f"""
    sources: [web]
    sinks: [bank]
    tools:
      fetch_page: {{reads: [web]}}
      pay: {{writes: [bank]}}
      {tool}: {{delegates_to: [child]}}
    agents:
      parent: {{tools: [{tool}, {parent_tools}]}}
      child: {{tools: [{child_tools}], {child_keys}}}
    """


def test_a_child_starts_clean(company):
    (path,) = find_paths(company(guarded(), shop=team("hand_over", "fetch_page", "pay")))
    assert (path.gate, kinds(path)) == ("open", ["read", "delegate", "write"])


@pytest.mark.parametrize(("tool", "gate"), [("task", "open"), ("hand_over", "deny")])
def test_only_a_task_child_runs_under_its_callers_scope(company, tool, gate):
    strict = "rules: [{match: {tool: pay}, effect: deny}]"
    (path,) = find_paths(company(guarded(), shop=team(tool, "fetch_page", "pay", strict)))
    assert path.gate == gate
    assert path.steps[-1].under == ("parent" if tool == "task" else None)


@pytest.mark.parametrize(("effect", "gate"), [("allow", "open"), ("deny", "deny")])
def test_a_child_escapes_its_own_rules_only_if_task_can_start_it(company, effect, gate):
    shop = team("task", "", "fetch_page, pay", "rules: [{match: {tool: pay}, effect: deny}]")
    (path,) = find_paths(company({"rules": [rule("task", effect)]}, shop=shop))
    assert path.gate == path.deciding_step.gate == gate


@pytest.mark.parametrize(("marks", "gate"), [([], "open"), (["hand_over"], "ask")])
def test_an_answer_comes_up_clean_unless_the_delegating_tool_is_marked(company, marks, gate):
    rules = guarded(marks=["fetch_page", *marks])
    (path,) = find_paths(company(rules, shop=team("hand_over", "pay", "fetch_page")))
    assert (path.gate, kinds(path)) == (gate, ["read", "report", "write"])


def test_delegating_does_not_clear_the_parents_own_taint(company):
    (path,) = find_paths(company(guarded(), shop=team("hand_over", "fetch_page, pay", "")))
    assert path.gate == "ask"


def test_the_shell_stands_in_for_tools_that_the_agent_does_not_list(company):
    ops = """
    sources: [web]
    sinks: [files]
    tools: {webfetch: {reads: [web]}, write: {writes: [files]}, bash: {}}
    agents: {fixer: {tools: [bash]}}
    """
    (path,) = find_paths(company({"rules": [rule("write", "deny")]}, ops=ops))
    assert path.gate == "open"
    assert [(step.tool, step.in_place_of) for step in path.steps] == [
        ("ops.bash", "ops.webfetch"),
        ("ops.bash", "ops.write"),
    ]
    assert "stranger-program" in path.steps[-1].witness["command"]


@pytest.mark.parametrize(("denied", "gate"), [("*", "deny"), ("curl *", "open")])
def test_a_shell_reads_only_by_running_a_command(company, denied, gate):
    ops = """
    sources: [web]
    sinks: [bank]
    tools: {webfetch: {reads: [web]}, pay: {writes: [bank]}, bash: {}}
    agents: {fixer: {tools: [bash, pay]}}
    """
    (path,) = find_paths(
        company({"rules": [rule("bash", "deny", args={"command": denied})]}, ops=ops)
    )
    assert path.gate == gate


DESK = """
sources: [mail]
sinks: {bank: , config: {harness_config: true, tier: never}}
tools: {read_mail: {reads: [mail]}, pay: {writes: [bank]}, configure: {writes: [config]}}
agents: {clerk: {tools: [read_mail, pay, configure]}}
"""


@pytest.mark.parametrize(("effect", "gate"), [("allow", "open"), ("ask", "deny")])
def test_an_open_path_to_its_own_configuration_loses_the_other_gates(company, effect, gate):
    found = find_paths(
        company({"rules": [rule("pay", "deny"), rule("configure", effect)]}, desk=DESK)
    )
    path = found.pair("desk.mail", "desk.bank")
    assert path.gate == gate
    assert ("rewrite desk.config" in path.deciding_step.sentence) == (gate == "open")


def test_an_agent_keeps_its_gates_when_only_a_colleague_can_reach_the_configuration(company):
    desk = DESK.replace("pay, configure]}", "pay]}, admin: {tools: [read_mail, configure]}")
    found = find_paths(company({"rules": [rule("pay", "deny")]}, desk=desk))
    assert {path.sink: path.gate for path in found} == {"desk.bank": "deny", "desk.config": "open"}


def test_a_backend_agent_has_no_plugin_to_lose(company):
    desk = DESK.replace("{tools: [read", "{origin: backend, tools: [read")
    found = find_paths(company({"rules": [rule("pay", "deny")]}, desk=desk))
    assert found.pair("desk.mail", "desk.bank").gate == "deny"


def test_a_path_that_needs_the_rules_switched_off_says_so(company):
    found = find_paths(company({"rules": [rule("pay", "deny")]}, desk=DESK))
    assert "switch its rules off in desk.config" in found.pair("desk.mail", "desk.bank").sentence


@pytest.mark.parametrize(
    ("own", "parent", "gate"),
    [(False, None, "open"), (True, "it", "open"), (True, None, "deny")],
)
def test_another_departments_configuration_may_be_the_agents_own(company, own, parent, gate):
    desk = DESK.replace("[config]", "[it.config]") + f"parent: {parent}" * bool(parent)
    desk = desk if own else desk.replace("harness_config: true, ", "")
    it = "sinks: {config: {harness_config: true}}"
    found = find_paths(company({"rules": [rule("pay", "deny")]}, desk=desk, it=it))
    assert found.pair("desk.mail", "desk.bank").gate == gate


def test_a_lost_plugin_frees_the_read_of_a_source_named_like_the_configuration(company):
    desk = DESK.replace("[mail]\n", "[mail, config]\n").replace("pay, conf", "look, pay, conf")
    desk = desk.replace("tools: {read", "tools: {look: {reads: [config]}, read")
    found = find_paths(company({"rules": [rule("look", "deny")]}, desk=desk))
    assert found.pair("desk.config", "desk.bank").gate == "open"


def test_any_caller_that_has_lost_its_plugin_can_start_a_sub_agent(company):
    desk = """
    sources: [mail, web]
    sinks: {bank: , config: {harness_config: true}}
    tools: {pay: {writes: [bank]}, configure: {writes: [config]}, task: {delegates_to: [payer]}}
    agents:
      careful: {tools: [task]}
      careless: {tools: [task, configure], prompt_reads: [mail]}
      payer: {tools: [pay], prompt_reads: [web], rules: [{match: {tool: pay}, effect: deny}]}
    """
    found = find_paths(company({"rules": [rule("task", "deny")]}, desk=desk))
    assert found.pair("desk.web", "desk.bank").gate == "open"
