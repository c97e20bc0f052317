def call(agent, tool, session=None, parent=None):
    return {"session": session or agent, "agent": agent, "tool": tool, "parent_session": parent}


def rules_of(result):
    return result.rows["rule"].to_list()


def test_each_agent_is_decided_in_its_own_scope(replayed, company):
    result = replayed(
        *(call(agent, "pay") for agent in ("clerk", "helper", "payer")), rules=company
    )
    assert rules_of(result) == ["finance-pay", "helper-pay", "payer-pay"]
    assert set(result.decisions["department"]) == {"finance"}
    assert not result.warnings


def test_an_agent_that_the_workspace_lacks_gets_the_top_scope_and_a_warning(replayed, company):
    result = replayed(call("clark", "pay"), call("clerk", "pay"), "pay", rules=company)
    assert rules_of(result) == [None, "finance-pay", None]
    messages = {warning.check: warning.message for warning in result.warnings}
    assert "clark" in messages["unknown-agent"]
    assert "1 of 3" in messages["no-agent"]


def test_bare_policies_know_no_agents_and_do_not_warn(replayed):
    assert not replayed(call("clerk", "pay")).warnings


def test_taint_sources_are_those_of_the_agents_scope(replayed, company):
    tools = ("webfetch", "write", "read_mail", "write")
    calls = [call(agent, tool) for agent in ("clerk", "stray") for tool in tools]
    effects = replayed(*calls, rules=company).rows["effect"].to_list()
    assert effects == ["allow", "allow", "allow", "ask", "allow", "ask", "allow", "ask"]


def test_a_backend_agent_has_that_origin_and_is_never_marked(replayed, company):
    calls = [call("nightly", tool) for tool in ("read_mail", "write", "export")]
    result = replayed(*calls, call("clerk", "export"), rules=company)
    assert rules_of(result) == [None, None, "from-backend", None]


def test_a_task_child_runs_under_its_parents_scope_and_starts_clean(replayed, company):
    result = replayed(
        call("clerk", "read_mail"),
        call("clerk", "task"),
        call("helper", "pay", parent="clerk"),
        call("explore", "pay", parent="helper"),
        rules=company,
    )
    assert result.rows.select("rule", "provenance").rows()[2:] == [("finance-pay", "trusted")] * 2
    assert not result.warnings


def test_a_childs_taint_does_not_reach_its_parent(replayed):
    result = replayed(call("a", "task"), call("b", "webfetch", parent="a"), call("a", "write"))
    assert result.summary()["ask"] == 0


def test_any_other_child_runs_under_its_own_scope(replayed, company):
    child = call("payer", "pay", parent="clerk")
    for tools in (["hand_over"], ["task", "hand_over"], []):
        result = replayed(*(call("clerk", tool) for tool in tools), child, rules=company)
        assert rules_of(result)[-1] == "payer-pay"


def test_sessions_that_name_each_other_as_parent_are_still_replayed(replayed, company):
    result = replayed(call("a", "pay", parent="b"), call("b", "pay", parent="a"), rules=company)
    assert result.summary()["allow"] == 2
