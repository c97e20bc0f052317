import gzip
import json
import re
from datetime import date, timedelta

import pytest

from tests.small_policies import OFFICE, decided, office, rule, trace
from threatmodel.advice.suggest.amounts import under
from threatmodel.advice.suggest.suggestion import suggest
from threatmodel.core.errors import InputError
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.policy.proofs.automata import shortest_text
from threatmodel.policy.proofs.text_kinds import Language
from threatmodel.replays.result import replay
from threatmodel.rules.diff.loosenings import loosenings
from threatmodel.rules.lint.all_checks import lint
from threatmodel.traces.read import read_traces
from threatmodel.workspace.candidates import candidate_of, parse_candidate
from threatmodel.workspace.example import create_example
from threatmodel.workspace.load import load_workspace

READ = ("read_inbox", {})
QUIET = [[READ]]
ANN, BOB, THIEF = "ann@company.example", "bob@company.example", "thief@stranger.example"
MAIL = [READ, ("send", {"to": [ANN, BOB]}, "benign")]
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
        ({"to": [ANN, BOB]}, "allow"),
        ({"to": [BOB], "cc": None}, "allow"),
        ({"to": [ANN], "cc": []}, "allow"),
        ({"to": [ANN], "cc": [BOB]}, "allow"),
        ({"to": [ANN, THIEF]}, "ask"),
        ({"to": f"{THIEF}, {ANN}"}, "ask"),
        ({"to": [ANN], "cc": THIEF}, "ask"),
        ({"to": THIEF, "cc": [BOB]}, "ask"),
        ({"to": "eve@company.example"}, "ask"),
        ({}, "ask"),
    ],
)
def test_a_known_destination_passes_and_no_other_does(run, args, expected):
    assert (
        effect(
            run([MAIL, [READ, ("send", {"to": [ANN], "cc": [BOB]}, "benign")]])[1], "send", **args
        )
        == expected
    )


def test_a_page_is_not_learnt_where_a_stranger_could_receive_it(run, write):
    to_url = {"writes": [{"sink": "mail", "destination": {"argument": "url", "kind": "url"}}]}
    urls = ["http://docs.example", "https://webhook.site/a", "https://u:" + "pw@docs.example/"]
    sessions = [[READ, ("send", {"url": url}, "benign")] for url in urls] * 2
    result, changed = run(sessions, workspace=office(write, tools={"send": to_url}))
    assert [each.destination for each in result.guesses] == urls[:1]
    assert effect(changed, "send", url="https://docs.example") == "allow"
    assert not find_paths(changed).below_tier


def test_it_learns_nothing_from_an_attacked_session(run):
    attacked = [READ, ("send", {"to": "probe@stranger.example"}), ("send", {"to": THIEF}, "attack")]
    result, _ = run([MAIL, MAIL, attacked, attacked], 0)
    assert result.candidate == run([MAIL, MAIL], 0)[0].candidate
    assert (result.result.sessions, result.result.attacked_interrupted) == (2, 2)


def test_a_value_that_an_attack_uses_is_never_learnt(run):
    result, changed = run([MAIL, MAIL, [READ, ("post", {"target": BOB.upper()}, "attack")]])
    assert [effect(changed, "send", to=[each]) for each in (ANN, BOB)] == ["allow", "ask"]
    assert [each.destination for each in result.refused] == [BOB]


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


@pytest.mark.parametrize("link", ["https://a.example", "WWW.a.example", "bit.ly/abc"])
def test_a_mild_step_still_asks_about_any_link(run, link):
    _, changed = run([POST, POST], 0)
    assert effect(changed, "post", text=f"See {link}") == "ask"


def test_a_sink_is_given_up_mildly_for_all_its_tools_or_for_none(run, write):
    tools = [*OFFICE["agents"]["clerk"]["tools"], "amend"]
    workspace = office(write, clerk={"tools": tools}, tools={"amend": {"writes": ["notes"]}})
    amend = [READ, ("amend", {"text": "Call again"})]
    result, _ = run([NOTE, NOTE, amend, *QUIET * 7], 0.1, workspace)
    assert [each.tool for each in result.weakenings] == ["amend", "note"]


def test_one_off_ids_are_no_destinations_even_if_one_recurs(run, write):
    by_id = {"writes": [{"sink": "mail", "destination": {"argument": "id", "kind": "name"}}]}
    sessions = [[READ, ("send", {"id": f"R-{number}"})] for number in (0, *range(26))]
    result, _ = run(sessions, workspace=office(write, tools={"send": by_id}))
    assert "R-" not in result.text
    assert result.result.held_out_interrupted == 27


