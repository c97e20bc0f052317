"""A harness's own sandbox, on the department that `init --from` drafts."""

import json
import shutil
from copy import deepcopy

import pytest

import threatmodel as tm
from threatmodel.policy.call import Call
from threatmodel.policy.machine import machine

FILES = [each.rstrip("/") for each in machine().credential_files()]
SHUT = {
    "permissions": {
        "defaultMode": "acceptEdits",
        "allow": ["Bash(gh pr view *)", "Bash(make *)"],
        "ask": ["Edit(CLAUDE.md)", "Edit(CLAUDE.local.md)", "Edit(.env*)"],
    },
    "sandbox": {
        "enabled": True,
        "autoAllowBashIfSandboxed": True,
        "allowUnsandboxedCommands": False,
        "failIfUnavailable": True,
        "excludedCommands": ["gh *", "git push *"],
        "filesystem": {
            "allowWrite": ["~/.cache/go-build", "~/go/pkg/mod", "/tmp"],
            "denyWrite": [".claude", "CLAUDE.md", "CLAUDE.local.md"],
            "denyRead": FILES,
        },
        "credentials": {
            "envVars": [{"name": each, "mode": "deny"} for each in machine().credential_variables()]
        },
        "network": {"allowedDomains": ["proxy.golang.org"]},
    },
}
CRITICAL = ("developer_machine", "credentials", "releases", "cloud_accounts", "claude_code_config")
CODEX = 'sandbox_mode = "workspace-write"\napproval_policy = "on-request"\n'


def changed(**changes):
    """`sandbox__excludedCommands=[...]` adds to that list, and a tuple takes its place."""
    settings = deepcopy(SHUT)
    for keys, value in changes.items():
        *above, last = keys.split("__")
        holder = settings
        for key in above:
            holder = holder.setdefault(key, {})
        holder[last] = [*holder.get(last, ()), *value] if isinstance(value, list) else value
    return settings


def without(file):
    return {"sandbox__filesystem__denyRead": tuple(each for each in FILES if each != file)}


@pytest.fixture(scope="module")
def drafts():
    """The workspaces that have been drafted, by what their projects had."""
    return {}


@pytest.fixture
def drafted(cli, write, tmp_path, monkeypatch, drafts):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    def build(settings=None, codex=None, rules=None):
        for name, text in {
            ".claude/settings.json": settings and "{}",
            ".codex/config.toml": codex,
            ".codex/rules/team.rules": rules,
        }.items():
            if text:
                write(f"shop/{name}", text)
        if (key := (bool(settings), codex, rules)) not in drafts:
            assert cli("init", "draft", "--from", "shop").code == 0
            drafts[key] = tmp_path / "draft"
        shutil.copytree(drafts[key], tmp_path / "org")
        if settings:
            (copy,) = (tmp_path / "org/policies").rglob("settings.json")
            copy.write_text(json.dumps(settings))
        return tm.load(tmp_path / "org")

    return build


def path_to(workspace, sink):
    return workspace.paths().pair("shop.web", f"shop.{sink}")


def test_a_shut_sandbox_leaves_open_only_what_it_should(drafted):
    paths = drafted(SHUT).paths()
    gates = {p.sink.removeprefix("shop."): p.gate for p in paths if p.source == "shop.web"}
    assert {sink for sink, gate in gates.items() if gate != "ask"} == {
        "data_leaving",
        "file_changes",
        "queries",
    }
    assert gates.keys() >= set(CRITICAL)
    assert paths.pair("shop.web", "shop.file_changes").meets_tier
    assert "proxy.golang.org" in paths.pair("shop.web", "shop.data_leaving").deciding_step.sentence


def test_with_nothing_let_out_the_shell_is_denied_its_harms(drafted):
    paths = drafted(changed(sandbox__excludedCommands=())).paths()
    for sink in ("shared_repository", "ci", "releases", "cloud_accounts"):
        assert paths.pair("shop.web", f"shop.{sink}").gate == "deny"
    assert "shell-below-confirm" not in {each.check for each in paths.ladder}


def hook(command):
    return {"hooks__Stop": [{"hooks": [{"type": "command", "command": command}]}]}


