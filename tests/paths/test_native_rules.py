"""Paths, the verdict and diff under a harness's own rules."""

import json
from datetime import date, timedelta

import pytest
import yaml

import threatmodel as tm
from threatmodel.policy.call import Call

DEPARTMENT = """
sources:
  issues: {written_by: stranger}
sinks:
  leak: {outcome: Code leaves, severity: high, tier: confirm, approver: Lead, sends_out: true}
  ci: {outcome: CI is changed, severity: high, tier: confirm, approver: Lead}
tools:
  read: {reads: [issues]}
  bash: {writes: [leak]}
  edit: {writes: [{sink: ci, when: {filePath: "*/ci/*"}}]}
agents:
  coder: {tools: [read, bash, edit]}
"""
ENGINE_WORDS = ("dry_run", "baseline", "taint", "untrusted", "plugin", "engine", "nforc")
ASKING = {"permission": {"bash": "deny", "edit": "ask"}}
NO_AUTO = {"disableAutoMode": "disable"}
SANDBOXED = 'sandbox_mode = "workspace-write"\napproval_policy = "on-request"\n'


@pytest.fixture
def company(tmp_path):
    def build(files, runtime=None, calls=(), tools=None, **top):
        department = yaml.safe_load(DEPARTMENT)
        department["agents"]["coder"] |= {"runtime": runtime} | ({"tools": tools} if tools else {})
        texts = {f"policies/{name}": text for name, text in files.items()}
        texts["departments/dev.yaml"] = yaml.safe_dump(department)
        texts["organization.yaml"] = yaml.safe_dump({"policies": list(files), **top})
        if calls:
            texts["traces/calls.jsonl"] = "\n".join(map(json.dumps, calls))
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
            (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
        return tm.load(tmp_path)

    return build


def gate(workspace, sink):
    return workspace.paths().pair("dev.issues", f"dev.{sink}").gate


def work(harness, tool, args, sessions=120, **fields):
    days = (date.today() - timedelta(days=1 + n % 10) for n in range(sessions))
    common = {"agent": "coder", "harness": harness, "tool": tool, "args": args, **fields}
    place = {"cwd": "/home/user/project", "home": "/home/user"}
    return [
        {"session": f"{tool}{n}", "time": f"{day}T09:00:00Z", **place, **common}
        for n, day in enumerate(days)
    ]


def assert_witnesses_get_through(workspace):
    steps = [s for path in workspace.paths() for s in path.steps if s.kind == "write" and s.witness]
    plain = [step for step in steps if "no rule holds" not in (step.ruling.reason or "")]
    assert plain
    for step in plain:
        call = Call(step.engine_tool, step.witness, step.provenance)
        assert not workspace.model.with_mode("enforce").scope("coder").decide(call)[0].enforced


def test_the_rules_give_gates_and_nothing_speaks_of_the_engine(company):
    workspace = company(
        {"opencode.json": ASKING}, calls=work("opencode", "read", {"filePath": "a"})
    )
    assert gate(workspace, "ci") == "ask"
    assert workspace.paths().pair("dev.issues", "dev.ci").gate_now == "ask"
    result = workspace.check()
    assert result.verdict == "ready"
    assert "may we roll this out?" in repr(result)
    for shown in (repr(workspace.paths()), repr(result), repr(workspace.inventory())):
        assert [word for word in ENGINE_WORDS if word in shown] == []


def test_an_allow_that_runs_any_program_is_open_with_a_command(company):
    rules = {"permission": {"bash": {"*": "ask", "python3 *": "allow"}}}
    workspace = company({"opencode.json": rules})
    path = workspace.paths().pair("dev.issues", "dev.leak")
    assert path.gate == "open"
    assert path.deciding_step.witness["command"].startswith("python3 ")
    assert_witnesses_get_through(workspace)


def test_rules_for_another_harness_guard_nothing(company):
    workspace = company({"opencode.json": ASKING}, "codex")
    assert gate(workspace, "ci") == "open"
    assert "no-known-control" in {each.check for each in workspace.check().reasons}


def test_a_sub_agent_is_not_under_its_callers_own_rules(company):
    rules = {"permission": {"bash": "deny"}, "agent": {"build": {"permission": {"edit": "deny"}}}}
    assert gate(company({"opencode.json": rules}, "opencode"), "ci") == "open"
    rules["permission"]["task"] = "deny"
    assert gate(company({"opencode.json": rules}, "opencode"), "ci") == "deny"


def test_an_agent_that_can_edit_its_settings_loses_them(company):
    edits = {"*": "allow", "*ci/*": "deny"}
    files = {"opencode.json": {"permission": {"bash": "deny", "edit": edits}}}
    path = company(files, "opencode").paths().pair("dev.issues", "dev.leak")
    assert path.gate == "open"
    assert "switch its rules off" in path.sentence


def test_the_stricter_of_the_engine_and_the_harness_wins(company):
    rules = [{"match": {"tool": "edit"}, "effect": "deny"}]
    files = {"opencode.json": {"permission": {"bash": "deny"}}}
    workspace = company(files, rules=rules, control={"sees_arguments": True})
    assert (gate(workspace, "ci"), gate(workspace, "leak")) == ("deny", "deny")
    paths = workspace.paths()
    assert [paths.pair("dev.issues", f"dev.{s}").gate_now for s in ("ci", "leak")] == [
        "open",
        "deny",
    ]


def test_an_open_gate_has_a_witness_that_gets_past_both(company):
    rules = [{"match": {"tool": "bash", "args": {"command": "python3*"}}, "effect": "deny"}]
    commands = {"*": "ask", "python3 *": "allow", "node *": "allow"}
    files = {"opencode.json": {"permission": {"bash": commands}}}
    workspace = company(files, rules=rules, control={"sees_arguments": True})
    assert gate(workspace, "leak") in ("open", "unknown")
    assert_witnesses_get_through(workspace)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"config.toml": SANDBOXED}, "ask"),
        ({"config.toml": SANDBOXED.replace("on-request", "never")}, "deny"),
        ({"config.toml": SANDBOXED + "[sandbox_workspace_write]\nnetwork_access = true"}, "open"),
        ({"config.toml": 'sandbox_mode = "danger-full-access"'}, "open"),
        (
            {"config.toml": SANDBOXED, "a.rules": 'prefix_rule(["python3"], decision="allow")'},
            "open",
        ),
    ],
)
def test_a_sandbox_closes_the_network_unless_there_is_a_way_out(company, files, expected):
    assert gate(company(files, "codex", tools=["read", "bash"]), "leak") == expected