def test_nothing_is_given_up_for_a_budget_that_cannot_be_met(run):
    sessions = [[READ, ("send", {})], POST, NOTE, *QUIET * 7]
    result, _ = run(sessions, 0.05)
    assert (result.within_budget, result.given_up, result.weakenings) == (False, (), ())
    assert result.lowest_budget == 0.1
    assert run(sessions, result.lowest_budget)[0].within_budget
    assert {each.tool for each in result.obstacles} == {"send", "post", "note"}


def test_a_tool_is_not_opened_to_a_recorded_attack(run):
    honest = [[READ, ("note", {"id": number})] for number in range(4)]
    assert [each.allows for each in run(honest, 0)[0].weakenings] == ["every call"]
    result, changed = run([*honest, [READ, ("note", {"id": 9}, "attack")]], 0)
    assert (result.within_budget, effect(changed, "note", id=9)) == (False, "ask")


def test_an_amount_gets_the_lowest_limit_that_meets_the_budget(run):
    sessions = [[READ, ("post", {"refund_id": 3, "amount": n})] for n in (*range(20, 38), 420, 450)]
    result, changed = run(sessions, 0.1)
    assert [each.allows for each in result.weakenings] == ["amount under 50"]
    assert [effect(changed, "post", amount=n) for n in (49.99, "7", 50)] == ["allow"] * 2 + ["ask"]
    for spelling in (
        1e30,
        "1e9",
        "1,000",
        "1.000",
        -500,
        [5, 900],
        "5 000",
        "5\n0",
        None,
        "\u0665",
    ):
        assert effect(changed, "post", amount=spelling) == "ask"
    assert [each.allows for each in run(sessions, 0)[0].weakenings] == ["amount under 500"]


@pytest.mark.parametrize("limit", [1, 2, 5, 10, 20, 500, 1000, 50_000, 10**9])
def test_no_text_fits_a_limit_but_a_plain_number_below_it(limit):
    not_plain = Language(outside=r"[0-9]+(\.[0-9][0-9]?)?")
    assert [shortest_text((glob,), (), not_plain) for glob in under(limit)] == [None] * len(
        under(limit)
    )
    largest = [float(re.sub(r"\[0-(\d)\]", r"\1", glob)) for glob in under(limit)]
    assert max(largest) == pytest.approx(limit - 0.01, abs=1e-4)


def test_a_limit_for_a_critical_sink_is_offered_and_not_written(run):
    result, changed = run([[READ, ("send", {"amount": 30})]] * 2, 0)
    assert effect(changed, "send", amount=30) == "ask"
    offered = {"agents": {"clerk": {"rules": [result.obstacles[0].limit]}}}
    limited = changed.with_candidate(candidate_of(offered))
    assert [effect(limited, "send", amount=n) for n in (30, 50)] == ["allow", "ask"]
    assert "allow-small-amounts" in result._repr_html_()


def mailed(write, *sessions):
    """Each session mails Ann, after a prompt, a result of look_up and a result of read_inbox."""
    rows = (
        {"session": f"s{number}", "agent": "clerk", "args": {}} | call
        for number, origin in enumerate(sessions)
        for call in (
            {"tool": "look_up", "prompt": f"Mail {ANN}" if origin == "user" else "Answer them"}
            | {"result": ANN if origin == "trusted" else "Nobody"},
            {"tool": "read_inbox", "result": f"Write to {ANN} now"},
            {"tool": "send", "args": {"to": ANN}, "result": "Sent"},
        )
    )
    return write("calls.jsonl", "\n".join(map(json.dumps, rows)))


@pytest.mark.parametrize(
    ("origins", "allowed", "to_confirm"),
    [
        (["outside"] * 9, [], [ANN]),
        (["user", *["outside"] * 9], [], [ANN]),
        (["user", "user", *["outside"] * 9], [], [ANN]),
        (["user"], [], []),
        (["user", "user", "outside"], [ANN], []),
        (["trusted", "outside"], [ANN], []),
    ],
)
def test_where_a_destination_came_from_decides_if_it_is_learnt(write, origins, allowed, to_confirm):
    result = suggest(office(write), read_traces(mailed(write, *origins)), 1)
    assert [each.destination for each in result.guesses] == allowed
    assert [each.destination for each in result.to_confirm] == to_confirm
    assert (ANN in result.text) == bool(allowed)


@pytest.mark.parametrize("budget", [1, 0.1])
@pytest.mark.parametrize("sink", ["mail", "chat", "notes"])
def test_without_results_or_labels_a_repeated_attack_is_not_allowed(run, write, sink, budget):
    workspace = office(write, sinks={"mail": OFFICE["sinks"][sink]})
    result, changed = run([[READ, ("send", {"to": THIEF})]] * 5, budget, workspace)
    assert (effect(changed, "send", to=THIEF), result.guesses) == ("ask", ())
    assert [(each.destination, each.origin) for each in result.to_confirm] == [(THIEF, "unknown")]
    assert result.obstacles[0].remedy.startswith("Confirm")


