import gzip
import json

import pytest

import threatmodel as tm
from threatmodel.policy.commands.contacts import contacts
from threatmodel.policy.commands.parts import parts_of
from threatmodel.policy.commands.table import ANYTHING, Entry, meaning_of, table


def deeds(line):
    return {deed for words in parts_of(line) for deed in meaning_of(words).does}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("git -C api log -3 | sed -n 1p", set()),
        ("gh -R a/b issue view 3", {"brings_in"}),
        ("gh pr merge 3", {"sends_out", "changes_shared"}),
        ("gh api -XPOST x", {"brings_in", "changes_shared"}),
        ("timeout 5 go test ./...", {"runs_project"}),
        ("find . -delete", {"deletes"}),
        ("ls | xargs -n 1 rm", {"deletes"}),
        ("git -c core.pager=x log", {"runs_anything"}),
        ("cat ~/.aws/credentials", {"reads_credentials"}),
        ("rtk test cargo test", {"runs_project"}),
        ("docker compose -f a.yml down", {"deletes"}),
        ("pulumi up", {"runs_project", "sends_out", "changes_shared"}),
        ("never-heard-of-it", ANYTHING),
    ],
)
def test_what_a_line_does(line, expected):
    assert deeds(line) == expected


@pytest.mark.parametrize("line", table().escapes.strip().splitlines())
def test_no_known_way_to_run_a_program_only_reads(line):
    assert deeds(line.replace("@", "ls")) & {"runs_anything", "changes_files"}


@pytest.mark.parametrize(
    ("line", "usual"),
    [
        ("git push -u origin main", {"github.com"}),
        ("git clone https://forge.example/a", set()),
        ("git clone ../a b; gh pr --help", set()),
        ("npm i --registry https://mirror.example x", set()),
        ("python3 -m pip install x", {"pypi.org", "files.pythonhosted.org"}),
    ],
)
def test_usual_hosts_count_only_where_none_is_named(line, usual):
    assert contacts(line).usual == usual


def test_a_workspaces_entry_does_not_hide_what_its_program_does():
    added = (Entry("make deploy", frozenset({"changes_shared"})),)
    assert meaning_of(("make", "deploy"), added).does == {"runs_project", "changes_shared"}


def test_replay_counts_outside_text_that_no_mark_caught(cli, write):
    sessions = {
        "issue": ["ls\ngh issue view 1", "curl https://a.example"],
        "marked": [None, "gh issue view 1"],
        "local": ["curl http://localhost:80", "echo gh issue view 1", "gh pr create"],
        "own": ["tracker show 1"],
    }
    rows = [
        {"session": name, "tool": "bash" if line else "webfetch", "args": {"command": line}}
        for name, lines in sessions.items()
        for line in lines
    ]
    write("traces/t.jsonl", "\n".join(map(json.dumps, rows)))
    write("organization.yaml", "version: 1")
    assert tm.load(".").replay().unmarked.sessions == 1
    assert "no mark caught, through gh issue view" in " ".join(cli("replay").out.split())
    write("organization.yaml", "commands: {tracker show: {does: [brings_in], hosts: [t.example]}}")
    assert tm.load(".").replay().unmarked.sessions == 2
    assert "t.example" in cli("egress", "--allow", "a.example").out


def test_it_knows_most_parts_of_real_commands(shared):
    with gzip.open(shared / "data/commands.jsonl.gz") as lines:
        parses = [json.loads(line)["parsed"] for line in lines]
    parts = [(name, *words) for each in parses if each for name, words in each["commands"]]
    assert sum(bool(meaning_of(words).name) for words in parts) > 0.95 * len(parts)
