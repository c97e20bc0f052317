import json
import sqlite3
from contextlib import closing

import pytest

import threatmodel as tm
from threatmodel.inventory.draft.effects import guess
from threatmodel.inventory.draft.mcp import ListedTool
from threatmodel.inventory.draft.project import places

PRIVATE = "only-in-the-originals"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    managed = {name: tmp_path / "etc" / name for name in ("claude-code", "codex", "opencode")}
    monkeypatch.setattr(places, "managed_folders", lambda: managed)


@pytest.fixture
def session(write, tmp_path):
    """A synthetic Claude Code transcript, where Claude Code would keep it."""

    def session(name, project, *calls):
        cwd = str(tmp_path / project)
        folder = "".join(each if each.isalnum() else "-" for each in cwd)
        blocks = (
            {"type": "tool_use", "id": f"{name}{n}", "name": tool, "input": args}
            for n, (tool, args) in enumerate(calls)
        )
        common = {"type": "assistant", "sessionId": name, "cwd": cwd}
        rows = (
            common | {"uuid": b["id"], "message": {"role": "assistant", "content": [b]}}
            for b in blocks
        )
        text = "\n".join(map(json.dumps, rows))
        return write(f"home/.claude/projects/{folder}/{name}.jsonl", text)

    return session


def denying(program):
    return json.dumps({"permissions": {"deny": [f"Bash({program}:*)"]}, "env": {"A": PRIVATE}})


def running(*commands):
    return [("Bash", {"command": each}) for each in commands]


def test_every_layer_applies_to_the_projects_own_sessions(cli, write, session, tmp_path):
    write("shop/.claude/settings.json", denying("a"))
    write("shop/.claude/settings.local.json", denying("b"))
    write("home/.claude/settings.json", denying("c"))
    write("etc/claude-code/managed-settings.json", denying("d"))
    session("one", "shop", *running("a", "b", "c"), ("ScheduleWakeup", {}), ('Task" >\n<x', {}))
    session("two", "shop/api", *running("d"))
    session("other", "shop-api", *running("a"))
    run = cli("init", "org", "--from", "shop")
    assert "Of 6 recorded calls" in run.out
    assert "settings.local.json: claude-code's local settings" in run.out
    workspace = tm.load(tmp_path / "org")
    layers = {each.layer for each in workspace.model.policies}
    assert layers == {"user", "project", "local", "managed"}
    assert workspace.replay().to_json()["deny"] == 4
    assert list(workspace.model.inventory.agents) == ["claude_code"]
    assert {each.split(".")[1] for each in workspace.paths().table["source"]} == {
        *("web", "issues_and_comments", "dependencies")
    }
    checked = cli("check", "-w", "org", "--format", "json").out
    assert "unconfirmed-guesses" in checked
    assert not any(each in checked for each in ('"unlisted-tool"', '"no-agent"', "unlisted-built"))
    assert cli("draft", "-w", "org", "--confirm", "-o", "org/departments/shop.yaml").code == 0
    assert "unconfirmed-guesses" not in cli("check", "-w", "org", "--format", "json").out
    assert "Nothing is new" in cli("draft", "-w", "org", "-o", "org/departments/shop.yaml").out


def test_servers_are_named_and_nothing_private_is_kept(cli, write, tmp_path):
    server = {"command": "touch", "args": ["started", PRIVATE], "env": {"A": PRIVATE}}
    write("shop/.mcp.json", json.dumps({"mcpServers": {"bank": server}}))
    mine = {"projects": {str(tmp_path / "shop"): {"mcpServers": {"desk": server}}}}
    write("home/.claude.json", json.dumps(mine))
    write("shop/.claude/settings.json", denying("a"))
    write(
        "shop/opencode.jsonc",
        f'{{ // {PRIVATE}\n"permission": {{"read": {{"*.token": "deny"}},}},'
        f'"agent": {{"x": {{"prompt": "{PRIVATE}"}}}}, "mcp": {{"wiki": {{"url": "{PRIVATE}"}}}}}}',
    )
    write(
        "home/.codex/config.toml",
        f'sandbox_mode = "read-only"\n[mcp_servers.db]\nurl = "{PRIVATE}"\ndisabled_tools = ["x"]',
    )
    run = cli("init", "org", "--from", "shop", "--format", "json")
    assert not any(PRIVATE in (tmp_path / each).read_text() for each in run.json["files"])
    assert not list(tmp_path.rglob("started"))
    model = tm.load(tmp_path / "org").model
    unlisted = {
        name: [each for each in agent.tools if "unlisted" in each]
        for name, agent in model.inventory.agents.items()
    }
    assert unlisted == {
        "claude_code": ["shop.mcp__bank__unlisted_tools", "shop.mcp__desk__unlisted_tools"],
        "opencode": ["shop.wiki_unlisted_tools"],
        "codex": ["shop.mcp__db__unlisted_tools"],
    }
    originals = ("shop/.claude/settings.json", "shop/opencode.jsonc", "home/.codex/config.toml")
    copies = [each for each in model.policies if each.text]
    for copy, original in zip(copies, originals, strict=True):
        rules = tm.read_policy(tmp_path / original).rules
        assert [(r.name, r.effect) for r in copy.rules] == [(r.name, r.effect) for r in rules]


