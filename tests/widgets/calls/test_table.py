import csv
import io
import re
from datetime import date

import pytest

import threatmodel as tm
from threatmodel.policy.wishes import Wish
from threatmodel.widgets.calls.listing import COLUMNS, Filter
from threatmodel.widgets.calls.rows import as_csv, page_of
from threatmodel.workspace.scopes import TOP

ASK_ALL = "- {id: ask-all, match: {tool: '*'}, effect: ask}\n"
SECRET = "correct-horse-" + "battery9"


def listed(simulator, column="tool", **wanted):
    if wanted:
        simulator.show_calls(Filter(**wanted))
    browsing = simulator.calls.browsing
    return [each[column] for each in page_of(browsing.compared(), browsing.rows)]


def downloaded(simulator):
    browsing = simulator.calls.browsing
    text = b"".join(as_csv(browsing.compared(), browsing.rows)).decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def test_a_changed_call_has_both_decisions_its_rule_and_what_tainted_it(shop):
    simulator = tm.load(shop).simulator()
    simulator.bench.add_candidate({"taint_sources": ["read_mail"]}, "mark")
    simulator.show_calls(Filter("changed"))

    (call,) = downloaded(simulator)

    assert [call[name] for name in COLUMNS] == [
        *("2030-01-07T00:00:00Z", "clerk", "pay", "{}"),
        *("allow", "ask (logged)", "ask-pay", "read_mail"),
    ]
    assert (call["line"], call["tainted in line"]) == ("2", "1")


def test_the_last_edit_is_told_from_all_edits_and_a_removed_rule_is_named(shop):
    simulator = tm.load(shop).simulator()
    simulator.bench.add(TOP, [Wish("deny", "pay")], "deny")
    simulator.bench.add_candidate({"remove_rules": ["allow-send", "ask-send"]}, "remove")

    assert sorted(listed(simulator, kind="changed")) == ["pay", "pay", "send"]
    assert listed(simulator, "rule", kind="last") == ["no rule (was ask-send)"]


def test_calls_of_a_tool_that_is_taken_away_count_as_changed(shop):
    simulator = tm.load(shop).simulator()
    simulator.bench.add_candidate({"agents": {"clerk": {"tools": ["read_mail", "send"]}}}, "take")

    assert listed(simulator, "after", kind="changed") == ["tool taken away"] * 2


def test_each_figure_and_bar_leads_to_as_many_calls_as_it_shows(shop):
    simulator = tm.load(shop).simulator()
    simulator.bench.add(TOP, [Wish("deny", "pay")], "deny")
    tiles = re.findall(r'data-calls="(ask|deny|honest)">\s*<b>(\d+)', simulator.figures.value)
    assert tiles == [("ask", "1"), ("deny", "2"), ("honest", "3")]

    for kind, shown in tiles:
        simulator.figures.follow(simulator.figures.marks[f"[data-calls={kind}]"][0])
        assert (simulator.views.value, len(listed(simulator))) == ("Calls", int(shown))
    weeks = []
    for bar in simulator.chart.marks[".tm-mark"]:
        simulator.chart.follow(bar)
        weeks.append(sorted(listed(simulator)))
    assert weeks == [["pay"], [], ["pay", "send"]]
    assert simulator.calls.browsing.filter.week == date(2030, 1, 21)


def test_a_rule_leads_to_its_own_calls_though_another_has_its_id(simulate):
    rules = (
        "- {id: same, match: {tool: a}, effect: ask}\n- {id: same, match: {tool: b}, effect: allow}"
    )
    simulator = simulate("r.yaml", rules, ("s", "a", {}), ("s", "b", {}), ("s", "b", {}))

    simulator.editor.list.value = 1
    assert "This rule decides 2 calls" in simulator.lint.panel.value
    simulator.lint.show_calls()

    assert listed(simulator) == ["b", "b"]