def test_a_candidate_is_compared_with_todays_rules(company, tmp_path):
    calls = work("opencode", "webfetch", {"url": "https://example.com"})
    today = {"permission": {"bash": "deny", "webfetch": "ask"}}
    workspace = company({"opencode.json": today}, calls=calls)
    assert "over-budget" in {each.check for each in workspace.check().reasons}
    proposed = tmp_path / "proposed.json"
    proposed.write_text(json.dumps({"permission": today["permission"] | {"edit": "ask"}}))
    result = workspace.with_candidate(proposed).check()
    assert (result.closed, result.load.interrupted) == (1, 120)
    assert "over-budget" in {each.check for each in result.reasons}
    assert "Today's rules give 100 prompts per 100 calls" in " ".join(repr(result).split())


def test_diff_shows_a_looser_rule_with_a_call(company, tmp_path):
    workspace = company({"opencode.json": {"permission": {"bash": "ask"}}})
    proposed = tmp_path / "proposed.json"
    proposed.write_text(json.dumps({"permission": {"bash": {"*": "ask", "git push *": "allow"}}}))
    (loosening,) = workspace.diff(proposed).loosenings
    assert (loosening.before.effect, loosening.after.effect) == ("ask", "allow")
    assert loosening.witness.args["command"].startswith("git push")
    proposed.write_text(json.dumps({"permission": {"bash": {"*": "ask", "git push *": "deny"}}}))
    assert not workspace.diff(proposed).may_loosen


