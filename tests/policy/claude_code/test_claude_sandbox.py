"""Claude Code's sandbox. Each expected value is what version 2.1.358 did when it was run."""

import gzip
import json
from dataclasses import replace
from pathlib import Path

import pytest

from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.languages.claude_code.documents import read_settings
from threatmodel.policy.languages.claude_code.language import ClaudeCodeLanguage
from threatmodel.policy.languages.reach import Reach

CASES = Path(__file__).parents[2] / "data" / "claude-code-sandbox-cases.json.gz"
HERE = Context("claude-code", "/home/user/project", "/home/user")
ON = {"enabled": True, "autoAllowBashIfSandboxed": True}


def layered(**layers):
    policies = [read_settings(json.dumps(data), name, name) for name, data in layers.items()]
    return ClaudeCodeLanguage().combine(policies)


def decided(rules, command, mode=None, **more):
    context = replace(HERE, permission_mode=mode)
    decision = decide_call(rules, Call("Bash", {"command": command, **more}, context=context))
    return decision.effect, decision.sandboxed


def reach(**layers):
    return Reach(layered(**layers).language.confinement(HERE), HERE)


def test_shapes_of_line_are_decided_as_the_real_program_did():
    """Synthetic lines, run with programs that do nothing, and so reach no host."""
    cases = json.loads(gzip.decompress(CASES.read_bytes()))
    cases["settings"]["sandbox"]["network"] = {"allowedDomains": ["*"]}
    rules = layered(project=cases["settings"])
    wrong = set()
    for line, (effect, sandboxed) in cases["lines"].items():
        ours = decided(rules, line)
        if ours[0] != effect or sandboxed not in (None, ours[1]):
            wrong.add(line)
    assert wrong == {"make ~[a]", "time (make)"}


def test_the_sandbox_lifts_prompts_but_not_rules(settings):
    _, rules = settings(sandbox=ON, ask=["Bash", "Bash(make deploy *)"], deny=["Read(.env)"])
    lines = ("make", "make $X; make deploy", "rm -rf ~", "cat .env", "cat .env $X")

    assert [decided(rules, line)[0] for line in lines] == ["allow", "ask", "ask", "deny", "allow"]
    assert decided(rules, "make", "plan") == ("ask", True)
    assert decided(settings(sandbox={"enabled": True})[1], "make") == ("ask", True)
    assert list(settings()[1].language.looser_settings(rules.language)) == ["The sandbox is off."]


def test_leaving_out_the_key_that_kept_prompts_on_is_looser(settings):
    off = settings(sandbox={"enabled": True, "autoAllowBashIfSandboxed": False})[1].language
    unstated = settings(sandbox={"enabled": True})[1].language

    assert list(unstated.looser_settings(off)) == ["Commands in the sandbox may now run unasked."]
    assert list(off.looser_settings(unstated)) == []


def test_a_line_that_the_sandbox_does_not_approve_meets_the_ordinary_rules(settings):
    line = 'make; echo "== done =="'

    assert decided(settings(sandbox=ON)[1], line) == ("ask", True)
    assert decided(settings(sandbox=ON, allow=["Bash(make *)"])[1], line) == ("allow", True)


@pytest.mark.parametrize(
    ("line", "leaves"),
    [
        *((line, True) for line in ("ls", "ls a 2>&1", "ls a && ls b", "ls | ls", "ls $X")),
        *((line, True) for line in ("CI=1 ls", "timeout 5 ls", "cd /home/user/project && ls")),
        *((line, False) for line in ("ls | head", "ls; make", "cd src && ls", "ls 2>/dev/null")),
        *((line, False) for line in ("A=1 ls", "./ls", "sudo ls", "(ls)", "ls '`'", "ls $(ls)")),
        *((line, False) for line in ("cd /home/user/project; ls", "A=1; ls")),
        ("CI=1; ls --exec", True),
        ("docker", True),
        ("docker ps", False),
    ],
)
def test_a_line_leaves_only_if_all_of_it_is_excluded(settings, line, leaves):
    _, rules = settings(sandbox=ON | {"excludedCommands": ["ls *", "docker"]}, allow=["Bash"])

    assert decided(rules, line) == ("allow", not leaves)


def test_only_a_rule_that_names_a_command_lets_it_ask_its_way_out(settings):
    out = {"dangerouslyDisableSandbox": True}
    named, bare = (settings(sandbox=ON, allow=[rule])[1] for rule in ("Bash(make *)", "Bash"))
    shut = {"sandbox": ON | {"allowUnsandboxedCommands": False}}
    opened = {"sandbox": {"allowUnsandboxedCommands": True}}

    assert decided(named, "make a", **out) == ("allow", False)
    assert decided(named, "make a | head", **out) == decided(bare, "ls", **out) == ("ask", False)
    assert decided(layered(user=shut, project=opened), "make", **out) == ("allow", True)
    assert decided(layered(project=shut, local=opened), "make", **out) == ("ask", False)


