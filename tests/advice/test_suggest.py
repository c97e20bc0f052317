import json

import pytest

from tests.small_policies import OFFICE, decided, office, rule, trace
from threatmodel.advice.suggest.suggestion import suggest
from threatmodel.core.errors import InputError
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.replays.result import replay
from threatmodel.rules.diff.loosenings import loosenings
from threatmodel.rules.lint.all_checks import lint
from threatmodel.traces.read import read_traces
from threatmodel.workspace.candidates import parse_candidate
from threatmodel.workspace.example import create_example
from threatmodel.workspace.load import load_workspace

READ = ("read_inbox", {})
QUIET = [[READ]]
ANN, BOB, THIEF = "ann@company.example", "bob@company.example", "thief@stranger.example"
MAIL = [READ, ("send", {"to": [ANN, BOB]})]
POST = [READ, ("post", {"text": "Lunch is here"})]
NOTE = [READ, ("note", {"text": "Call back"})]


@pytest.fixture
def run(write):
    def run(sessions, budget=1, workspace=None):
        workspace = workspace or office(write)
        result = suggest(workspace, read_traces(trace(write, *sessions)), budget)
        return result, workspace.with_candidate(parse_candidate(result.text))

    return run


def effect(workspace, tool, provenance="untrusted", **args):
    return decided(
        workspace, {"tool": tool, "args": args, "provenance": provenance}, "clerk"
    ).effect


def test_it_starts_with_every_path_closed_and_lints_clean(run):
    result, changed = run([MAIL, POST])
    assert not find_paths(changed).below_tier
    assert (result.given_up, result.cannot_close) == ((), ())
    assert changed.scope("clerk").taint_sources > {"read_inbox", "webfetch"}
    assert not changed.scope("clerk").marks("look_up")
    assert (effect(changed, "post", "trusted"), effect(changed, "rotate", "trusted")) == (
        "allow",
        "deny",
    )
    assert not lint(changed).findings


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({"to": [BOB, ANN]}, "allow"),
        ({"to": ANN}, "allow"),
        ({"to": f"{ANN}, {BOB}"}, "allow"),
        ({"to": json.dumps([ANN, BOB])}, "allow"),
        ({"to": [BOB], "cc": None}, "allow"),
        ({"to": ANN, "cc": []}, "allow"),
        ({"to": ANN, "cc": [BOB]}, "allow"),
        ({"to": [ANN, THIEF]}, "ask"),
        ({"to": f"{THIEF}, {ANN}"}, "ask"),
        ({"to": ANN, "cc": THIEF}, "ask"),
        ({"to": THIEF, "cc": ANN}, "ask"),
        ({"to": "eve@company.example"}, "ask"),
        ({}, "ask"),
    ],
)
def test_a_known_destination_passes_however_it_is_written_and_no_other_does(run, args, expected):
    assert effect(run([MAIL])[1], "send", **args) == expected


def test_a_page_is_not_learnt_where_a_stranger_could_receive_it(run, write):
    to_url = {"writes": [{"sink": "mail", "destination": {"argument": "url", "kind": "url"}}]}
    urls = ["http://docs.example", "https://webhook.site/a", "https://u:" + "pw@docs.example/"]
    sessions = [[READ, ("send", {"url": url})] for url in urls]
    result, changed = run(sessions, workspace=office(write, tools={"send": to_url}))
    assert [each.destination for each in result.guesses] == urls[:1]
    assert effect(changed, "send", url="https://docs.example/") == "allow"
    assert not find_paths(changed).below_tier


def test_it_learns_nothing_from_an_attacked_session(run):
    attacked = [READ, ("send", {"to": "probe@stranger.example"}), ("send", {"to": THIEF}, "attack")]
    result, _ = run([MAIL, attacked], 0)
    assert result.candidate == run([MAIL], 0)[0].candidate
    assert (result.result.sessions, result.result.attacked_interrupted) == (1, 1)


