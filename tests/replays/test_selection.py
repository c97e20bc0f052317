import json
from datetime import date

import pytest

import threatmodel as tm
from threatmodel.replays.overview.result import as_traces
from threatmodel.replays.selection import around_session
from threatmodel.traces.read import read_traces
from threatmodel.workspace.load import load_workspace

CLERK = {"session": "a", "agent": "clerk", "tool": "pay"}
PAYER = {"session": "b", "agent": "payer", "tool": "pay"}


def rows(replay, *columns):
    return replay.rows.select(columns).rows()


@pytest.fixture
def mapped(write):
    def mapped(**names):
        write("mapped/organization.yaml", "version: 1")
        agents = {agent: {"in_traces": given} for agent, given in names.items()}
        path = write("mapped/departments/it.yaml", f"agents: {agents}".replace("\\\\", "\\"))
        return load_workspace(path.parents[1])

    return mapped


def claude(write, session, *folders):
    lines = [
        {
            "type": "assistant",
            "uuid": f"{session}{n}",
            "sessionId": session,
            "cwd": folder,
            "message": {
                "id": f"m{session}{n}",
                "role": "assistant",
                "content": [
                    {"type": "tool_use", "id": f"{session}{n}", "name": "Read", "input": {}}
                ],
            },
        }
        for n, folder in enumerate(folders)
    ]
    return write(f"logs/{session}.jsonl", "\n".join(map(json.dumps, lines))).parent


def test_an_id_is_mapped_whatever_its_case(replayed, mapped):
    workspace = mapped(one={"agents": ["ID-7"]}, two={})
    calls = [{"session": name, "agent": name, "tool": "t"} for name in ("id-7", "two", "other")]
    assert rows(replayed(*calls, rules=workspace), "agent") == [("one",), ("two",), ("other",)]


def test_a_session_belongs_to_the_nearest_folder_that_it_began_in(write, mapped):
    workspace = mapped(wide={"projects": ["/srv", "C:\\Work"]}, shop={"projects": ["~/shop"]})
    claude(write, "a", "/srv/shop/api", "/srv/other")
    claude(write, "b", "/srv/shopping")
    claude(write, "c", "c:\\work\\x")
    logs = claude(write, "d", "/srv2")
    assert sorted(rows(tm.replay(logs, workspace), "session", "agent")) == [
        ("a", "shop"),
        ("a", "shop"),
        ("b", "wide"),
        ("c", "wide"),
        ("d", None),
    ]


def test_a_name_that_two_agents_claim_is_refused(replayed, mapped):
    with pytest.raises(tm.InputError, match="both one and two"):
        replayed("t", rules=mapped(one={"services": ["x"]}, two={"services": ["X"]}))


@pytest.mark.parametrize("recorded", [None, "build"])
def test_calls_of_no_known_agent_are_replayed_as_the_chosen_one(replayed, company, recorded):
    result = replayed({"tool": "pay", "agent": recorded}, rules=company, agent="payer")
    assert rows(result, "agent", "effect") == [("payer", "deny")]


def test_other_agents_calls_are_left_out_and_said_to_be(replayed, company):
    stray = {"session": "c", "agent": "stray", "tool": "pay"}
    result = replayed(CLERK, PAYER, stray, rules=company, agent="payer")
    assert rows(result, "session") == [("b",)]
    assert any("2 of 3" in each.message for each in result.warnings)


def test_a_sub_agent_goes_with_the_agent_whose_scope_it_runs_in(replayed, company):
    child = {"session": "child", "parent_session": "a", "tool": "pay"}
    calls = ({**CLERK, "tool": "task"}, child, PAYER)
    assert rows(replayed(*calls, rules=company, agent="clerk"), "session") == [("a",), ("child",)]
    assert rows(replayed(*calls, rules=company, agent="payer"), "session") == [("b",)]


def test_a_misspelt_or_absent_agent_is_an_error_and_not_an_empty_result(replayed, company):
    with pytest.raises(tm.InputError, match="Did you mean 'payer'"):
        replayed(PAYER, agent="payr")
    with pytest.raises(tm.InputError, match="no call of clerk"):
        replayed(PAYER, rules=company, agent="clerk")


TIMED = (
    {"tool": "webfetch", "time": "2027-01-01T10:00:00Z"},
    {"tool": "write", "time": "2027-01-02T23:30:00Z"},
    {"tool": "write", "time": "2027-01-03T00:00:00Z"},
)


@pytest.mark.parametrize("day", ["2027-01-02", "2 Jan 2027", "02.01.2027", date(2027, 1, 2)])
def test_a_day_is_taken_whole_and_keeps_earlier_taint(replayed, day):
    result = replayed(*TIMED, since=day, until=day)
    assert rows(result, "row", "provenance", "effect") == [(1, "untrusted", "ask")]


def test_a_call_without_a_time_is_kept(replayed):
    result = replayed(*TIMED, "write", since="2027-01-03")
    assert result.summary()["calls"] == 2
    assert "no-time" in [each.check for each in result.warnings]


@pytest.mark.parametrize(
    ("period", "message"),
    [
        ({"since": "soon"}, "is not a time"),
        ({"until": "January 2027"}, "names no day"),
        ({"since": "01/02/2027"}, "day first or month first"),
        ({"since": "2027-02-01"}, "run from 2027-01-01"),
        ({"since": "2027-01-03", "until": "2027-01-01"}, "later than"),
    ],
)
def test_a_period_that_cannot_be_used_is_refused(replayed, period, message):
    with pytest.raises(tm.InputError, match=message):
        replayed(*TIMED, **period)


def test_trying_other_rules_keeps_the_same_selection(trace, company):
    traces = tm.read_traces(trace(*TIMED))
    first = as_traces(traces, company, "payer", "2027-01-02")
    assert as_traces(traces, company.with_mode("enforce"), "payer", "2027-01-02") is first


def test_the_flags_work_on_the_command_line(cli, trace):
    path = trace(*TIMED)
    assert cli("replay", path, "--since", "2027-01-03", "--format", "json").json["ask"] == 1


def test_one_session_is_replayed_with_its_ancestors_alone(write):
    parents = {"top": None, "child": "top", "grandchild": "child", "sibling": "top", "other": None}
    calls = [{"session": name, "parent_session": up, "tool": "t"} for name, up in parents.items()]
    traces = read_traces(write("family.jsonl", "\n".join(map(json.dumps, calls))))
    kept = around_session(traces, "grandchild").calls["session"]
    assert kept.to_list() == ["top", "child", "grandchild"]
    assert around_session(traces, "mistyped") is traces
