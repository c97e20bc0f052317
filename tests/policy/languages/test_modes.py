import json

import pytest

import threatmodel as tm
from threatmodel.core.errors import InputError

FILES = {
    "settings.json": '{"permissions": {"deny": ["Bash(git push:*)"]}}',
    "opencode.json": '{"permission": {"bash": "ask"}, "agent": {"reviewer": {}}}',
    "default.rules": 'prefix_rule(pattern=["git", "push"], decision="forbidden")',
    "config.toml": 'approval_policy = "never"',
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    call = {"session": "s", "harness": "codex", "tool": "exec_command"}
    calls = (json.dumps(call | {"args": {"cmd": each}}) for each in ("git push", "rm -f a"))
    (tmp_path / "calls.jsonl").write_text("\n".join(calls))
    return tmp_path


@pytest.mark.parametrize(
    ("file", "typed", "meant"),
    [
        ("settings.json", "acceptedits", "acceptEdits"),
        ("opencode.json", "reviewr", "reviewer"),
        ("default.rules", "never/readonly", "never/read-only"),
    ],
)
def test_a_mistyped_mode_is_refused_and_the_hint_is_accepted(folder, file, typed, meant):
    with pytest.raises(InputError, match=f"not a permission mode of .* Did you mean '{meant}'"):
        tm.replay(folder / "calls.jsonl", folder / file, permission_mode=typed)
    tm.replay(folder / "calls.jsonl", folder / file, permission_mode=meant)


def test_a_scopes_mistyped_mode_is_refused_with_its_line(folder):
    (folder / "policies").mkdir()
    (folder / "settings.json").rename(folder / "policies" / "settings.json")
    (folder / "organization.yaml").write_text("policies: [settings.json]\npermission_mode: plann\n")
    with pytest.raises(InputError, match=r"organization.yaml:2: .* Did you mean 'plan'"):
        tm.load(folder)


def test_codexs_rules_and_config_of_one_layer_are_candidates_together(cli, folder):
    (folder / "old.rules").write_text('prefix_rule(pattern=["git"], decision="allow")')
    replay = ("replay", folder / "calls.jsonl", "--policy", folder / "old.rules", "--format=json")
    assert json.loads(cli(*replay).out)["deny"] == 0
    both = ("--candidate", folder / "default.rules", "--candidate", folder / "config.toml")
    assert json.loads(cli(*replay, *both).out)["deny"] == 2
