from threatmodel.replays.disagreements.comparison import compare_recorded

CALLS = (
    {"tool": "read", "recorded_effect": "deny"},
    {"tool": "webfetch", "recorded_effect": "allow", "recorded_provenance": "trusted"},
    {"tool": "write", "recorded_effect": "allow", "recorded_provenance": "trusted"},
    {"tool": "read", "recorded_effect": "allow", "recorded_provenance": "trusted"},
    "read",
)


def test_effects_and_provenance_are_compared_where_recorded(replayed):
    comparison = compare_recorded(replayed(*CALLS))
    assert comparison.summary() == {
        "calls": 5,
        "skipped": 0,
        "compared": 4,
        "agree": 2,
        "disagree": 2,
        "live_stricter": 1,
        "provenance_differs": 2,
    }
    causes = comparison.disagreements["cause"]
    assert list(causes.index) == [0, 2, 3]
    assert "differ from ours" in causes[0]
    assert "did not mark" in causes[2]


def test_the_command_lists_each_disagreement_at_its_line(cli, trace):
    path = trace(*CALLS)
    assert "We agree with 2 of 4" in cli("disagreements", path).out
    listed = cli("disagreements", path, "--format", "json").json["disagreements"]
    assert [(each["line"], each["effect"]) for each in listed[:2]] == [(1, "allow"), (3, "ask")]


def test_traces_without_decisions_do_not_pass_for_agreement(cli, trace):
    run = cli("disagreements", trace("read"))
    assert (run.code, run.out) == (2, "")


def test_the_json_form_is_masked_in_python_too(replayed):
    call = {"tool": "a", "recorded_effect": "deny", "recorded_rule": "token=" + "notReal9"}
    (row,) = compare_recorded(replayed(call)).to_json()["disagreements"]
    assert row["recorded_rule"] == "token=[masked]"


def test_an_uncertain_call_is_put_down_to_its_own_cause(replayed):
    typed = {"tool": "write_stdin", "args": {"chars": "ls\n"}, "recorded_effect": "deny"}
    bare = {"tool": "read", "args": None, "recorded_effect": "deny"}
    rule = {"match": {"tool": "read", "args": {"filePath": "*.env"}}, "effect": "deny"}
    causes = replayed(typed, bare, rules=[rule]).against_recorded().table["cause"]
    assert "running shell" in causes[0]
    assert "lacks all or part" in causes[1]