def test_calls_are_grouped_by_command_site_domain_and_folder(simulate):
    commands = ("git push a", "cd /x && CI=1 git push b", "git log", "ls -l", "ls src")
    simulator = simulate(
        "r.yaml",
        ASK_ALL,
        *(("s", "bash", {"command": each}) for each in commands),
        ("s", "webfetch", {"url": f"https://me:{SECRET}@docs.example/a"}),
        ("s", "send", {"body": "write to b@other.example", "to": ["a@shop.example"]}),
        ("s", "edit", {"filePath": "src/a.py"}),
        ("s", "pay", None),
    )

    assert dict(simulator.calls.browsing.listing.groups["similar"].rows()) == {
        **{"bash git push": 2, "bash ls": 2, "bash git log": 1, "webfetch docs.example": 1},
        **{"send @shop.example": 1, "edit src/": 1, "pay": 1},
    }
    simulator.calls.choose("similar", "bash ls")
    assert len(listed(simulator)) == 2
    simulator.calls.choose("similar", "bash ls")
    assert len(listed(simulator)) == 9


@pytest.mark.parametrize(
    ("search", "tools"),
    [
        ("MÜLLER", ["pay"]),
        ("c:\\temp", ["copy"]),
        ("login ann", ["login"]),
        ("login müller", []),
        (".*", []),
        ("10:00:01", ["copy"]),
        ("[masked]", ["login"]),
        (SECRET[:9], []),
    ],
)
def test_a_search_finds_what_is_shown_and_no_credential(simulate, search, tools):
    calls = [("pay", {"to": "Müller"}), ("copy", {"to": "C:\\Temp"})]
    calls += [("login", {"user": "ann", "password": SECRET})]
    simulator = simulate("r.yaml", ASK_ALL, *(("s", *each) for each in calls))

    simulator.calls.search.value = search

    assert listed(simulator) == tools


def test_the_page_and_the_download_are_masked_and_stay_text(simulate):
    simulator = simulate("r.yaml", ASK_ALL, ("=1+1", "<img src=x>", {"password": SECRET}))
    pages = [simulator.calls.panel.value]
    simulator.calls.open(0)
    simulator.calls.offer()
    pages.append(simulator.calls.panel.value)

    for page in pages:
        assert "[masked]" in page and SECRET not in page and "<img" not in page
    (call,) = downloaded(simulator)
    assert (call["session"], call["arguments"]) == ("'=1+1", '{"password": "[masked]"}')


def test_sorting_and_paging_cover_all_calls_and_a_timeline_opens_on_its_call(simulate):
    simulator = simulate("r.yaml", ASK_ALL, *(("s", f"t{n * 7 % 40:02}", {}) for n in range(40)))
    calls = simulator.calls

    for column in (*COLUMNS, "tool", "tool"):
        calls.sort(column)
    calls.turn("calls", 39)

    assert listed(simulator) == [f"t{n:02}" for n in reversed(range(40))]
    assert "31 to 40 of 40" in calls.panel.value and ">t10<" not in calls.panel.value
    assert len(downloaded(simulator)) == 40
    calls.open(30)
    assert "Call 31 " in calls.panel.value and "31 to 40 of 40" in calls.panel.value


def test_a_click_on_a_page_that_has_been_replaced_does_nothing(simulate):
    simulator = simulate("r.yaml", ASK_ALL, ("s", "a", {}))
    link = int(re.search(r'"row 0" data-go="(\d+)', simulator.calls.panel.value)[1])
    simulator.calls.sort("tool")

    simulator.calls.panel.follow(link)

    assert simulator.calls.browsing.opened is None


def test_no_calls_and_no_traces_are_said(shop, said):
    simulator = tm.load(shop).simulator()
    assert listed(simulator, kind="deny") == downloaded(simulator) == []
    assert "No calls" in simulator.calls.panel.value

    (shop / "traces/calls.jsonl").unlink()
    simulator.bench.follow_files(traces_too=True)

    assert "There are no calls to list" in said(simulator.calls.panel)
