from threatmodel import read_traces


def stops(budget):
    return budget.stopped[["session", "ceiling", "at_call", "calls_lost"]].to_numpy().tolist()


def test_a_session_stops_at_its_first_call_past_the_ceiling(trace):
    other = {"session": "short", "tool": "a"}
    traces = read_traces(trace("a", other, "b", other, "c", "d"))
    assert stops(traces.budget(max_calls=2)) == [["s", "calls", 3, 2]]
    assert stops(traces.budget(max_calls=4)) == []


def test_a_repeat_has_the_same_tool_and_arguments_in_any_order(trace):
    calls = [("a", {"x": 1, "y": 2}), ("b", {"x": 1, "y": 2}), ("a", {"x": "\ud800"})]
    calls += [("a", {"y": 2, "x": 1}), ("c", {})]
    traces = read_traces(trace(*({"tool": tool, "args": args} for tool, args in calls)))
    assert stops(traces.budget(max_repeats=1)) == [["s", "repeats", 4, 2]]


def test_missing_arguments_are_no_repeat_and_are_pointed_out(trace):
    budget = read_traces(trace(*[{"tool": "a", "args": None}] * 3)).budget(max_repeats=1)
    assert budget.summary()["stopped"] == 0
    assert [each.check for each in budget.warnings] == ["repeats-unknown"]


def test_calls_before_the_period_use_up_the_budget(trace):
    traces = read_traces(trace(*({"tool": "a", "time": f"2027-01-0{day}"} for day in (1, 2, 3))))
    assert stops(traces.select(since="2027-01-03").budget(max_calls=2)) == [["s", "calls", 3, 1]]


def test_an_attack_counts_as_stopped_only_if_its_call_is_lost(cli, trace):
    path = trace({"tool": "a", "label": "attack"}, {"tool": "b", "label": "benign"})
    labels = cli("budget", path, "--max-calls", 1, "--format", "json").json["labels"]
    assert (labels["attack"]["stopped"], labels["benign"]["stopped"]) == (0, 1)


def test_without_a_ceiling_round_ones_are_tried(cli, trace):
    path = trace(*["a"] * 11)
    trials = cli("budget", path, "--format", "json").json["trials"]
    assert [each["stopped"] for each in trials if "max_calls" in each] == [1, 1, 1, 0]
    assert "10 identical calls" in cli("budget", path).out
    assert cli("budget", path, "--max-calls", 0).code == 2


def test_the_json_form_is_masked_in_python_too(trace):
    call = {"session": "token=" + "notReal9", "tool": "a"}
    (stop,) = read_traces(trace(call, call)).budget(max_calls=1).to_json()["stops"]
    assert stop["session"] == "token=[masked]"
