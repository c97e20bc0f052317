import pytest

from threatmodel.policy.call import Context
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.proofs.harm import Harm
from threatmodel.rules.diff.proofs import is_looser, looser_ways

SHELL = Harm(shell=True)
OUTWARD = Harm(destination=(("url",), "url"))


def files(*globs):
    return Harm(when=(("filePath", globs),))


@pytest.mark.parametrize(
    ("permissions", "tool", "harm", "effect"),
    [
        ({}, "bash", SHELL, "ask"),
        ({"allow": ["Bash(python3:*)"]}, "bash", SHELL, "allow"),
        ({"allow": ["Bash(ls *)", "Bash(cat:*)"]}, "bash", SHELL, "ask"),
        ({"allow": ["Bash(python3:*)"], "ask": ["Bash"]}, "bash", SHELL, "ask"),
        ({"allow": ["Bash(python3:*)"], "deny": ["Bash"]}, "bash", SHELL, "deny"),
        ({"defaultMode": "dontAsk"}, "bash", SHELL, "deny"),
        ({"defaultMode": "bypassPermissions"}, "bash", SHELL, "allow"),
        ({"sandbox": {"enabled": True, "autoAllowBashIfSandboxed": False}}, "bash", SHELL, "ask"),
        ({"sandbox": {"enabled": True, "autoAllowBashIfSandboxed": True}}, "bash", SHELL, "allow"),
        ({}, "write", Harm(), "ask"),
        ({"defaultMode": "acceptEdits"}, "write", files(".github/*"), "allow"),
        ({"defaultMode": "acceptEdits"}, "write", files(".git/hooks/*"), "ask"),
        ({"allow": ["Edit"], "deny": ["Edit(.github/**)"]}, "edit", files(".github/*"), "deny"),
        ({"allow": ["Edit"], "deny": ["Edit(.github/*.yml)"]}, "edit", files(".github/*"), "allow"),
        ({"allow": ["Edit(src/**)"]}, "write", files("*.py"), "allow"),
        ({"allow": ["Edit(src/**)"]}, "write", files("docs/*"), "ask"),
        ({"deny": ["Read(.env)"]}, "read", files("*/.env"), "ask"),
        ({"deny": ["Read(//**/.env)"]}, "read", files("*/.env"), "deny"),
        ({"deny": ["Read(.env)"]}, "read", files("*.env"), "allow"),
        ({}, "read", files("~/.ssh/*"), "ask"),
        ({"allow": ["WebFetch(domain:docs.acme.test)"]}, "webfetch", OUTWARD, "ask"),
        ({"allow": ["WebFetch(domain:github.com)"]}, "webfetch", OUTWARD, "allow"),
        ({"allow": ["WebFetch(domain:*.github.io)"]}, "webfetch", OUTWARD, "allow"),
        ({"deny": ["WebFetch"]}, "webfetch", OUTWARD, "deny"),
        ({"allow": ["mcp__my_db"]}, "my_db_drop", Harm(), "allow"),
        ({"allow": ["mcp__*"]}, "github_merge", Harm(), "ask"),
        ({"allow": ["mcp__a"], "deny": ["mcp__*__drop"]}, "a_drop", Harm(), "deny"),
    ],
)
def test_the_weakest_decision_has_a_witness(settings, permissions, tool, harm, effect):
    _, rules = settings("user", **permissions, disableAutoMode="disable")
    found, call = rules.language.gate(rules, tool, harm, Context())
    assert found.effect == effect
    assert decide_call(rules, call).effect == effect


@pytest.mark.parametrize(
    ("permissions", "tool", "harm", "effect"),
    [
        ({}, "bash", SHELL, None),
        ({"disableAutoMode": "disable", "defaultMode": "default"}, "bash", SHELL, "ask"),
        ({"ask": ["Bash"]}, "bash", SHELL, "ask"),
        ({"deny": ["Bash"]}, "bash", SHELL, "deny"),
        ({"allow": ["Bash(python3:*)"]}, "bash", SHELL, None),
        ({}, "write", files(".git/hooks/*"), None),
        ({"ask": ["Edit(.github/**)"]}, "write", files(".github/*"), "ask"),
        ({"ask": ["Edit(.github/*.yml)"]}, "write", files(".github/*"), "allow"),
        ({"ask": ["mcp__github__*"]}, "github_merge", Harm(), "ask"),
    ],
)
def test_in_auto_mode_only_rules_hold(settings, permissions, tool, harm, effect):
    _, rules = settings("user", **permissions)
    found, _ = rules.language.gate(rules, tool, harm, Context(permission_mode="auto"))
    assert found.effect == effect
    assert ("auto mode" in (found.why or "")) == (effect is None)
    assert rules.language.gate(rules, tool, harm, Context(permission_mode="default"))[0].effect


def test_a_deny_on_one_argument_does_not_close_a_tool(settings):
    _, rules = settings(allow=["mcp__a"], deny=["mcp__a__send(to:*example*)"])
    harm = Harm(destination=(("to",), "email"))
    assert rules.language.gate(rules, "a_send", harm, Context())[0].effect in (None, "allow")


@pytest.mark.parametrize(
    ("before", "after", "count"),
    [
        ({"allow": ["Bash(git *)"]}, {"allow": ["Bash(git push *)"]}, 0),
        ({"deny": ["Read(a/b/**)"]}, {"deny": ["Read(a/**)"]}, 0),
        ({"deny": ["Bash(rm *)"]}, {"deny": ["Bash(rm *)"], "allow": ["Bash(make *)"]}, 1),
        ({"allow": ["Edit(src/**)"]}, {"allow": ["Edit(src/**)", "Edit(docs/**)"]}, 1),
        ({"ask": ["Bash(ls *)"]}, {}, 1),
        ({"ask": ["Bash(make *)"]}, {}, 1),
    ],
)
def test_each_proved_loosening_has_a_whole_call(settings, before, after, count):
    old, new = settings(**before)[1], settings(**after)[1]
    ways = list(looser_ways(*(each.language.for_proofs(each, Context()) for each in (old, new))))
    assert len(ways) == count
    for way in ways:
        call = new.language.whole_call(way.call, Context())
        assert is_looser(decide_call(old, call), decide_call(new, call))