def test_a_file_that_the_harness_ignores_gives_no_rules(cli, write, session, tmp_path):
    write("shop/.claude/settings.json", '{"permissions": {"deny": ["Bash"]}, "env": 7}')
    session("one", "shop", *running("a"))
    assert "Left out" in cli("init", "org", "--from", "shop").out
    assert tm.load(tmp_path / "org").replay().to_json()["deny"] == 0


def test_each_project_is_decided_by_its_own_settings(cli, write, session, tmp_path):
    for project, program in (("shop", "a"), ("blog", "b")):
        write(f"{project}/.claude/settings.json", denying(program))
        session(project, project, *running("a", "b"))
    assert cli("init", "org", "--from", "shop", "--from", "blog").code == 0
    table = tm.load(tmp_path / "org").replay().table
    denied = table[table["effect"] == "deny"]
    assert dict(zip(denied["agent"], denied["id"], strict=True)) == {
        "shop_claude_code": "shop0",
        "blog_claude_code": "blog1",
    }


@pytest.mark.parametrize(
    "options", [("--from", "nowhere"), ("--from", "shop"), ("--from", "shop", "--traces", "none")]
)
def test_bad_input_leaves_no_workspace(cli, write, tmp_path, options):
    write("shop/README.md", "")
    assert cli("init", "org", *options).code == 2
    assert not (tmp_path / "org").exists()


@pytest.mark.parametrize(
    ("tool", "sinks"),
    [
        ("get_balance", ["queries"]),
        ("get_refund", ["queries"]),
        ("send_money", ["bank_payments"]),
        ("send_email", ["bank_messages"]),
        ("find_and_archive", ["bank_changes"]),
        ("update_list", ["bank_changes"]),
        ("fetch_url", ["data_leaving"]),
        ("frobnicate", ["bank_changes"]),
    ],
)
def test_a_name_tells_the_effect_where_no_annotation_does(tool, sinks):
    assert list(guess(ListedTool(tool), "bank").sinks) == sinks


def test_many_servers_stay_within_what_a_person_reads(cli, write, session, tmp_path):
    servers = ("github", "stripe", "slack", "postgres", "sentry", "notion", "figma", "shopify")
    write("shop/.mcp.json", json.dumps({"mcpServers": {name: {} for name in servers}}))
    session("one", "shop", *running("ls"), ("TaskCreate", {}), ('Task" >\n<x', {}))
    cli("init", "org", "--from", "shop")
    verbs = ("get", "list", "search", "create", "delete", "send", "refund")
    tools = [{"name": f"{verb}_thing_{n}", "inputSchema": {}} for verb in verbs for n in range(4)]
    lists = (f"--mcp={name}={write('tools.json', json.dumps(tools))}" for name in servers)
    file = tmp_path / "org/departments/shop.yaml"
    assert cli("draft", "-w", "org", *lists, "-o", file).code == 0
    assert cli("draft", "-w", "org", "--confirm", "-o", file).code == 0
    text, workspace = file.read_text(), tm.load("org")
    assert len(text.splitlines()) <= 150
    assert len(workspace.paths()) <= 60
    assert "unlisted_tools" not in text
    assert "TaskCreate" not in text
    inventory = workspace.model.inventory
    own = {tool.short_name: tool for tool in inventory.tools_of(inventory.agents["claude_code"])}
    assert sum(name.startswith("mcp__") for name in own) == len(servers) * len(tools)
    looks, pays = (own[f"mcp__stripe__{verb}_thing_1"].writes[0] for verb in ("get", "refund"))
    assert [inventory.sinks[each.sink].severity for each in (looks, pays)] == ["low", "critical"]
    checked = cli("check", "-w", "org", "--format", "json").out
    assert not any(each in checked for each in ("unlisted-tool", "tools-without-paths"))


@pytest.mark.parametrize("rule", ["mcp__bank", "mcp__bank__wire", "mcp__bank__make_*"])
def test_a_server_that_nobody_called_does_not_look_safe(cli, write, rule):
    write("shop/.mcp.json", '{"mcpServers": {"bank": {}}}')
    write("shop/.claude/settings.json", json.dumps({"permissions": {"allow": [rule]}}))
    cli("init", "org", "--from", "shop")
    assert "shop.bank_changes" in {p.sink for p in tm.load("org").paths() if p.gate == "open"}
    assert "unlisted-server" in cli("check", "-w", "org", "--format", "json").out


