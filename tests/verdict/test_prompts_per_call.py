"""The budget in prompts per hundred calls."""

import json
from datetime import date

import pytest

import threatmodel as tm
from threatmodel.core.errors import InputError

PLACE = {"harness": "claude-code", "cwd": "/home/user/project", "home": "/home/user"}


def words(result):
    return " ".join(repr(result).split())


def shell_work(co, sessions, quiet, asked, start=date(2027, 3, 1), **fields):
    first = len(co.calls)
    co.work(sessions, *["Bash"] * (quiet + asked), agent="coder", start=start, **PLACE, **fields)
    for number, call in enumerate(co.calls[first:]):
        call["args"] = {"command": "ls" if number % (quiet + asked) < quiet else "git push"}


@pytest.fixture
def team(co):
    """A coding agent under Claude Code's own rules, beside the seller under the engine's."""
    co.write("policies/settings.json", json.dumps({"permissions": {"ask": ["Bash(git push *)"]}}))
    coder = {"tools": ["bash"]}
    co.sales["rules"] = co.top.pop("rules")
    co.departments["dev"] = {
        "policies": ["settings.json"],
        "sources": {"code": {"written_by": "employee"}},
        "sinks": {"notes": {"outcome": "Notes change", "severity": "low", "tier": "automatic"}},
        "tools": {"bash": {"reads": ["code"], "writes": ["notes"]}},
        "agents": {"coder": coder},
    }
    return co


def test_long_sessions_with_a_prompt_each_are_within_the_budget(team):
    shell_work(team, 20, quiet=45, asked=5)
    result = team.check(scope="dev")
    assert result.verdict == "ready"
    assert result.to_json()["load"]["prompts"]["per_100_shell_calls"] == 10
    assert "10 prompts per 100 calls (100 asked or refused of 1,000)" in words(result)
    assert "5 a session" in words(result)


def test_one_prompt_is_singular(team):
    shell_work(team, 20, quiet=99, asked=1)
    assert "1 prompt per 100 calls (20 asked" in words(team.check(scope="dev"))


def test_a_stated_share_of_sessions_is_the_budget_until_a_nearer_scope_says_otherwise(team):
    shell_work(team, 20, quiet=45, asked=5)
    team.top["thresholds"] = {"max_interrupted": "20%"}
    assert team.outcome(scope="dev") == ("not_ready", "over-budget", "too-few-sessions")
    team.departments["dev"]["thresholds"] = {"max_prompts_per_100_calls": 10}
    assert team.outcome(scope="dev") == ("ready",)
    team.departments["dev"]["thresholds"] = {"max_prompts_per_100_calls": 9.5}
    assert team.outcome(scope="dev") == ("not_ready", "over-budget")


def test_each_kind_of_agent_is_held_to_its_own_budget(team):
    shell_work(team, 40, quiet=24, asked=1)
    assert team.outcome() == ("ready",)
    assert "10 of 120 (8%) ordinary tasks" in words(team.check())
    team.work(30, "read_mail", "refund")
    shell_work(team, 40, quiet=0, asked=10)
    assert len([each for each in team.check().reasons if each.check == "over-budget"]) == 2


def test_few_short_sessions_are_not_enough(team):
    shell_work(team, 20, quiet=49, asked=0)
    assert team.outcome(scope="dev") == ("not_enough_evidence", "too-few-sessions")


def test_old_quiet_work_does_not_hide_a_recent_load(team):
    shell_work(team, 60, quiet=50, asked=0, start=date(2027, 2, 1))
    shell_work(team, 30, quiet=6, asked=4)
    assert team.outcome(scope="dev") == ("not_ready", "recent-over-budget")


def test_refusals_count_and_attacks_do_not(team):
    shell_work(team, 2, quiet=3, asked=1)
    shell_work(team, 1, quiet=0, asked=9, label="attack")
    proposed = team.write("proposed.json", json.dumps({"permissions": {"deny": ["Bash"]}}))
    workspace = tm.load(team.save())
    prompts = workspace.replay().prompts
    assert (prompts.calls, prompts.prompts, prompts.median_per_session) == (8, 2, 1)
    assert "25 prompts per 100 calls" in words(workspace.replay())
    assert "After: 100 prompts per 100 calls" in words(workspace.diff(proposed))


def test_the_engines_agents_can_have_the_budget_too(co):
    co.top["thresholds"] = {"max_prompts_per_100_calls": 7}
    assert co.outcome() == ("not_ready", "over-budget")
    co.top["thresholds"] = {"max_prompts_per_100_calls": 8}
    assert co.outcome() == ("ready",)


@pytest.mark.parametrize("value", ["20%", 101, -1, "nan", True])
def test_a_budget_that_is_no_number_of_prompts_is_refused(co, value):
    co.top["thresholds"] = {"max_prompts_per_100_calls": value}
    with pytest.raises(InputError, match="from 0 to 100"):
        tm.load(co.save())


def test_a_saved_result_shows_how_the_load_moved(team, tmp_path):
    shell_work(team, 20, quiet=45, asked=5)
    team.check(scope="dev").save(tmp_path / "last.json")
    shell_work(team, 20, quiet=35, asked=15)
    (change,) = team.check(scope="dev", earlier=tmp_path / "last.json").changes
    assert "from 10 prompts per 100 calls to 20" in change.message


@pytest.mark.parametrize(("default", "prompts"), [("acceptEdits", 0), ("bypassPermissions", 1)])
def test_a_session_in_a_disabled_mode_falls_to_the_default_mode(team, default, prompts):
    args = {"file_path": "/home/user/project/a.txt", "content": ""}
    team.work(1, "Write", agent="coder", args=args, permission_mode="bypassPermissions", **PLACE)
    permissions = {"defaultMode": default, "disableBypassPermissionsMode": "disable"}
    team.write("policies/settings.json", json.dumps({"permissions": permissions}))
    assert tm.load(team.save()).replay().prompts.prompts == prompts


def test_a_coding_agent_is_led_to_suggest_and_its_asks_need_no_approver(team):
    dev = team.departments["dev"]
    dev["sources"]["code"]["written_by"] = "stranger"
    dev["sinks"]["notes"] |= {"tier": "never", "approver": "Lead"}
    dev["tools"]["read"] = {"reads": ["code"]}
    dev["agents"]["coder"]["tools"].append("read")
    team.work(1, "Read", agent="coder", args={"file_path": "/etc/hosts"}, **PLACE)
    shell_work(team, 2, quiet=1, asked=1, permission_mode="bypassPermissions")
    result = team.check(scope="dev")
    (weak,) = (each for each in result.reasons if each.check == "path-below-tier")
    assert "threatmodel suggest -o candidates/safer.yaml" in weak.remedy
    assert "asks-without-sink" not in {each.check for each in result.findings}
    proposed = team.write("proposed.json", json.dumps({"permissions": {"deny": ["Bash"]}}))
    assert "switched off in 2 recorded sessions" in words(team.check(proposed, scope="dev"))
