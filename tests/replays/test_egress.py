import json

import pytest

from threatmodel.policy.commands.contacts import contacts
from threatmodel.replays.egress.refused_hosts import egress
from threatmodel.traces.read import read_traces
from threatmodel.workspace.load import load_workspace


@pytest.mark.parametrize(
    ("command", "hosts"),
    [
        ("curl -s https://user:pw@API.example:8443/x | jq .", {"api.example"}),
        ("curl -o page.html docs.example/start", {"docs.example"}),
        (
            "git clone git@forge.example:team/app.git && ssh me@box.example",
            {"forge.example", "box.example"},
        ),
        ("pip install --index-url=https://mirror.example/simple x", {"mirror.example"}),
        ("git config user.email me@corp.example; echo https://printed.example", set()),
        ("curl http://localhost:3000 http://127.0.0.1/ http://[::1]/", set()),
        ("[[ -f x ]] || curl https://unparsed.example", {"unparsed.example"}),
        ("gh pr create --body \"$(cat <<'EOF'\nSee [it](https://docs.example/a)\nEOF\n)\"", set()),
        ("gh pr comment 1 -b https://a.example; git commit -m https://b.example", set()),
        ("git remote add up https://a.example/x; git push origin v1.2:main", set()),
        ("curl -sSd https://a.example -e https://b.example c.example", {"c.example"}),
        ('U=https://a.example; sudo -u me timeout 5 curl "$U/x"', {"a.example"}),
        ("bash -lc 'wget a.example' && sh <<E\ncurl b.example\nE", {"a.example", "b.example"}),
        ("ssh -i key.pem a.example cat b.txt; scp c.txt d.example:", {"a.example", "d.example"}),
        ("./fetch.sh https://a.example https://-host https://--", {"a.example"}),
    ],
)
def test_the_hosts_that_a_command_reaches(command, hosts):
    assert contacts(command).named == hosts


@pytest.fixture
def calls(write):
    rows = [
        ("boxed", "webfetch", {"url": "https://api.corp.example/a"}),
        ("boxed", "webfetch", {"url": "https://evilcorp.example/a"}),
        ("boxed", "bash", {"command": "curl https://github.com/x"}),
        ("boxed", "bash", {"command": "wget https://github.com/y"}),
        ("boxed", "bash", {"command": "npm ci"}),
        ("boxed", "webfetch", None),
        ("boxed", "crm_lookup", {"url": "https://elsewhere.example"}),
        ("free", "webfetch", {"url": "https://anywhere.example"}),
    ]
    lines = (json.dumps({"session": a, "agent": a, "tool": t, "args": x}) for a, t, x in rows)
    return write("calls.jsonl", "\n".join(lines))


def test_only_calls_from_inside_a_sandbox_are_held_to_its_allowlist(write, calls):
    agents = "agents: {boxed: {sandbox: {egress: ['*.Corp.example']}}, free: {}}"
    write("departments/ops.yaml", agents)
    workspace = load_workspace(write("organization.yaml", "version: 1").parent)
    found = egress(workspace, read_traces(calls))
    assert [(each.host, each.calls, each.shared) for each in found.refused] == [
        ("github.com", 2, True),
        ("evilcorp.example", 1, False),
        ("registry.npmjs.org", 1, True),
    ]
    assert (found.checked, found.unnamed) == (5, 2)
    assert list(found.table["sessions"]) == [1, 1, 1]


def test_an_allowlist_can_be_tried_without_a_workspace(cli, write, calls):
    write("hosts.txt", "# ours\n.corp.example\r\n\ngithub.com  # code\n")
    run = cli(
        "egress",
        calls,
        "--allowlist",
        "hosts.txt",
        "--allow",
        "anywhere.example",
        "--format",
        "json",
    )
    assert [each["host"] for each in run.json["refused"]] == [
        "evilcorp.example",
        "registry.npmjs.org",
    ]
    assert "evilcorp.example" in cli("egress", calls, "--allow", "corp.example").out


def test_no_allowlist_is_bad_input_and_not_an_empty_list(cli, calls):
    run = cli("egress", calls)
    assert (run.code, run.out) == (2, "")
    assert "--allow" in run.err