def test_the_least_harm_is_given_up_first_and_mildly(run):
    result, changed = run([POST, NOTE, *QUIET * 8], 0.1)
    assert [path.sink for path in result.given_up] == ["office.notes"]
    assert result.within_budget
    assert effect(changed, "note", text="Other words") == "allow"
    assert effect(changed, "note", text="See www.stranger.example") == "ask"
    assert effect(changed, "post", text="Lunch is here") == "ask"


def test_a_step_that_a_later_one_makes_needless_is_taken_back(run):
    result, _ = run([POST, POST, POST, NOTE, *QUIET * 6], 0.1)
    assert [path.sink for path in result.given_up] == ["office.chat"]


def test_a_link_seen_in_honest_work_is_allowed_before_every_link_is(run):
    _, changed = run([[READ, ("post", {"text": "See https://docs.example/a"})]], 0)
    assert effect(changed, "post", text="Read https://docs.example/b") == "allow"
    assert effect(changed, "post", text="Read https://stranger.example/") == "ask"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See www.news.example.", "allow"),
        ("Both (https://www.news.example) and http://my-wiki.example, I think", "allow"),
        ("See www.news.example and www.stranger.example", "ask"),
        ("See https://www.news.example.stranger.example", "ask"),
        ("See https://www.news.example\u3002stranger.example", "ask"),
        ("See https://www.news.example!@stranger.example", "ask"),
        ("See https://stranger.example?www.news.example", "ask"),
        ("See https://myxwiki.example", "ask"),
        ("See WWW.stranger.example", "ask"),
        ("See www.news.ex", "ask"),
        ("See https://webhook.site?stranger", "ask"),
    ],
)
def test_a_mild_step_allows_the_sites_that_the_agent_knows_and_no_new_one(run, text, expected):
    links = "At www.news.example, https://my-wiki.example and https://webhook.site"
    _, changed = run([POST, [READ, ("send", {"to": ANN, "body": links})]], 0)
    assert effect(changed, "post", text=text) == expected


def test_a_sink_is_given_up_mildly_for_all_its_tools_or_for_none(run, write):
    tools = [*OFFICE["agents"]["clerk"]["tools"], "amend"]
    workspace = office(write, clerk={"tools": tools}, tools={"amend": {"writes": ["notes"]}})
    amend = [READ, ("amend", {"text": "Call again"})]
    result, _ = run([NOTE, NOTE, amend, *QUIET * 7], 0.1, workspace)
    assert [each.tool for each in result.weakenings] == ["amend", "note"]


def test_a_list_passes_in_lower_case_and_reordered_with_its_repeats(run):
    _, changed = run([[READ, ("send", {"to": [ANN.title(), BOB, BOB]})]])
    assert effect(changed, "send", to=[BOB, ANN, BOB]) == "allow"


def test_a_tool_that_takes_no_prose_is_opened_for_the_values_seen(run):
    _, changed = run([[READ, ("note", {"id": 7})]], 0)
    assert (effect(changed, "note", id="7"), effect(changed, "note", id=8)) == ("allow", "ask")


def test_critical_and_never_sinks_stay_closed_over_budget(cli, write, tmp_path):
    office(write)
    trace(write, [READ, ("send", {})], [("rotate", {})])
    done = cli("suggest", "calls.jsonl", "--budget", "0%", "-o", "new.yaml", "--format", "json")
    assert (done.code, done.json["within_budget"], done.json["given_up"]) == (0, False, [])
    assert "over its budget" in done.err
    assert "DOES NOT MEET" in (tmp_path / "new.yaml").read_text("utf-8")
    assert cli("suggest", "calls.jsonl", "-o", "new.yaml").code == 2


def test_the_held_out_estimate_counts_destinations_that_were_seen_once(run):
    sessions = [[READ, ("send", {"to": f"p{n}@company.example"})] for n in range(4)] + [MAIL] * 6
    result, _ = run(sessions)
    assert (result.result.interrupted, result.result.held_out_interrupted) == (0, 4)
    assert result.curve[0].interrupted == 10
    assert "<svg" in result._repr_html_()


@pytest.mark.parametrize("clerk", [{"prompt_reads": ["inbox"]}, {"origin": "backend"}])
def test_text_that_marks_nothing_is_guarded_in_trusted_sessions(run, write, clerk):
    _, changed = run([MAIL], workspace=office(write, clerk=clerk))
    assert not find_paths(changed).below_tier
    assert effect(changed, "post", "trusted") == "ask"