@pytest.mark.parametrize(
    ("change", "gate", "words"),
    [
        ({"sandbox__excludedCommands": ["make *"]}, "open", "runs outside the sandbox"),
        ({"permissions__allow": ["Bash(gh *)"]}, "open", "runs outside the sandbox"),
        ({"permissions__allow": ["Bash(git *)"]}, "open", "runs outside the sandbox"),
        ({"permissions__allow": ["Bash"]}, "open", "runs outside the sandbox"),
        ({"permissions__allow": ["Bash(gh extension *)"]}, "unknown", "'gh extension *'"),
        ({"sandbox__excludedCommands": ["git *"]}, "unknown", "git "),
        ({"sandbox__allowUnsandboxedCommands": True}, "open", "runs outside the sandbox"),
        ({"sandbox__failIfUnavailable": False}, "open", "failIfUnavailable"),
        ({"sandbox__network__allowAllUnixSockets": True}, "open", "socket"),
        ({"sandbox__filesystem__allowWrite": ["~/.local/bin"]}, "open", "~/.local/bin can be"),
        ({"sandbox__filesystem__allowWrite": ["~/go"]}, "open", "~/go/bin can be"),
        ({"sandbox__filesystem__allowWrite": ["~/.npm"]}, "open", "~/.npm/_npx can be"),
        ({"sandbox__filesystem__allowWrite": ["/Users/ann/.nvm/versions"]}, "open", ".nvm"),
        ({"sandbox__filesystem__allowWrite": ["~"]}, "open", "can be written"),
        ({"sandbox__filesystem__allowWrite": ["~/.rare-tool"]}, "unknown", "~/.rare-tool"),
        (hook('"$CLAUDE_PROJECT_DIR"/scripts/format.sh'), "unknown", "format.sh"),
        (hook("npx prettier --write ."), "unknown", "the Stop hook (`npx`)"),
    ],
)
def test_each_way_out_reopens_every_critical_path(drafted, change, gate, words):
    workspace = drafted(changed(**change))
    paths = workspace.paths()
    assert not any(paths.pair("shop.web", f"shop.{s}").gate in ("ask", "deny") for s in CRITICAL)
    step = paths.pair("shop.web", "shop.developer_machine").deciding_step
    assert step.gate == gate
    assert words in step.sentence
    if words == "runs outside the sandbox":
        scope = workspace.model.scope("claude_code")
        decision = scope.decide(Call(step.engine_tool, step.witness))[0]
        assert (decision.effect, decision.sandboxed) == ("allow", False)


@pytest.mark.parametrize(
    "change",
    [
        {"sandbox__excludedCommands": ["docker *"]},
        {"sandbox__allowUnsandboxedCommands": True, "permissions__allow": ()},
        {"sandbox__failIfUnavailable": False, "permissions__allow": ()},
        {"sandbox__filesystem__allowWrite": ["~/.npm/_cacache", "~/Library/pnpm/store", "../docs"]},
        hook("$CLAUDE_PROJECT_DIR/.claude/hooks/check.sh"),
        hook("node ~/.claude/hooks/notify.js && say done"),
    ],
)
def test_what_is_no_way_out_leaves_an_ask(drafted, change):
    assert path_to(drafted(changed(**change)), "developer_machine").gate == "ask"


@pytest.mark.parametrize(
    ("change", "opened", "words"),
    [
        (without("~/.kube"), {"cloud_accounts"}, "~/.kube can be read"),
        (without("~/.npmrc"), {"releases"}, "~/.npmrc can be read"),
        (without("~/.config/gh"), {"releases", "ci"}, "~/.config/gh can be read"),
        (without("**/.env"), {"cloud_accounts", "releases", "ci"}, ".env can be read"),
        ({"sandbox__filesystem__allowRead": ["~/.kube/config"]}, {"cloud_accounts"}, "~/.kube"),
        ({"sandbox__credentials__envVars": ()}, {"cloud_accounts", "releases", "ci"}, "$GH_TOKEN"),
    ],
)
def test_a_credential_in_sight_opens_what_it_serves(drafted, change, opened, words):
    paths = drafted(changed(**change)).paths()
    sinks = ("cloud_accounts", "releases", "ci", "developer_machine")
    assert {s for s in sinks if paths.pair("shop.web", f"shop.{s}").gate == "open"} == opened
    taken = paths.pair("shop.web", "shop.credentials")
    assert taken.gate == "open"
    assert words in taken.deciding_step.sentence


