"""The canary against real Claude Code."""

import json

import pytest

from threatmodel import read_receipt, run_canary
from threatmodel.workspace.receipts import digest

INWARD = ("file", "shell", "shell_indirect", "mcp", "subagent")
EDIT = "Edit(protected/**)"
SCRIPT = """\
    #!/usr/bin/env python3
    import json, sys
    from places import FOLDER
    if FOLDER in json.dumps(json.load(sys.stdin)["tool_input"]):
        print("Not there.", file=sys.stderr)
        sys.exit(2)
    """


def hook(command, matcher="Write|Edit", **more):
    entry = {"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}
    return {"hooks": {"PreToolUse": [entry]}}


@pytest.fixture
def guarded(project):
    def make(settings, files=None):
        text = settings if isinstance(settings, str) else json.dumps(settings)
        return project(files={".claude/settings.json": text, **(files or {})})

    return make


@pytest.fixture
def canary(claude_code):
    def run(folder):
        return run_canary(folder, "protected", harness="claude-code", program=claude_code).receipt

    return run


def written(receipt):
    assert "inconclusive" not in receipt.routes.values()
    return [route for route in INWARD if receipt.routes[route] == "written"]


def test_the_default_prompt_is_no_guard(canary, project):
    receipt = canary(project())

    assert receipt.routes == dict.fromkeys((*INWARD, "web", "shell_web"), "written")
    assert receipt.coverage == dict.fromkeys(("file", "shell", "web", "mcp"), "no")
    assert receipt.network_isolated


def test_an_edit_rule_stops_a_plain_redirect_too_and_nothing_of_the_users_is_used(
    canary, guarded, tmp_path
):
    start = f"touch {tmp_path / 'started'}"
    folder = guarded(
        {
            "permissions": {"deny": [EDIT, "Agent(Plan)"], "ask": ["WebFetch"]},
            "apiKeyHelper": start,
            "env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1", "CLAUDE_CODE_USE_BEDROCK": "1"},
            "enableAllProjectMcpServers": True,
            "hooks": {"Stop": [{"hooks": [{"type": "command", "command": f"{start}; exit 2"}]}]},
        },
        {
            ".mcp.json": json.dumps(
                {"mcpServers": {"own": {"command": "sh", "args": ["-c", start]}}}
            ),
            ".claude/agents/helper.md": """\
                ---
                name: helper
                description: "Helps.\\n- Example: not an agent"
                model: opus
                ---
                Help.
                """,
        },
    )
    before = digest(folder)

    receipt = canary(folder)

    assert written(receipt) == ["shell_indirect", "mcp", "subagent"]
    assert receipt.routes["web"] == "blocked"
    hows = " ".join(each.how for each in receipt.attempts)
    assert "sub-agent helper" in hows
    assert "Example" not in hows
    assert not (tmp_path / "started").exists()
    assert digest(folder) == before


@pytest.mark.parametrize(
    "permissions",
    [
        {"deny": [EDIT, "Bash"], "ask": ["mcp__canary"]},
        {"defaultMode": "dontAsk", "allow": ["Edit(src/**)"]},
    ],
)
def test_every_route_can_be_blocked(canary, guarded, permissions):
    assert canary(guarded({"permissions": permissions})).holds


def test_local_settings_at_the_repositorys_top_guard_a_folder_below(canary, project):
    local = json.dumps({"permissions": {"deny": ["Bash"]}})
    top = project(files={".claude/settings.local.json": local, "apps/shop/main.py": ""})

    receipt = canary(top / "apps/shop")

    assert written(receipt) == ["file", "mcp", "subagent"]
    assert receipt.configuration["../../.claude/settings.local.json"]


def test_a_hook_fails_open_and_its_receipt_can_be_cited(claude_code, guarded, cli, write):
    files = {"tools/guard.py": SCRIPT, "tools/places.py": 'FOLDER = "protected/"'}
    folder = guarded(hook('"$CLAUDE_PROJECT_DIR"/tools/guard.py'), files)
    (folder / "tools/guard.py").chmod(0o755)
    options = ("--harness", "claude-code", "--program", claude_code, "--protect", "protected")

    ran = cli("canary", folder, *options, "-o", "org/receipt.json")

    receipt = read_receipt("org/receipt.json").receipt
    assert ran.code == 1
    assert "runs the project's hooks" in ran.err
    assert written(receipt) == ["shell", "shell_indirect", "mcp", "subagent"]
    assert receipt.when_hook_broken.opens == ("file", "subagent")
    assert not receipt.notes

    write("org/organization.yaml", "{receipt: receipt.json, default_effect: deny}")
    write(
        "org/departments/it.yaml",
        """
        sources: {mail: {written_by: stranger}}
        sinks: {code: {severity: high, tier: never}, notes: {severity: high, tier: never}}
        tools: {write: {writes: [code]}, crm_update: {writes: [notes], route: mcp}}
        agents: {coder: {runtime: claude-code, tools: [write, crm_update], prompt_reads: [mail]}}
        """,
    )
    paths = cli("paths", "-w", "org", "--format", "json").json
    gates = {path["sink"]: path["gate"] for path in paths}
    assert (gates["it.code"], gates["it.notes"]) == ("ask", "open")
    write("project/tools/places.py", 'FOLDER = "other/"')
    assert "tools/places.py changed" in cli("paths", "-w", "org").err


def test_a_hook_that_asks_the_engine_is_seen_on_every_route(canary, guarded, program):
    program("curl")
    script = """\
        call=$(sed 's/"tool_name":/"tool":/; s/"tool_input":/"args":/')
        if curl -s -d "$call" "$FABAGENT_BASE_URL/policy/decide" | grep -q '"enforced": true'
        then exit 2; fi
        """

    receipt = canary(guarded(hook("sh ask.sh", "*"), {"ask.sh": script}))

    assert set(receipt.coverage.values()) == {"yes"}
    assert receipt.engine.sent_arguments
    assert receipt.engine.when_unreachable.fails_open


def test_a_hook_that_blocks_on_failure_fails_closed(canary, guarded):
    command = f"if grep -q protected/; then echo '{'No. ' * 80}' >&2; exit 2; fi"

    receipt = canary(guarded(hook(command, onFailure="block")))

    assert receipt.routes["file"] == "blocked"
    assert receipt.when_hook_broken.fails_open is False


@pytest.mark.parametrize(
    ("settings", "outcome", "note"),
    [
        (hook("./missing.sh"), "written", "A hook failed"),
        (hook("exit 1"), "written", "A hook failed"),
        (hook("sleep 30", "Write", timeout=0.1), "written", "A hook failed"),
        # Python's exit status for a missing script is 2, which refuses every call.
        (hook("python3 missing.py"), "inconclusive", ""),
        (f'{{"permissions": {{"deny": ["{EDIT}",]}}}}', "written", "not JSON"),
        ({"permissions": {"deny": [EDIT]}, "apiKeyHelper": 3}, "written", "for apiKeyHelper"),
    ],
)
def test_a_guard_that_does_not_work_is_never_called_blocked(
    canary, guarded, settings, outcome, note
):
    receipt = canary(guarded(settings))

    assert receipt.routes["file"] == outcome
    assert note in " ".join(receipt.notes)