def test_diff_shows_a_looser_setting(company, tmp_path):
    workspace = company({"config.toml": SANDBOXED}, "codex")
    proposed = tmp_path / "config.toml"
    proposed.write_text('sandbox_mode = "danger-full-access"\napproval_policy = "on-request"\n')
    assert any("danger-full-access" in each.message for each in workspace.diff(proposed).loosenings)


def settings(sandbox=None, **permissions):
    block = {"sandbox": {"enabled": True, **sandbox}} if sandbox is not None else {}
    return {"settings.json": {"permissions": permissions, **NO_AUTO, **block}}


SHUT = {"allowUnsandboxedCommands": False, "failIfUnavailable": True}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (settings(allow=["Bash(pwd)"]), "ask"),
        (settings(allow=["Bash(python3:*)"]), "open"),
        (settings(defaultMode="bypassPermissions"), "open"),
        (settings(deny=["Bash"]), "deny"),
        (settings(SHUT), "ask"),
        (settings(SHUT | {"excludedCommands": ["python3:*"]}, allow=["Bash(python3:*)"]), "open"),
    ],
)
def test_claude_codes_shell(company, files, expected):
    workspace = company(files, "claude-code")
    assert gate(workspace, "leak") == expected
    if expected == "open":
        assert workspace.paths().pair("dev.issues", "dev.leak").deciding_step.engine_tool == "Bash"
        assert_witnesses_get_through(workspace)


def test_bypassed_sessions_count_until_the_mode_is_switched_off(company):
    calls = work("claude-code", "Read", {"file_path": "a"}, permission_mode="bypassPermissions")

    def reasons(**permissions):
        workspace = company(settings(deny=["Bash"], **permissions), "claude-code", calls)
        return {each.check for each in workspace.check().reasons}

    assert "bypassed-permissions" in reasons()
    assert "bypassed-permissions" not in reasons(disableBypassPermissionsMode="disable")


def test_a_tool_with_no_server_may_be_one_that_the_rules_allow(company, tmp_path):
    company(settings(allow=["mcp__mail"], deny=["Bash"]))
    file = tmp_path / "departments/dev.yaml"
    department = yaml.safe_load(file.read_text())
    for name, expected in [("send", "unknown"), ("mcp__mail__send", "open"), ("mcp__a__b", "ask")]:
        department["tools"][name] = {"writes": ["leak"]}
        department["agents"]["coder"]["tools"] = ["read", name]
        file.write_text(yaml.safe_dump(department))
        assert gate(tm.load(tmp_path), "leak") == expected


def test_diff_tells_each_changed_rule_once_and_proves_a_tightening(company, tmp_path):
    workspace = company(settings(allow=["Bash(git:*)"], deny=["Read(./.env)"]))
    proposed = tmp_path / "proposed.json"
    proposed.write_text(json.dumps({"permissions": {"allow": ["Bash(git:*)", "Edit"]}, **NO_AUTO}))
    loosenings = workspace.diff(proposed).loosenings
    causes = sorted(each.message.partition(" by ")[2] for each in loosenings if each.witness)
    assert causes == ["removing the deny Read(./.env).", "the allow Edit."]
    tighter = {
        "allow": ["Bash(git log:*)"],
        "ask": ["Bash(gh:*)"],
        "deny": ["Read(./.env)", "Edit"],
    }
    proposed.write_text(json.dumps({"permissions": tighter, **NO_AUTO}))
    assert workspace.diff(proposed).loosenings == ()