def test_a_new_host_asks(settings):
    network = {"allowedDomains": ["a.test", "*.b.test"], "deniedDomains": ["no.b.test"]}
    box = ON | {"network": network}
    _, rules = settings(sandbox=box, allow=["Bash(curl *)", "WebFetch(domain:c.test)"])
    strict = layered(
        user={"sandbox": {"network": {"strictAllowlist": True}}}, project={"sandbox": box}
    )

    def effects(*hosts, rules=rules, mode=None):
        return [decided(rules, f"curl https://{host}/", mode)[0] for host in hosts]

    assert effects("a.test", "x.b.test", "c.test", "localhost") == ["allow"] * 4
    assert effects("x.a.test", "b.test", "no.b.test") == ["ask", "ask", "deny"]
    assert effects("d.test", mode="dontAsk") == effects("a.test", rules=strict) == ["deny"]
    assert effects("d.test", mode="bypassPermissions") == ["allow"]
    assert decided(rules, "gh pr view 1 | head") == ("ask", True)


def test_explain_names_the_new_host(cli, write):
    policy = write(".claude/settings.json", json.dumps({"sandbox": ON}))

    ran = cli(
        "explain",
        "--policy",
        policy,
        "--tool",
        "Bash",
        "--arg",
        "command=make && curl https://new.test/a",
    )

    assert "ask for `contacting new.test`, by new host" in " ".join(ran.out.split())


def test_what_is_hidden():
    credentials = {
        "files": [{"path": "~/.npmrc", "mode": "deny"}, {"path": "~/.netrc", "mode": "mask"}],
        "envVars": [{"name": "A", "mode": "deny"}, {"name": "B", "mode": "mask"}],
    }
    files = {"denyRead": ["~/notes", "**/*.pem"], "allowRead": ["~/notes/open"]}
    box = reach(
        project={
            "permissions": {"deny": ["Read(.env)", "Read(*.key)"], "ask": ["Read(asked)"]},
            "sandbox": ON | {"credentials": credentials, "filesystem": files},
        }
    )
    hidden = ("~/.aws/config", "~/.npmrc", "~/notes/a", ".env", "a.pem", "src/a.pem")
    shown = ("~/.netrc", "~/.kube/config", "~/notes/open", "src/.env", "src/a.key", "~/a.pem")

    assert [path for path in (*hidden, *shown, "asked") if not box.can_read(path)] == list(hidden)
    assert (box.gets("A"), box.gets("B")) == (False, True)


def test_what_can_be_written():
    permissions = {
        "allow": ["Edit(~/notes/**)"],
        "ask": ["Edit(.github/**)"],
        "deny": ["Edit(docs/**)", "Edit(*.lock)"],
    }
    files = {"allowWrite": ["~/.cache"], "denyWrite": ["./a", "b*"]}
    project = {"permissions": permissions, "sandbox": ON | {"filesystem": files}}
    kept = (".mcp.json", ".claude/agents/a", ".git/config", "docs/a", "a", "~/.bashrc", "/tmp/a")
    free = (".claude/plans/a", ".github/a", "src/docs/a", "a.lock", "b", "~/notes/a", "~/.cache/a")
    disabled = {"sandbox": {"filesystem": {"disabled": True}}}

    assert list(filter(reach(project=project).can_write, (*kept, *free))) == list(free)
    assert reach(project=project, user=disabled).can_write("~/.bashrc")
    assert not reach(project=project, local=disabled).can_write("~/.bashrc")


def test_hooks_of_every_event_run_outside():
    stop = {"Stop": [{"hooks": [{"type": "command", "command": "make", "args": ["test"]}]}]}

    def started(**layers):
        return reach(
            project={"sandbox": ON, "hooks": stop, "disableAllHooks": True}, **layers
        ).box.started

    assert started() == ()
    assert started(local={"disableAllHooks": False}) == (("the Stop hook", "make test"),)
    assert started(managed={"hooks": stop}) == (("the Stop hook", "make test"),)


@pytest.mark.parametrize(
    "credentials",
    [
        {"files": ["~/a"]},
        {"envVars": [{"name": "A"}]},
        {"envVars": [{"name": "A*", "mode": "deny"}]},
    ],
)
def test_a_bad_credential_voids_the_file(credentials):
    text = json.dumps({"sandbox": ON | {"credentials": credentials}})

    assert "sandbox.credentials" in read_settings(text, "a.json", "project").problems[0].message
