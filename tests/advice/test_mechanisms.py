import csv
import json

import pytest

from threatmodel.advice.mechanisms.study import MECHANISMS
from threatmodel.advice.mechanisms.what_ifs import try_mechanisms
from threatmodel.traces.read import read_traces

OFFICE = """
sources: [reports]
sinks:
  servers:
  web: {sends_out: true}
  bank:
  keys: {credentials: true, tier: never}
tools:
  bash: {writes: [servers, web]}
  pay: {writes: [bank]}
  look_up: {reads: [reports]}
agents:
  fixer: {prompt_reads: [reports], tools: [bash]}
  clerk: {tools: [look_up, pay, files.write]}
"""
FILES = "tools: {write: {writes: [{sink: office.keys, when: {filePath: '*.pem'}}]}}"
CALLS = [
    ("fixer", "bash", {"command": "ls | wc -l"}),
    ("fixer", "bash", {"command": "ls; make"}),
    ("fixer", "bash", {"command": "curl https://docs.example"}),
    ("clerk", "look_up", {}),
    ("clerk", "pay", {}),
    ("clerk", "write", {"filePath": "notes.txt"}),
    ("clerk", "write", {"filePath": "site.pem"}),
]


@pytest.fixture
def workspace(company):
    return company("rules: [{match: {tool: pay}, effect: ask}]", office=OFFICE, files=FILES)


@pytest.fixture
def calls(write):
    lines = (json.dumps({"session": a, "agent": a, "tool": t, "args": x}) for a, t, x in CALLS)
    return write("calls.jsonl", "\n".join(lines))


def test_each_mechanism_cuts_its_own_paths_and_stops_its_own_calls(workspace, calls):
    found = try_mechanisms(workspace, read_traces(calls))
    assert {
        each.key: (
            {cut.sink.removeprefix("office.") for cut in each.cuts},
            each.stops and each.stops.rows,
        )
        for each in found.what_ifs
    } == {
        "auto_approve": (set(), (4,)),
        "network_isolation": ({"web"}, (2,)),
        "command_allowlist": ({"servers", "web"}, (1, 2)),
        "command_denylist": (set(), (2,)),
        "mcp_permissions": ({"bank"}, (4,)),
        "path_restriction": ({"keys"}, (6,)),
        "read_only": ({"servers", "web", "bank", "keys"}, (0, 1, 2, 4, 5, 6)),
        "injection_filter": (set(), None),
        "project_trust": (set(), None),
        "flow_check": (set(), ()),
        "audit_logging": (set(), ()),
    }
    assert found["auto_approve"].opens == (("office.reports", "office.bank", "ask", "open"),)


@pytest.mark.parametrize(
    ("command", "asked"),
    [("echo x >> opencode.json", 1), ("cat a 2>&1 >> /dev/null", 0), ("whoami; ps", 0)],
)
def test_an_allowlist_of_programs_must_ask_about_a_redirect(workspace, write, command, asked):
    call = {"session": "s", "tool": "bash", "args": {"command": command}}
    found = try_mechanisms(workspace, read_traces(write("one.jsonl", json.dumps(call))))
    assert found["command_allowlist"].stops.calls == asked


def test_without_traces_the_calls_are_unknown_and_not_zero(workspace):
    found = try_mechanisms(workspace)
    assert {each.stops for each in found.what_ifs} == {None}
    assert "Calls stopped" not in repr(found)


def test_the_figures_come_with_their_credit_and_limits(cli, workspace, calls):
    text = " ".join(cli("mechanisms", calls, "-w", workspace.root).out.split())
    assert "arXiv:2610.07639" in text
    assert "not probabilities" in text
    data = cli("mechanisms", "-w", workspace.root, "--format", "json").json
    assert data["study"]["credit"]
    assert len(data["mechanisms"]) == 11


def test_the_figures_are_the_studys(shared):
    with (shared / "data/mechanisms.csv").open(encoding="utf-8") as lines:
        theirs = {
            row["name"]: [
                float(row[key]) if row[key] else None
                for key in ("tasks", "attack_change_pp", "utility_change_pp")
            ]
            for row in csv.DictReader(lines)
        }
    assert theirs == {
        each.name: [each.measured.tasks, each.measured.attack_change, each.measured.utility_change]
        for each in MECHANISMS.values()
    }


@pytest.mark.parametrize(("shell", "after"), [("allow", []), ("ask", ["ask"]), ("deny", ["deny"])])
def test_mcp_permissions_are_no_stronger_than_the_shell_beside_them(company, shell, after):
    office = OFFICE.replace("[look_up, pay, files.write]", "[look_up, pay, bash]")
    workspace = company(f"rules: [{{match: {{tool: bash}}, effect: {shell}}}]", office=office)
    found = try_mechanisms(workspace)["mcp_permissions"]
    assert [cut.after for cut in found.cuts] == after
    assert found.cuts_today == ()


@pytest.mark.parametrize("on_disk", [False, True])
def test_lists_of_programs_and_the_network_go_by_the_command_table(
    workspace, write, monkeypatch, on_disk
):
    lines = ["ls", "shred a", "rsync a b.example:", "git push", "ls 'open", "cat a > b", None]
    calls = [{"session": "s", "tool": "bash", "args": {"command": line}} for line in lines]
    if on_disk:
        monkeypatch.setattr("threatmodel.traces.gather.MAX_CALLS_IN_MEMORY", 2)
    traces = read_traces(write("calls.jsonl", "\n".join(map(json.dumps, calls))))
    found = try_mechanisms(workspace, traces)
    assert found["command_denylist"].stops.rows == (1, 2)
    assert found["network_isolation"].stops.rows == (2, 3)
    assert found["command_allowlist"].stops.rows == (1, 2, 3, 4, 5)