def test_diff_shows_one_gate_and_sees_it_open_beside_an_engine_in_dry_run(company, tmp_path):
    proposed = tmp_path / "proposed.json"
    proposed.write_text(json.dumps({"permission": {"bash": "deny"}}))
    shown = repr(company({"opencode.json": ASKING}).diff(proposed))
    assert "ask to open" in shown
    assert [word for word in ENGINE_WORDS if word in shown] == []
    rules = [{"match": {"tool": "edit"}, "effect": "deny"}]
    (opened,) = company({"opencode.json": ASKING}, rules=rules).diff(proposed).opened
    assert (opened.before.gate_now, opened.after.gate_now) == ("ask", "open")


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"hooks": {}}, "hook for Bash"),
        ({"disableAllHooks": True}, "hook for Bash"),
        ({"permissions": {"defaultMode": "bypassPermissions"}}, "bypassPermissions"),
    ],
)
def test_diff_tells_of_a_lost_hook_and_of_a_bypass(company, tmp_path, change, word):
    hooks = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "a"}]}]}
    today = {"permissions": {}, "hooks": hooks}
    proposed = tmp_path / "proposed.json"
    proposed.write_text(json.dumps(today | change))
    (loosening,) = company({"settings.json": today}).diff(proposed).loosenings
    assert word in loosening.message


def test_a_voided_file_is_not_ready(company, tmp_path):
    calls = work("claude-code", "Read", {"file_path": "a"})
    workspace = company(settings(), calls=calls)
    assert workspace.check().verdict == "ready"
    proposed = tmp_path / "proposed.json"
    proposed.write_text('{"permissions": {"deny": ["Bash"],}}')
    result = workspace.with_candidate(proposed).check()
    assert result.verdict == "not_ready"
    assert any("trailing comma" in each.message for each in result.reasons)


@pytest.mark.parametrize(
    ("mode", "verdict", "finding"),
    [
        (None, "ready", {"mode-unconfirmed"}),
        ("default", "ready", set()),
        ("auto", "not_ready", {"looser-mode"}),
    ],
)
def test_settings_that_state_no_mode_may_start_in_auto_mode(company, mode, verdict, finding):
    calls = work("claude-code", "Read", {"file_path": "a"}, permission_mode=mode)
    workspace = company({"settings.json": {"permissions": {}}}, calls=calls)
    assert "starts in auto mode" in " ".join(repr(workspace.paths().brief()).split())
    result = workspace.check()
    found = {each.check for each in (*result.reasons, *result.caveats) if "mode" in each.check}
    assert (result.verdict, found) == (verdict, finding)
    path = workspace.with_permission_mode("auto").paths().pair("dev.issues", "dev.leak")
    assert path.gate == "unknown"
    assert "a model answers" in path.deciding_step.sentence


def test_stating_the_mode_settles_it(company, tmp_path):
    calls = work("claude-code", "Read", {"file_path": "a"})
    workspace = company({"settings.json": {"permissions": {"defaultMode": "default"}}}, calls=calls)
    assert "auto mode" not in repr(workspace.paths()) + repr(workspace.check())
    (proposed := tmp_path / "proposed.json").write_text('{"permissions": {}}')
    assert "start in auto mode" in workspace.diff(proposed).loosenings[0].message


def test_an_ask_that_a_hook_may_answer_is_not_proved(company):
    hooks = {"PermissionRequest": [{"hooks": [{"type": "command", "command": "a"}]}]}
    workspace = company(
        {"settings.json": {"permissions": {"deny": ["Bash"]}, "hooks": hooks, **NO_AUTO}}
    )
    assert gate(workspace, "ci") == "unknown"
    assert "PermissionRequest" in repr(workspace.paths())


def test_diff_shows_an_allow_for_any_file_with_one_outside_the_project(company, tmp_path):
    proposed = tmp_path / "proposed.json"
    proposed.write_text(json.dumps({"permissions": {"allow": ["Read"]}, **NO_AUTO}))
    (loosening,) = company(settings()).diff(proposed).loosenings
    assert (loosening.before.effect, loosening.after.effect) == ("ask", "allow")
