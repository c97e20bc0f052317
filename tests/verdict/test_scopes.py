READY = ("ready",)


def test_a_department_with_no_session_at_all_is_unknown_unless_said_to_be_idle(co):
    support = co.add_support()
    assert co.outcome() == co.outcome(scope="support") == ("not_enough_evidence", "no-traffic")
    assert co.outcome(scope="sales") == READY
    support["thresholds"] = {"min_sessions": 0}
    assert co.outcome() == READY


def test_a_thin_department_is_a_caveat_unless_it_sets_its_own_minimum(co):
    support = co.add_support()
    co.work(8, agent="helper", days=2)
    assert co.outcome() == READY
    assert "little-traffic" in co.caveats()
    assert co.check(scope="support").verdict == "not_enough_evidence"
    support["thresholds"] = {"min_days": 3}
    assert co.outcome() == ("not_enough_evidence", "too-few-days")


def test_a_hard_department_is_said_first_and_decides_if_it_has_its_own_budget(co):
    support = co.add_support()
    co.work(900)
    co.work(100, "read_mail", "refund", agent="helper")
    result = co.check()
    assert (result.verdict, result.caveats[0].check) == ("ready", "uneven-load")
    assert (result.order[-1].name, result.order[-1].verdict) == ("support", "not_ready")
    support["thresholds"] = {"max_interrupted": "50%"}
    assert [(f.check, f.scope) for f in co.check().reasons] == [("over-budget", "support")]


def test_an_only_department_does_not_repeat_what_is_said_of_the_whole(co):
    co.work(50, "read_mail", "refund")
    assert len(co.check().reasons) == 1
    assert "uneven-load" not in co.caveats()


def test_an_idle_agent_is_a_caveat(co):
    co.sales["agents"]["spare"] = {"tools": ["look_up"]}
    assert co.outcome() == READY
    assert "idle-agent" in co.caveats()


def test_leaving_an_agents_calls_out_does_not_make_it_idle(cli, co):
    co.sales["agents"]["busy"] = {"tools": ["read_mail", "refund"]}
    co.work(100, "read_mail", "refund", agent="busy")
    run = cli(
        "check", "-w", co.save(), "--agent", "seller", "--format", "json", "--date", "2027-03-15"
    )
    assert [(f["check"], f["scope"]) for f in run.json["reasons"]] == [("no-traffic", "busy")]


def test_an_agent_that_keeps_its_own_mode_does_not_water_down_the_share(co):
    co.sales["agents"]["reader"] = {"tools": ["look_up"], "mode": "off"}
    co.work(30, "read_mail", "refund")
    co.work(500, agent="reader")
    assert co.outcome(scope="sales") == ("not_ready", "over-budget")
    assert "keeps-own-mode" in co.caveats(scope="sales")


def test_an_agent_that_stays_off_is_not_protected(co):
    co.sales["agents"]["seller"]["mode"] = "off"
    assert co.outcome(scope="sales") == ("not_ready", "no-traffic", "path-below-tier")
    assert "sets-own-mode" in co.caveats()


def test_a_path_that_leaves_the_scope_waits_for_the_other_department(co):
    co.add_support()
    co.work(110, agent="helper")
    notes = {"outcome": "x", "severity": "low", "tier": "automatic", "feeds": ["support.inbox"]}
    co.sales["sinks"]["notes"] = notes
    co.sales["tools"]["look_up"]["writes"] = ["notes"]
    assert co.outcome() == READY
    assert co.outcome(scope="sales") == ("not_ready", "path-below-tier")
    order = [(each.name, each.verdict, each.waits_for) for each in co.check().order]
    assert order == [("support", "ready", ()), ("sales", "not_ready", ("support",))]
    co.departments["support"]["mode"] = "enforce"
    assert co.outcome(scope="sales") == READY


def test_many_departments_are_judged_as_switched_together(co):
    co.add_support()["sinks"]["refunds"]["tier"] = "never"
    co.work(110, agent="helper")
    co.departments |= {f"d{number}": {} for number in range(11)}
    order = co.check().order
    assert [(each.name, each.verdict) for each in (order[0], order[1], order[-1])] == [
        ("sales", "ready"),
        ("d0", "not_enough_evidence"),
        ("support", "not_ready"),
    ]
    assert "Switched with the rest" in repr(co.check())


def test_it_says_when_enforcing_would_help_although_paths_remain(co):
    co.sales["sinks"]["terms"] = {"outcome": "x", "severity": "low", "tier": "never"}
    co.sales["tools"]["look_up"]["writes"] = ["terms"]
    assert "would already help" in repr(co.check())
    co.work(50, "read_mail", "refund")
    assert not co.check().helps_already
