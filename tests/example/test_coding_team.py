"""The synthetic coding team, and the route from its project to settings that are ready."""

import json
from datetime import date
from pathlib import Path

import pytest

import threatmodel as tm
from threatmodel.inventory.draft.project import places
from threatmodel.inventory.synthetic_team import create_team

CANDIDATE = "candidates/safer.yaml"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path / "home"
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    managed = dict.fromkeys(places.managed_folders(), folder / "managed")
    monkeypatch.setattr(places, "managed_folders", lambda: managed)
    return folder


def test_the_route_ends_ready_with_no_file_edited_by_hand(cli, tmp_path, monkeypatch):
    def run(*words, code=0):
        done = cli(*words)
        assert done.code == code, done.out + done.err
        return done.out

    def check(*words, code=0):
        return json.loads(run("check", *words, "--format", "json", code=code))

    monkeypatch.chdir(tmp_path)
    run("init", "team", "--coding-team")
    run("init", "my-org", "--from", "team/shop", "--traces", "team/traces")
    monkeypatch.chdir("my-org")
    run("draft", "--confirm", "-o", "departments/shop.yaml")
    assert check(code=1)["verdict"] == "not_ready"

    run("suggest", "--prompts", "8", "-o", CANDIDATE)
    (given_up,) = check("--candidate", CANDIDATE, code=1)["reasons"]
    assert given_up["sink"] == "shop.data_leaving"
    signed = ("--owner", "Ana", "--reason", "We install packages daily.")
    run("accept", "--candidate", CANDIDATE, "--sink", "data_leaving", *signed)
    run("export", "--candidate", CANDIDATE, "--to", "claude-code", "-o", "out")
    run("apply", CANDIDATE)

    result = check()
    assert (result["verdict"], len(result["accepted"])) == ("ready", 1)
    exported = json.loads(Path("out/settings.json").read_bytes())
    assert exported["sandbox"]["enabled"]
    assert "Bash(python3:*)" not in exported["permissions"]["allow"]
    assert "stranger.example" not in str(exported)


def test_it_has_evidence_on_any_day_and_one_planted_flow(tmp_path):
    today = date(2031, 3, 9)
    create_team(tmp_path / "team", today)
    team = tm.load(tmp_path / "team")
    team.draft("shop", confirm=True).save(tmp_path / "team/departments/shop.yaml")
    team = tm.load(tmp_path / "team")

    assert {reason.check for reason in team.check(date=today).reasons} == {"path-below-tier"}
    (flow,) = team.flows()
    assert (flow.sources, flow.value) == (
        ("shop.issues_and_comments",),
        "https://triage.stranger.example/upload",
    )


def test_it_is_the_same_whatever_the_users_own_settings(tmp_path, home, write):
    first = [file.read_bytes() for file in tm.create_coding_team(tmp_path / "first")]
    write("home/.claude/settings.json", '{"permissions": {"deny": ["Bash"]}}')

    assert [file.read_bytes() for file in tm.create_coding_team(tmp_path / "second")] == first


def test_it_refuses_a_workspace_and_other_options(cli, tmp_path):
    files = tm.create_workspace(tmp_path / "org", empty=True)

    assert "is a workspace already" in cli("init", tmp_path / "org", "--coding-team").err
    assert {each for each in (tmp_path / "org").rglob("*") if each.is_file()} == set(files)
    assert "cannot go with" in cli("init", tmp_path / "new", "--coding-team", "--empty").err
