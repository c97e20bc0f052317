"""A change to a sandbox's lists splits only some calls again, and must decide as a fresh replay."""

import json
import random

import threatmodel as tm
from threatmodel.policy.languages.claude_code.language import ClaudeCodeLanguage

LINES = [
    *("git push origin", "git  push", "timeout 5 git push", "git status && git push", "ls -l"),
    *("gh pr view 1 | cat", "npm install", "curl https://docs.example/a", "cat .env", "make; ls"),
]
CALLS = [
    *({"tool": "Bash", "args": {"command": line}} for line in LINES),
    *({"tool": "Read", "args": {"file_path": name}} for name in (".env", "a.py")),
    {"tool": "mcp__my_shop__pay", "args": {}},
    {"tool": "my_shop_pay", "args": {}, "harness": "opencode"},
]


def some_settings(chance):
    def some(*items):
        return chance.sample(items, chance.randrange(len(items)))

    allowed = some("Bash(git push:*)", "mcp__my_shop", "WebFetch(domain:docs.example)")
    sandbox = {
        "enabled": True,
        "autoAllowBashIfSandboxed": chance.random() < 0.8,
        "excludedCommands": some("git push:*", "gh *", "*ake", "git status"),
        "network": {"allowedDomains": some("docs.example", "registry.npmjs.org", "github.com")},
    }
    return {"permissions": {"allow": allowed, "deny": some("Read(.env)", "X")}, "sandbox": sandbox}


def replayed(write, settings, traces):
    policy = tm.from_policies(write("settings.json", json.dumps(settings)))
    return policy.replay(traces).rows.drop("file", strict=False).rows()


def calls(write):
    place = {"session": "s", "harness": "claude-code", "cwd": "/home/user/project"}
    return write("calls.jsonl", "\n".join(json.dumps(place | each) for each in CALLS))


def test_kept_splits_decide_as_fresh_ones(write):
    chance, file = random.Random(2), calls(write)
    kept = tm.read_traces(file)
    for settings in (some_settings(chance) for _ in range(25)):
        assert replayed(write, settings, kept) == replayed(write, settings, file), settings


def test_only_the_calls_that_a_list_bears_on_are_split_again(write, monkeypatch):
    kept, again = tm.read_traces(calls(write)), []
    replayed(write, {"sandbox": {"enabled": True}}, kept)
    split = ClaudeCodeLanguage.split_with_key

    def watched(language, call):
        again.append(call.args.get("command"))
        return split(language, call)

    monkeypatch.setattr(ClaudeCodeLanguage, "split_with_key", watched)
    replayed(write, {"sandbox": {"enabled": True, "excludedCommands": ["gh pr view:*"]}}, kept)
    assert list(filter(None, again)) == ["gh pr view 1 | cat"]