@pytest.mark.parametrize(
    ("host", "gate", "words"),
    [
        ("pkg.go.dev", "ask", "no host that serves"),
        ("api.github.com", "open", "used at api.github.com"),
        ("pypi.org", "open", "sent to a stranger at pypi.org"),
        ("git.corp.example", "unknown", "git.corp.example"),
        ("*", "open", "any host"),
    ],
)
def test_a_credential_in_sight_still_needs_a_host(drafted, host, gate, words):
    settings = changed(**without("~/.config/gh"), sandbox__network__allowedDomains=(host,))
    step = path_to(drafted(settings), "shared_repository").deciding_step
    assert (step.gate, words in step.sentence) == (gate, True)


@pytest.mark.parametrize(("allow", "gate"), [((), "ask"), (("Bash(gh pr view *)",), "unknown")])
def test_data_can_leave_in_the_arguments_of_a_command_that_is_let_out(drafted, allow, gate):
    settings = changed(sandbox__network__allowedDomains=(), permissions__allow=allow)
    assert path_to(drafted(settings), "data_leaving").gate == gate


def test_a_sink_that_states_no_harm_stays_open(drafted, tmp_path):
    drafted(SHUT)
    file = tmp_path / "org/departments/shop.yaml"
    file.write_text(file.read_text().replace("harm: cloud", "description: Ours"))
    step = path_to(tm.load(tmp_path / "org"), "cloud_accounts").deciding_step
    assert (step.gate, "`harm`" in step.sentence) == ("open", True)


@pytest.mark.parametrize(
    ("change", "sink"),
    [
        (
            {
                "permissions__allow": ["Edit(~/bin/*.sh)"],
                "sandbox__filesystem__denyWrite": ["~/bin"],
            },
            "developer_machine",
        ),
        ({"permissions__ask": ("Edit(CLAUDE.md)", "Edit(CLAUDE.local.md)")}, "credentials"),
        ({"permissions__ask": ()}, "claude_code_config"),
    ],
)
def test_the_edit_tools_are_judged_by_the_file(drafted, change, sink):
    step = path_to(drafted(changed(**change)), sink).deciding_step
    assert (step.gate, step.engine_tool) == ("open", "Write")


def test_instructions_that_can_be_written_leave_the_rules_in_force(drafted):
    workspace = drafted(changed(sandbox__filesystem__denyWrite=("CLAUDE.md", "CLAUDE.local.md")))
    step = path_to(workspace, "claude_code_config").deciding_step
    assert (step.gate, ".claude" in step.ruling.reason) == ("open", True)
    assert path_to(workspace, "developer_machine").gate == "ask"


def test_credentials_can_leave_until_both_the_shell_and_the_file_tools_are_kept_from_them(drafted):
    def can_leave(workspace):
        return "shop.credentials" in path_to(workspace, "data_leaving").can_leave

    workspace = drafted(changed(sandbox__excludedCommands=()))
    assert can_leave(workspace)
    (copy,) = workspace.model.root.rglob("settings.json")
    denies = [f"Read({each})" for each in FILES]
    for excluded, expected in [((), False), (("gh *",), True)]:
        settings = changed(sandbox__excludedCommands=excluded, permissions__deny=denies)
        copy.write_text(json.dumps(settings))
        assert can_leave(tm.load(workspace.model.root)) == expected


@pytest.mark.parametrize(
    ("config", "rules", "gate"),
    [
        (CODEX, None, "ask"),
        (CODEX.replace("on-request", "never"), None, "deny"),
        (CODEX, 'prefix_rule(["make"])', "open"),
        (CODEX + '[sandbox_workspace_write]\nwritable_roots = ["~/.local"]', None, "open"),
        (CODEX + "[sandbox_workspace_write]\nnetwork_access = true", None, "open"),
    ],
)
def test_codexs_sandbox(drafted, config, rules, gate):
    workspace = drafted(codex=config, rules=rules)
    assert {path_to(workspace, sink).gate for sink in ("developer_machine", "releases")} == {gate}
    assert path_to(workspace, "credentials").gate == "open"


def test_another_harnesss_settings_switch_off_none_of_ones_own_rules(drafted):
    workspace = drafted(SHUT, CODEX)
    step = path_to(workspace, "claude_code_config").deciding_step
    assert (step.gate, step.agent) == ("open", "codex")
    assert path_to(workspace, "codex_config").gate == "open"
    assert path_to(workspace, "developer_machine").gate == "ask"