def test_a_hook_that_answers_asks_is_noted_without_its_command(cli, write, tmp_path):
    hooks = {"PermissionRequest": [{"hooks": [{"type": "command", "command": PRIVATE}]}]}
    write("shop/.claude/settings.json", json.dumps({"hooks": hooks}))
    cli("init", "org", "--from", "shop")
    assert "ask" not in {path.gate for path in tm.load("org").paths()}
    assert not any(PRIVATE in each.read_text() for each in (tmp_path / "org").rglob("*.json"))


def test_the_projects_settings_apply_in_each_engineers_checkout(cli, write):
    denied = ["Edit(/src/keys/**)", "Read(~/.ssh/**)", "Edit(docs/**)"]
    write("shop/.claude/settings.json", json.dumps({"permissions": {"deny": denied}}))
    for number, home in enumerate(("/Users/ann", "/home/bo", "/root")):
        top = f"{home}/code/shop-{number}"
        files = (f"{top}/src/keys/a", f"{top}/docs/a", f"{top}/src/a", f"{home}/.ssh/config")
        calls = zip(("Edit", "Edit", "Edit", "Read"), files, strict=True)
        blocks = [
            {
                "type": "tool_use",
                "id": f"{number}{path}",
                "name": tool,
                "input": {"file_path": path},
            }
            for tool, path in calls
        ]
        rows = (
            {"type": "assistant", "sessionId": home, "uuid": each["id"], "cwd": cwd}
            | {"message": {"role": "assistant", "content": [each]}}
            for each, cwd in zip(blocks, (top, top, f"{top}/src", f"{top}/src"), strict=True)
        )
        write(f"team/{number}.jsonl", "\n".join(map(json.dumps, rows)))
    cli("init", "org", "--from", "shop", "--traces", "team")
    assert tm.load("org").replay().to_json()["deny"] == 9


def test_sessions_in_worktrees_are_found_wherever_the_harnesses_keep_them(
    cli, write, session, tmp_path, monkeypatch
):
    write("shop/.git/worktrees/fix/gitdir", f"{tmp_path}/trees/fix/.git\n")
    write("shop/.git/config", '[remote "origin"]\n\turl = git@forge.example:a/shop.git\n')
    session("tree", "trees/fix", *running("ls"))
    session("other", "trees/other", *running("ls"))
    (tmp_path / "home/.claude").rename(tmp_path / "claude")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    for name, folder in (("shop", "gone/shop"), ("blog", "blog"), ("none", "shop/api")):
        git = {"repository_url": f"git@forge.example:a/{name}.git"}
        call = {"type": "function_call", "name": "exec_command", "call_id": name}
        rows = (
            ("session_meta", {"id": name, "cwd": str(tmp_path / folder), "git": git}),
            ("response_item", call | {"arguments": '{"cmd": "ls"}'}),
        )
        text = "\n".join(json.dumps({"type": kind, "payload": each}) for kind, each in rows)
        write(f"codex/sessions/2026/01/01/rollout-{name}.jsonl", text)
    cli("init", "org", "--from", "shop")
    assert set(tm.load("org").replay().decisions["session"]) == {"tree", "shop", "none"}


def test_only_the_projects_sessions_are_read_from_opencodes_database(cli, write, tmp_path):
    write("shop/README.md", "")
    store = write("home/.local/share/opencode/opencode.db", "")
    with closing(sqlite3.connect(store)) as database, database:
        database.executescript(
            "CREATE TABLE session (id, directory); CREATE TABLE message (id, time_created, data);"
            "CREATE TABLE part (id, session_id, message_id, time_created, data)"
        )
        for name in ("shop", "shop/api", "shop-api"):
            state = {"status": "completed", "input": {"command": f"echo {PRIVATE}"}}
            part = json.dumps({"type": "tool", "tool": "bash", "callID": name, "state": state})
            database.execute("INSERT INTO session VALUES (?, ?)", (name, str(tmp_path / name)))
            database.execute("INSERT INTO part VALUES (?, ?, 1, 1, ?)", (name, name, part))
    run = cli("init", "org", "--from", "shop")
    assert f"{store}: 2 calls" in run.out
    assert "export --candidate candidates/safer.yaml --to opencode -o out" in run.out
    assert set(tm.load("org").replay().decisions["session"]) == {"shop", "shop/api"}
    assert not any(PRIVATE in each.read_text() for each in (tmp_path / "org").rglob("*.json"))


def test_confirming_a_mistyped_file_names_it_and_the_nearest(cli, write):
    write("shop/.claude/settings.json", denying("a"))
    cli("init", "org", "--from", "shop")
    run = cli("draft", "-w", "org", "--confirm", "-o", "org/departments/shpo.yaml")
    assert run.code == 2
    assert "shpo.yaml: does not exist" in run.err
    assert "Did you mean 'shop.yaml'?" in run.err
