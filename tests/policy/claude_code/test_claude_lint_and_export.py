import json

import pytest

from threatmodel.core.errors import InputError
from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.languages.claude_code.language import ClaudeCodeLanguage
from threatmodel.policy.wishes import Wish

HERE = Context("claude-code", "/home/user/project", "/home/user")
CLAUDE = ClaudeCodeLanguage()


def findings(settings, **permissions):
    policy, rules = settings(**permissions)
    return list(rules.language.check([policy], rules))


def effect_of(rules, witness):
    return decide_call(rules, Call(witness["tool"], witness["args"], context=HERE)).effect


@pytest.mark.parametrize(
    ("dead", "mended"),
    [
        ("Write(docs/**)", "Edit(docs/**)"),
        ("Read(/home/user/.ssh/**)", "Read(//home/user/.ssh/**)"),
        ("Read($HOME/.aws/**)", "Read(~/.aws/**)"),
        ("Read(*.{pem,key})", "Read(*.pem)"),
        ("Bash(rm -rf /:*)", "Bash(rm -rf /*)"),
        ("Bash(git:* push)", "Bash(git *push)"),
        ("bash(make:*)", "Bash(make:*)"),
        ("Bash(make", "Bash(make)"),
        ("WebFetch(https://a.test/*)", "WebFetch(domain:a.test)"),
    ],
)
def test_a_dead_deny_has_a_witness_that_the_mended_rule_stops(settings, dead, mended):
    (found,) = findings(settings, deny=[dead])
    assert (found.check, found.severity) == ("never-matches", "high")
    assert mended in found.remedy
    assert effect_of(settings(deny=[dead])[1], found.witness) != "deny"
    assert effect_of(settings(deny=[mended])[1], found.witness) == "deny"


@pytest.mark.parametrize(
    ("permissions", "checks"),
    [
        ({"allow": ["Bash(npm test)", "Edit(src/**)", "mcp__a__*"], "ask": ["Bash(rm *)"]}, []),
        ({"allow": ["Bash(gh pr view *)"], "ask": ["Bash(gh *)"]}, ["shadowed-rule"]),
        ({"allow": ["Edit(.claude/**)"]}, ["shadowed-rule"]),
        ({"allow": ["Bash(python3:*)"]}, ["runs-any-program"]),
        ({"allow": ["Write"], "deny": ["Edit"]}, ["evaded-deny"]),
        ({"deny": ["Read(.env)", "Read(secrets/**)"]}, ["evaded-deny"]),
        ({"defaultMode": "bypassPermissions"}, ["never-matches"]),
    ],
)
def test_other_mistakes(settings, permissions, checks):
    assert [each.check for each in findings(settings, **permissions)] == checks


def test_an_evaded_deny_is_mended(settings):
    rules = {"allow": ["Bash(git *)"], "deny": ["Bash(git push:*)"]}
    found = findings(settings, **rules)[-1]
    assert found.witness["args"] == {"command": "git -C . push"}
    assert "Bash(git -* push*)" in found.remedy
    assert effect_of(settings(deny=["Bash(git -* push*)"])[1], found.witness) == "deny"


def test_export_keeps_the_rest_of_a_file_and_says_what_it_could_not_write():
    existing = json.dumps({"hooks": {"Stop": []}, "permissions": {"deny": ["WebSearch"]}})
    tainted = Wish("ask", "github_merge", only_tainted=True)
    unsayable = Wish("allow", "webfetch", (("url", "https://a.test/docs/*"),))
    wishes = [
        Wish("allow", "bash", (("command", ("npm test", "npm test *")),)),
        Wish("deny", ("edit", "write"), (("filePath", "*.github/*"),)),
        Wish("deny", "read", (("filePath", "*.env"),)),
        tainted,
        unsayable,
    ]
    written = CLAUDE.grant(wishes, existing)
    assert json.loads(written.text) == {
        "hooks": {"Stop": []},
        "permissions": {
            "allow": ["Bash(npm test *)"],
            "ask": ["mcp__github__merge"],
            "deny": ["WebSearch", "Edit(//**/*.github/**)", "Read(//**/*.env)"],
        },
    }
    assert [wish for wish, _ in written.unsaid] == [tainted, unsayable]
    assert CLAUDE.grant(wishes, written.text).text == written.text


def test_export_leaves_a_voided_file_alone():
    with pytest.raises(InputError, match="trailing comma"):
        CLAUDE.grant([], '{"permissions": {},}')


def test_rules_survive_a_trip_through_wishes(settings):
    _, rules = settings(deny=["Bash(git push *)", "mcp__a__drop", "Edit(docs/**)"])
    wishes, _ = rules.language.wishes(rules)
    _, again = settings(**json.loads(CLAUDE.grant(wishes, None).text)["permissions"])
    calls = [
        ("Bash", {"command": "git push"}),
        ("mcp__a__drop", {}),
        ("Write", {"file_path": "docs/a"}),
    ]
    assert {effect_of(again, {"tool": tool, "args": args}) for tool, args in calls} == {"deny"}
