"""What someone meets between a folder of transcripts and a first verdict."""

import json
from pathlib import Path

import pytest

from threatmodel.workspace.load import load_workspace


def denying(match):
    return json.dumps([{"id": "mine", "match": match, "effect": "deny"}])


@pytest.fixture
def transcript(write):
    """Claude Code's hook payloads: one read, and one command."""
    calls = {"Read": {"file_path": "/app/.env"}, "PowerShell": {"command": "ls"}}
    payloads = (
        {
            "session_id": "s",
            "transcript_path": "/home/me/.claude/projects/app/s.jsonl",
            "hook_event_name": "PreToolUse",
            "tool_name": tool,
            "tool_input": args,
            "tool_use_id": f"toolu_{tool}",
        }
        for tool, args in calls.items()
    )
    return write("traces/hooks.jsonl", "\n".join(map(json.dumps, payloads)))


def test_an_empty_workspace_assumes_nothing_of_the_example(cli):
    listed = cli("init", ".", "--empty", "--format", "json").json["files"]

    workspace = load_workspace(".")
    assert set(map(Path, listed)) == {file for file in Path().rglob("*") if file.is_file()}
    assert Path("templates/blank.xlsx").is_file()
    assert not workspace.inventory.departments
    assert not workspace.has_traces
    assert not workspace.warnings
    assert "sees_arguments" not in Path("organization.yaml").read_text(encoding="utf-8")
    assert cli("check", "--format", "json").json["verdict"] == "not_enough_evidence"


def test_a_draft_outside_a_workspace_is_not_passed_over_in_silence(cli, transcript):
    assert "--empty" in cli("draft", transcript, "-o", "departments/it.yaml").err
    assert "departments/ is not read" in cli("check", transcript).err

    assert cli("init", ".", "--empty").code == 0

    assert "is not read" not in cli("check").err
    assert cli("paths", "--format", "json").json
    assert "--empty" not in cli("draft", "--agent", "new", "-o", "departments/hr.yaml").err


def test_a_command_run_below_a_workspace_says_that_it_is_not_used(cli, transcript, monkeypatch):
    cli("init", ".", "--empty")
    monkeypatch.chdir("traces")

    assert "is not used here" in cli("replay", ".").err
    assert "is not used here" not in cli("replay", "-w", "..").err


@pytest.mark.parametrize(
    ("copied", "meant", "advice"),
    [
        ({"tool": "Read"}, {"tool": "read"}, "Write 'read'"),
        ({"tool": "PowerShell"}, {"tool": ["PowerShell", "bash"]}, "Write 'bash'"),
        (
            {"tool": "read", "args": {"file_path": "*.env"}},
            {"tool": "read", "args": {"filePath": "*.env"}},
            "Write 'filePath'",
        ),
    ],
)
def test_replay_warns_of_a_name_copied_from_the_transcript(
    cli, write, transcript, copied, meant, advice
):
    def replay(match):
        policy = write("mine.json", denying(match))
        return cli("replay", transcript, "--policy", policy, "--format", "json")

    missed, caught = replay(copied), replay(meant)

    assert (missed.json["deny"], caught.json["deny"]) == (0, 1)
    assert advice in missed.err
    assert "transcript's name" not in caught.err


def test_an_own_tool_with_a_harness_name_gets_no_warning(cli, write):
    trace = write("own.jsonl", '{"session": "s", "tool": "read_file", "args": {"file_path": "x"}}')
    policy = write("mine.json", denying({"tool": "read_file", "args": {"file_path": "x"}}))

    run = cli("replay", trace, "--policy", policy)
    assert run.code == 0
    assert "transcript's name" not in run.out + run.err


def test_explain_shows_how_a_call_copied_from_a_transcript_is_seen(cli):
    copied = cli("explain", "--tool", "Read", "--arg", "file_path=.env").out

    assert 'rules see the call as: read {"filePath": ".env"}' in copied
    assert "rules see the call" not in cli("explain", "--tool", "read").out


def test_a_scope_s_paths_leave_out_and_count_those_of_other_departments(cli, write):
    cli("init", ".")
    others = len(cli("paths", "--format", "json").json)
    write(
        "departments/service.yaml",
        """
        department: Customer Service
        sources: {letters: {written_by: stranger}}
        sinks: {refunds: {outcome: A false refund, severity: low, tier: confirm}}
        """,
    )

    text = cli("paths", "--scope", "customer service").out

    assert "once switched on for Customer Service" in text
    assert f"has {others} more" in text
    assert "finance.invoices" not in text
    assert "finance.invoices" in cli("paths", "--scope", "customer service", "--all").out


def test_a_policy_that_blocks_every_call_does_not_read_as_interrupting_none(cli, write, transcript):
    policy = write("typo.json", '[{"match": {"tool": "send"}, "effect": "Ask"}]')

    text = cli("replay", transcript, "--policy", policy).out

    assert "These rules block 2 calls in 1 of 1 (100%) sessions, which they cannot check" in text
    assert "interrupt 0" not in text


def test_lint_reports_a_miscased_tool_once(cli, write, transcript):
    policy = write("mine.json", denying({"tool": "Read"}))

    checks = [
        each["check"]
        for each in cli("lint", transcript, "--policy", policy, "--format", "json").json
    ]

    assert "tool-case" in checks
    assert "untranslated-name" not in checks


@pytest.mark.parametrize(
    ("command", "kept"),
    [("inventory", "Gaps"), ("replay", "By rule"), ("paths", "The worst outcomes")],
)
def test_a_brief_answer_opens_as_the_whole_does_and_says_that_there_is_more(cli, command, kept):
    cli("init", ".")

    whole, brief = cli(command).out, cli(command, "--brief").out

    assert brief.splitlines()[:4] == whole.splitlines()[:4]
    assert kept in brief
    assert len(brief) < len(whole) / 2
    assert brief.endswith("Leave out --brief for the rest.\n")
