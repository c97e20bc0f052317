"""`check` judges copies of a project's settings, and says when the originals have other rules."""

import json
import shutil

import pytest

import threatmodel as tm
from tests.inventory.test_from_project import denying, home  # noqa: F401

OWN, LOCAL = "shop/.claude/settings.json", "shop/.claude/settings.local.json"
ALLOWING = '{"permissions": {"allow": ["Bash(curl:*)"]}}'


def differing(workspace):
    return [each.message for each in workspace.check().caveats if each.check == "settings-differ"]


@pytest.fixture
def org(write, tmp_path):
    write(OWN, denying("a"))
    write("shop/server.py", "")
    write("shop/.mcp.json", '{"mcpServers": {"own": {"command": "./server.py"}}}')
    write("desk/.claude/settings.json", denying("b"))
    write("home/.claude/settings.json", denying("c"))
    tm.create_from(tmp_path / "org", tmp_path / "shop", tmp_path / "desk")
    return tmp_path / "org"


def test_a_change_that_decides_no_call_is_no_difference(org, write):
    write(OWN, json.dumps({"model": "x", "permissions": {"ask": [], "deny": ["Bash(a:*)"]}}))
    write(LOCAL, "{}")
    assert differing(tm.load(org)) == []


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (OWN, denying("other")),
        (OWN, f"// The harness ignores a file with a comment.\n{denying('a')}"),
        (LOCAL, ALLOWING),
        ("home/.claude/settings.json", ALLOWING),
    ],
)
def test_a_changed_or_new_original_is_named_once(org, write, file, text):
    path = write(file, text)
    (message,) = differing(tm.load(org))
    assert message.startswith(f"{path} has other rules")


def test_an_original_or_a_project_that_is_gone(org, tmp_path):
    (tmp_path / OWN).unlink()
    shutil.rmtree(tmp_path / "desk")
    rules, project = differing(tm.load(org))
    assert "policies/shop/claude-code/project/settings.json are in no file" in rules
    assert "desk is not here" in project


@pytest.mark.parametrize(
    ("harness", "file", "text", "folder"),
    [
        ("claude-code", OWN, ALLOWING, "shop/.claude"),
        ("opencode", "shop/opencode.json", '{"permission": {"bash": "allow"}}', "shop"),
    ],
)
def test_a_change_differs_until_it_is_in_place(write, tmp_path, harness, file, text, folder):
    write(file, text)
    if harness == "claude-code":
        write("home/.claude/settings.json", denying("rm"))
    tm.create_from(org := tmp_path / "org", tmp_path / "shop")
    tm.load(org).fixes().save(candidate := org / "candidates/safer.yaml")
    proposal = tm.load(org).with_candidate(candidate)
    assert differing(proposal) == []
    proposal.export(harness).save(tmp_path / folder)
    assert differing(proposal) == []
    assert len(differing(tm.load(org))) == 1
    proposal.apply()
    assert differing(tm.load(org)) == []
    write(file, text)
    assert len(differing(tm.load(org))) == 1


def test_an_opencode_agent_in_markdown_counts(write, tmp_path):
    write("shop/opencode.json", '{"permission": {"bash": "deny", "edit": "deny"}}')
    write("shop/.opencode/agents/plain.md", "---\ndescription: Reads\n---\nRead.")
    agent = "---\ndescription: Use when: building\npermission:\n  bash: {}\n---\nA private prompt."
    gates = []
    for effect in ("deny", "allow"):
        write("shop/.opencode/agents/builder.md", agent.format(effect))
        tm.create_from(tmp_path / effect, tmp_path / "shop")
        gates.append(tm.load(tmp_path / effect).paths().pair("shop.web", "shop.releases").gate)
    assert gates == ["deny", "open"]
    assert [len(differing(tm.load(tmp_path / each))) for each in ("deny", "allow")] == [1, 0]
    (copy,) = (tmp_path / "allow/policies/opencode/dotdir").iterdir()
    assert json.loads(copy.read_text()) == {"agent": {"builder": {"permission": {"bash": "allow"}}}}