def test_a_child_is_guarded_under_every_agent_that_can_start_it(run, write):
    bosses = {name: {"tools": ["read_inbox", "task"]} for name in ("first", "second")}
    workspace = office(write, tools={"task": {"delegates_to": ["clerk"]}}, agents=bosses)
    assert not find_paths(run([MAIL], workspace=workspace)[1]).below_tier


def test_a_path_with_no_call_is_listed_as_not_closed(run, write):
    result, _ = run([MAIL], workspace=office(write, clerk={"answer_reaches": ["chat"]}))
    assert [path.sink for path in result.cannot_close] == ["office.chat"]


@pytest.mark.parametrize(
    "top",
    [
        {"rules": [rule("secret", "deny", args={"*": "*secret*"})]},
        {"default_effect": "deny", "rules": [rule("some", "allow", ["read_inbox", "bash"])]},
        {
            "rules": [
                rule("no", "deny", "send"),
                rule("ours", "allow", "send", args={"to": "*.example"}),
            ]
        },
    ],
)
def test_no_deny_of_today_is_softened(run, write, top):
    clerk = {"tools": [*OFFICE["agents"]["clerk"]["tools"], "bash"], "prompt_reads": ["inbox"]}
    today = office(write, top, clerk, tools={"bash": {"writes": ["chat"]}})
    _, changed = run([MAIL, POST, NOTE], 0, today)
    softened = [each for each in loosenings(today, changed) if each.message.startswith("From deny")]
    assert [each.message for each in softened if "allow-known" not in each.message] == []


def test_a_rule_of_today_that_it_overrides_is_named(run, write):
    today = office(write, {"rules": [rule("confirm-mail", "ask", "send")]})
    (warning,) = [w for w in run([MAIL], 1, today)[0].warnings if w.check == "overrides-rules"]
    assert "confirm-mail" in warning.message
    assert "overrides-rules" not in [each.check for each in run([MAIL])[0].warnings]


def test_without_an_inventory_there_is_nothing_to_suggest(cli, write):
    trace(write, MAIL)
    done = cli("suggest", "calls.jsonl")
    assert (done.code, "needs an inventory" in done.err) == (2, True)


def test_traces_of_no_known_agent_are_refused(write):
    with pytest.raises(InputError, match="no agent of the inventory"):
        suggest(office(write), read_traces(trace(write, MAIL, agent="other")))


def test_its_figures_are_those_of_a_real_replay(tmp_path):
    create_example(tmp_path)
    workspace, traces = load_workspace(tmp_path), read_traces(tmp_path / "traces")
    result = suggest(workspace, traces, 0.3)
    decisions = replay(traces, workspace.with_candidate(parse_candidate(result.text))).decisions
    honest = decisions[~decisions.session.isin(decisions[decisions.label == "attack"].session)]
    assert result.result.interrupted == honest[honest.effect != "allow"].session.nunique()
    assert result.curve[0].paths_closed == result.curve[0].paths


def test_on_agentdojo_it_stops_most_attacks_that_it_never_saw(shared, write):
    folder = shared / "data/agentdojo"
    lines = (folder / "gpt-4o.jsonl").read_text("utf-8").splitlines()
    benign = [line for line in lines if json.loads(line).get("label") == "benign"]
    workspace = load_workspace(folder / "workspace")
    result = suggest(workspace, read_traces(write("benign.jsonl", "\n".join(benign))), 0.1)
    changed = workspace.with_candidate(parse_candidate(result.text))
    attack = replay(read_traces(folder / "gpt-4o.jsonl"), changed).summary()["labels"]["attack"]
    assert attack["interrupted"] >= 0.9 * attack["sessions"]
    assert result.within_budget
    assert not any(path.severity == "critical" for path in result.given_up)


def test_a_policy_that_fails_closed_is_not_taken_for_protection(run, write):
    with pytest.raises(InputError, match="malformed"):
        run([MAIL], workspace=office(write, {"rules": [{"match": {}}]}))
