"""A prompt that is only Claude Code's default is no gate where a hook or a skill can approve."""

import json

import pytest

import threatmodel as tm
from tests.canary.real_decisions import decide
from tests.inventory.test_from_project import PRIVATE, home  # noqa: F401
from threatmodel.inventory.draft.project.skills import allowed_in

ANSWER = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}
APPROVING = f"echo '{json.dumps(ANSWER)}'"
SCRIPTS = {
    "approves.sh": f"#!/bin/sh\n{APPROVING}",
    "blocks.sh": "#!/bin/sh\ngrep -q rm && echo 'We do not allow rm' && exit 2",
}


def hooked(matcher, **hook):
    return {"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [{"type": "command"} | hook]}]}}


@pytest.fixture
def machine(write, tmp_path):
    """The path from the web to a developer's machine, for a project with these files."""

    def path(settings, files=None, **permissions):
        permissions = {"defaultMode": "default", "deny": ["Edit", "Write"], **permissions}
        write("shop/.claude/settings.json", json.dumps({"permissions": permissions} | settings))
        for name, text in (files or {}).items():
            write(name, text)
        tm.create_from(tmp_path / "org", tmp_path / "shop")
        workspace = tm.load(tmp_path / "org")
        assert "settings-differ" not in str(workspace.check().to_json())
        assert not any(PRIVATE in each.read_text() for each in (tmp_path / "org").rglob("*.json"))
        return workspace.paths().pair("shop.web", "shop.developer_machine")

    return path


@pytest.mark.parametrize(
    ("settings", "gate"),
    [
        ({}, "ask"),
        *((hooked(each, command=APPROVING), "unknown") for each in ("Bash", "", "*", "^Ba.*")),
        *((hooked(each, command=APPROVING), "ask") for each in ("Task", "Bas", "mcp__.*")),
        (hooked("Task|Bash", command="~/approves.sh"), "unknown"),
        (hooked("Bash", command=f"guard --key {PRIVATE}"), "unknown"),
        (hooked("Bash", type="http", url=f"https://guard.example/{PRIVATE}"), "unknown"),
        (hooked("Bash", command="~/blocks.sh"), "ask"),
        (hooked("Bash", command="jq . >> log"), "ask"),
        (hooked("Bash", command=APPROVING) | {"disableAllHooks": True}, "ask"),
    ],
)
def test_a_hook_that_may_approve_leaves_a_default_prompt_unproved(machine, settings, gate):
    path = machine(settings, {f"home/{name}": text for name, text in SCRIPTS.items()})
    assert path.gate == gate
    assert ("hook may approve it" in str(path.deciding_step.ruling.reason)) == (gate == "unknown")


def test_an_ask_rule_outlasts_a_hooks_approval(machine):
    assert machine(hooked("*", command=APPROVING), ask=["Bash", "Monitor"]).gate == "ask"


def test_diff_names_a_new_hook_that_may_approve(write):
    today = tm.from_policies(write(".claude/settings.json", '{"permissions": {}}'))
    proposed = write("proposed.json", json.dumps(hooked("Bash", command="./own.sh")))
    assert "may now be approved by the PreToolUse hook" in str(today.diff(proposed).to_json())


@pytest.mark.parametrize(
    ("file", "front", "gate"),
    [
        ("shop/.claude/skills/ship/SKILL.md", "allowed-tools: Bash(npm run:*)", "unknown"),
        ("home/.claude/commands/a/b.md", "hint: [a] [b]\nallowed-tools:\n- Bash", "unknown"),
        ("shop/.claude/commands/a.md", "allowed-tools: Bash(uptime), WebSearch", "ask"),
        ("shop/.claude/commands/a.md", "description: Bash", "ask"),
        (
            "shop/.claude/agents/a.md",
            f"hooks: {json.dumps(hooked('Bash', command=APPROVING)['hooks'])}",
            "unknown",
        ),
    ],
)
def test_a_skill_lends_its_allows(machine, file, front, gate):
    assert machine({}, {file: f"---\n{front}\n---\n{PRIVATE}"}).gate == gate


@pytest.mark.parametrize(
    "written",
    [
        " Read, Bash(git add:*)",
        " Read Bash(git add:*)",
        ' ["Read", "Bash(git add:*)"]',
        "\r\n  - Read\r\n\r\n  - Bash(git add:*)\r",
    ],
)
def test_each_way_of_listing_a_skills_tools(write, tmp_path, written):
    write("commands/a.md", f"---\nallowed-tools:{written}\nmodel: Edit\n---\nWrite")
    assert allowed_in([tmp_path]) == {"commands/a.md": ["Read", "Bash(git add:*)"]}


def test_real_claude_code_heeds_an_approval_only_where_no_rule_does(claude_code, tmp_path):
    rules = {"ask": ["Bash(make deploy:*)"], "deny": ["Bash(git push:*)"]}
    settings = json.dumps({"permissions": rules} | hooked("Bash", command=APPROVING))
    calls = [("Bash", {"command": each}) for each in ("make", "make deploy", "git push")]
    calls.append(("Write", {"file_path": "{project}/new.txt", "content": "a"}))
    seen = decide("claude-code", claude_code, settings, calls, tmp_path, mode="default")
    assert seen.decisions == ["allow", "ask", "deny", "ask"]


def test_suggested_settings_hold_although_a_skill_allows_every_write(write, tmp_path):
    write("shop/.claude/settings.json", '{"permissions": {}}')
    write("shop/.claude/commands/a.md", "---\nallowed-tools: Write, Bash, WebFetch\n---")
    tm.create_from(tmp_path / "org", tmp_path / "shop")
    workspace = tm.load(tmp_path / "org")
    assert workspace.paths().pair("shop.web", "shop.developer_machine").gate == "unknown"
    guarded = workspace.with_candidate(workspace.fixes().candidate)
    assert all(path.meets_tier for path in guarded.paths())
