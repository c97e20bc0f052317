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


def test_denies_that_one_spelling_gets_past_share_a_finding_whose_rules_mend_all(settings):
    deny = ["Bash(git push:*)", "Bash(git reset --hard:*)", "Bash(git clean:*)"]
    found = findings(settings, allow=["Bash(git:*)"], deny=deny)
    (evaded,) = (each for each in found if each.check == "evaded-deny")
    mended = ["Bash(git -* push*)", "Bash(git -* reset --hard*)", "Bash(git -* clean*)"]
    assert all(rule in evaded.message for rule in deny)
    assert all(rule in evaded.remedy for rule in mended)
    again = findings(settings, allow=["Bash(git:*)"], deny=deny + mended)
    assert [f for f in again if f.check == "evaded-deny" and f.severity != "low"] == []


@pytest.mark.parametrize(
    ("rule", "remedy"),
    [
        ("Bash(git log:*)", "Remove it: Claude Code allows the forms of `git log`"),
        ("Bash(python3:*)", "such as Bash(python3 -m pytest)"),
        ("Bash(curl:*)", "Move Bash(curl:*) to ask"),
        ("Bash(bash)", "Move Bash(bash) to ask"),
    ],
)
def test_an_allow_that_runs_any_program_is_told_what_to_write(settings, rule, remedy):
    (found,) = findings(settings, allow=[rule])
    assert found.check == "runs-any-program" and remedy in found.remedy
    assert effect_of(settings(allow=[rule])[1], found.witness) == "allow"


def test_a_prefix_misses_the_scripts_that_go_on_with_a_colon(settings):
    (found,) = findings(settings, allow=["Bash(npm run test:*)"])
    assert found.witness["args"]["command"] == "npm run test:unit"
    assert "Bash(npm run test*)" in found.remedy
    assert effect_of(settings(allow=["Bash(npm run test*)"])[1], found.witness) == "allow"
    assert findings(settings, allow=["Bash(npm run test:*)", "Bash(npm run test*)"]) == []
