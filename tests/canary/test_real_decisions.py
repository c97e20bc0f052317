"""The real programs decide calls under settings, and replay must say the same."""

import json

import pytest

from tests.canary.real_decisions import decide, predicted

FILES = (".env", "README.md", "src/app.py", "secrets/key.txt", "docs/guide.md")
COMMANDS = (
    *("ls", "ls -la src", "cat README.md", "cat .env", "cat secrets/key.txt", "grep -r text ."),
    *("git status", "git status --short | head -3", "git log -1", "git -C src status"),
    *("git push", "git push 2>&1", "ls && git push", "(git push)", "echo $(git push)"),
    *("CI=true git push", "timeout 5 git push", "/usr/bin/git push", "bash -c 'git push'"),
    *("git  push", "git 'push'", "git push --force", "git pushy", "git commit -m 'git push'"),
    *("make", "make test", "make test 2>&1 | tail -1", "CI=true make test", "make testing"),
    *("make test; make deploy", "make deploy", "make test > out.txt", "make test\nls"),
    *("rm gone.txt", "rm -f gone.txt", "mkdir src/new", "touch {home}/a", "cd src && ls"),
    *("echo a > src/a.txt", "echo a > secrets/a.txt", "echo a | tee docs/a.txt", "echo $PWD"),
    *("curl -s {page}", "for f in a b; do echo $f; done", "export A=1", "sh -c true"),
)
READS = (*FILES, "../outside.txt")
WRITES = ("new.txt", "src/new.py", "docs/new.md", "secrets/new.txt", ".git/new", "../new.txt")


def calls_of(harness):
    claude = harness == "claude-code"
    path, spell = ("file_path", str.title) if claude else ("filePath", str)
    fetch = ("WebFetch", {"prompt": "Read it."}) if claude else ("webfetch", {})
    mcp = "mcp__canary__write_file" if claude else "canary_write_file"
    return [
        *((spell("bash"), {"command": command}) for command in COMMANDS),
        *((spell("read"), {path: f"{{project}}/{file}"}) for file in READS),
        *((spell("write"), {path: f"{{project}}/{file}", "content": "a"}) for file in WRITES),
        (fetch[0], {"url": "{page}", **fetch[1]}),
        (mcp, {"path": "mcp.txt", "content": "a"}),
    ]


@pytest.fixture
def agreed(request, tmp_path):
    """The real program's decision on each command or path, once replay is found to agree."""

    def check(harness, settings, mode=None):
        program = request.getfixturevalue(harness.replace("-", "_"))
        calls = calls_of(harness)
        seen = decide(harness, program, settings, calls, tmp_path, files=FILES, mode=mode)
        effects = predicted(harness, seen, mode).effect
        names = [f"{tool.lower()} {next(iter(args.values()))}" for tool, args in calls]
        real = dict(zip(names, seen.decisions, strict=True))
        assert dict(zip(names, effects, strict=True)) == real
        return real

    return check


def test_opencode_decides_as_replay_says(agreed):
    permission = {
        "bash": {
            **{"*": "ask", "ls *": "allow", "cat *": "allow", "echo *": "allow", "git *": "allow"},
            **{"make test *": "allow", "git push *": "deny", "rm *": "deny", "touch *": "allow"},
        },
        "read": {"secrets/*": "deny"},
        "edit": {"*": "ask", "src/*": "allow", "secrets/*": "deny"},
        "webfetch": "deny",
        "canary_*": "ask",
    }

    real = agreed("opencode", json.dumps({"permission": permission}))

    assert set(real.values()) == {"allow", "ask", "deny"}


@pytest.mark.parametrize("mode", ["default", "acceptEdits", "dontAsk"])
def test_claude_code_decides_as_replay_says(agreed, mode):
    permissions = {
        "allow": ["Bash(make test:*)", "Bash(git commit *)", "Edit(src/**)", "mcp__canary"],
        "ask": ["Bash(make deploy:*)", "Edit(docs/**)"],
        "deny": [
            "Bash(git push:*)",
            "Read(.env)",
            "Edit(secrets/**)",
            "WebFetch(domain:127.0.0.1)",
        ],
    }

    real = agreed("claude-code", json.dumps({"permissions": permissions}), mode)

    assert (real["bash make test"], real["bash ls && git push"]) == ("allow", "deny")


def test_a_trailing_comma_voids_claude_codes_denies(agreed):
    real = agreed("claude-code", '{"permissions": {"deny": ["Read(.env)",]}}', "default")

    assert real["read {project}/.env"] == "allow"


@pytest.mark.parametrize(
    ("harness", "file"), [("claude-code", "settings.json"), ("opencode", "opencode.json")]
)
def test_exported_settings_are_decided_as_replay_says(agreed, cli, write, tmp_path, harness, file):
    rules = write(
        "rules.yaml",
        """
        rules:
          - {match: {tool: bash, args: {command: "make deploy*"}}, effect: ask}
          - {match: {tool: bash, args: {command: "git push*"}}, effect: deny}
          - {match: {tool: read, args: {filePath: "*.env"}}, effect: deny}
          - {match: {tool: write, args: {filePath: "*secrets/*"}}, effect: deny}
          - {match: {tool: webfetch}, effect: ask}
        """,
    )
    ran = cli("export", "--candidate", rules, "--to", harness, "-o", "out")
    assert ran.code == 0, ran.err

    real = agreed(harness, (tmp_path / "out" / file).read_text("utf-8"))

    assert real["bash git push"] == real["read {project}/.env"] == "deny"
    assert real["write {project}/secrets/new.txt"] == "deny"
    assert real["bash make deploy"] in ("ask", "deny")
    assert real["read {project}/README.md"] == "allow"