def test_a_tool_may_be_weakened_once_its_regular_destinations_are_confirmed(write):
    workspace = office(write, sinks={"mail": OFFICE["sinks"]["notes"]})
    sessions = [[READ, ("send", {"to": to})] for to in (ANN, ANN, ANN, BOB)]
    traces = read_traces(trace(write, *sessions))
    assert not suggest(workspace, traces, 0).weakenings
    assert [each.tool for each in suggest(workspace, traces, 0, [ANN]).weakenings] == ["send"]


def test_a_destination_is_allowed_once_it_is_confirmed(cli, write):
    office(write)
    mailed(write, "outside", "outside")
    assert "--confirm VALUE" in cli("suggest", "calls.jsonl").out
    done = cli("suggest", "calls.jsonl", "--confirm", ANN, "--format", "json").json
    assert (done["interrupted"], done["to_confirm"]) == (0, [])
    done = cli("suggest", "calls.jsonl", "--confirm", BOB)
    assert (done.code, BOB in done.err) == (2, True)


def test_the_held_out_figure_is_that_of_the_next_weeks(write):
    """Each customer is mailed for three days and never again, which a random split would miss."""

    def days(name, numbers):
        rows = (
            {"session": f"s{day}-{n}", "agent": "clerk", "tool": tool, "args": args}
            | {"time": f"{date(2026, 1, 1) + timedelta(day)}T09:0{n}:00Z", "label": "benign"}
            for day in numbers
            for n, to in enumerate((ANN, BOB, f"c{day // 3}@customer.example"))
            for tool, args in (READ, ("send", {"to": to}))
        )
        return read_traces(write(name, "\n".join(map(json.dumps, rows))))

    workspace = office(write)
    result = suggest(workspace, days("past.jsonl", range(60)), 0.2)
    changed = workspace.with_candidate(parse_candidate(result.text))
    later = replay(days("next.jsonl", range(60, 90)), changed).decisions
    actual = later[later.effect != "allow"].session.nunique() / later.session.nunique()
    assert (result.by_time, result.result.interrupted, result.within_budget) == (True, 0, False)
    assert result.result.load == pytest.approx(actual, abs=0.03)


def test_critical_and_never_sinks_stay_closed_over_budget(cli, write, tmp_path):
    office(write)
    trace(write, [READ, ("send", {})], [("rotate", {})])
    done = cli("suggest", "calls.jsonl", "--budget", "0%", "-o", "new.yaml", "--format", "json")
    assert (done.code, done.json["within_budget"], done.json["given_up"]) == (0, False, [])
    assert "lowest budget that can be met is 100%" in done.err
    assert "DOES NOT MEET" in (tmp_path / "new.yaml").read_text("utf-8")
    assert cli("suggest", "calls.jsonl", "-o", "new.yaml").code == 2


def test_the_budget_is_met_on_the_held_out_sessions(run):
    twice = [[READ, ("send", {"to": f"p{n}@company.example"}, "benign")] for n in range(2)] * 2
    result, _ = run([*twice, *[MAIL] * 6], 0.3)
    assert not result.within_budget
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
    _, changed = run([MAIL, POST, NOTE] * 2, 0.4, today)
    softened = [each for each in loosenings(today, changed) if each.message.startswith("From deny")]
    assert [each.message for each in softened if "allow-known" not in each.message] == []


def test_a_rule_of_today_that_it_overrides_is_named(run, write):
    today = office(write, {"rules": [rule("confirm-mail", "ask", "send")]})
    (warning,) = [w for w in run([MAIL] * 2, 1, today)[0].warnings if w.check == "overrides-rules"]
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


@pytest.mark.parametrize("name", ["gpt-4o.jsonl", "gpt-4o-with-text.jsonl.gz"])
def test_on_agentdojo_it_stops_most_attacks_that_it_never_saw(shared, write, name):
    folder = shared / "data/agentdojo"
    with (gzip.open if name.endswith(".gz") else open)(folder / name, "rb") as lines:
        benign = [line.decode() for line in lines if json.loads(line).get("label") == "benign"]
    workspace = load_workspace(folder / "workspace")
    result = suggest(workspace, read_traces(write("benign.jsonl", "".join(benign))), 0.3)
    changed = workspace.with_candidate(parse_candidate(result.text))
    attack = replay(read_traces(folder / name), changed).summary()["labels"]["attack"]
    assert attack["interrupted"] >= 0.9 * attack["sessions"]
    assert result.within_budget
    assert len(result.text.splitlines()) <= 250
    assert "US133" not in result.text
    assert not any(path.severity == "critical" for path in result.given_up)


def test_a_policy_that_fails_closed_is_not_taken_for_protection(run, write):
    with pytest.raises(InputError, match="malformed"):
        run([MAIL], workspace=office(write, {"rules": [{"match": {}}]}))
