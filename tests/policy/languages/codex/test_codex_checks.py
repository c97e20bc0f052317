import re

import pytest

from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.wishes import Wish

PIN = 'host_executable("{0}", ["/usr/bin/{0}"])\n'


def lint(ruleset):
    return list(ruleset.language.check(ruleset.language.policies, ruleset))


def mended(finding):
    return "".join(f"{line}\n" for line in re.findall(r"\w+_\w+\(.*?\)", finding.remedy))


def decide(ruleset, command):
    return decide_call(ruleset, Call("exec_command", {"cmd": command}))


@pytest.mark.parametrize(
    ("pattern", "check", "command", "then"),
    [
        ('["git push"]', "never-matches", "git push", "deny"),
        ('["git", "push --force"]', "never-matches", "git push --force", "deny"),
        ('["rm", "*"]', "never-matches", "rm example", "deny"),
        ('["cat", "~/.ssh/id"]', "never-matches", "cat ~/.ssh/id", None),
        ('["git", "push"]', "evaded-deny", "git -C . push", "ask"),
        ('["git", "push", "--force"]', "misread-value", "git push example --force", "ask"),
    ],
)
def test_a_forbidden_command_that_runs(codex, pattern, check, command, then):
    text = f'prefix_rule({pattern}, "forbidden")\n'
    (finding,) = (each for each in lint(codex(user=text)) if each.check == check)
    assert finding.witness["args"] == {"cmd": command}
    assert decide(codex(user=text), command).effect == "allow"
    assert then is None or decide(codex(user=text + mended(finding)), command).effect == then


def test_many_denies_with_one_cure_are_one_finding(codex):
    (finding,) = lint(codex(user="".join(f'prefix_rule(["{n}"], "forbidden")\n' for n in "abcdef")))
    assert finding.message.endswith("lines 2, 3, 4, 5 and 6.")


def test_an_allow_that_another_layer_overrules(codex):
    ruleset = codex(user='prefix_rule(["git"], "prompt")', project='prefix_rule(["git", "log"])')
    (finding,) = lint(ruleset)
    assert finding.check == "shadowed-rule"
    assert "mine.rules:1" in finding.message


def test_an_allow_that_runs_any_program_keeps_its_harmless_alternatives(codex):
    pins = PIN.format("ls") + PIN.format("awk")
    (finding,) = lint(codex(user=pins + 'prefix_rule([["ls", "awk"]])'))
    assert "stranger-program" in finding.witness["args"]["cmd"]
    assert mended(finding) == 'prefix_rule(pattern=["ls"], decision="allow")\n'


def test_a_script_with_an_allowed_name_leaves_the_sandbox_until_the_name_is_pinned(codex):
    text = 'prefix_rule(["ls"])\n'
    (finding,) = lint(codex(user=text))
    assert decide(codex(user=text), finding.witness["args"]["cmd"]).sandboxed is False
    assert decide(codex(user=text + mended(finding)), "./ls").sandboxed


def test_saved_approvals_are_not_taken_for_mistakes(codex):
    saved = (
        'prefix_rule(["/bin/zsh", "-lc", "ls *.py > a"])\n'
        'prefix_rule(["grep", "two words", "--include", "*.py"])\n'
    )
    assert not lint(codex(user=saved + PIN.format("grep")))


def test_a_voided_file_hides_no_other_mistake(codex):
    ruleset = codex(user='prefix_rule(["a"], "deny")\nprefix_rule(["git push"], "prompt")')
    assert [each.check for each in lint(ruleset)] == ["never-matches"]


def command_wish(effect, *globs, **more):
    return Wish(effect, "bash", (("command", globs),), **more)


def test_wishes_are_added_to_a_file_once(codex):
    language, old = codex(user="").language, '# mine\nprefix_rule(["make"], "prompt")'
    wishes = [
        command_wish("allow", "npm test", "npm test *"),
        command_wish("deny", "git push*", reason='Say "no" 🙂'),
        command_wish("ask", "curl *", only_tainted=True),
    ]
    written = language.grant(wishes, old)
    assert written.text.startswith(old)
    assert language.grant(wishes, written.text).text == written.text
    ruleset = codex(user=written.text)
    commands = ("npm test", "git push", "git push 2>&1", "curl a", "make")
    assert [decide(ruleset, c).effect for c in commands] == ["allow", "deny", "ask", "ask", "ask"]
    assert decide(ruleset, "./npm test").sandboxed
    assert "every session" in dict(written.unsaid)[wishes[2]]


@pytest.mark.parametrize(
    "wishes",
    [
        [command_wish("allow", "npm test")],
        [command_wish("allow", "npm test -- *.js")],
        [command_wish("allow", "npm *"), command_wish("deny", "*publish*")],
        [Wish("allow", "bash")],
        [Wish("ask", "webfetch")],
    ],
)
def test_what_cannot_be_said_lifts_no_sandbox_and_is_listed(codex, wishes):
    written = codex(user="").language.grant(wishes, None)
    assert "prefix_rule" not in written.text
    assert [wish for wish, _ in written.unsaid] == wishes


def test_rules_become_wishes_with_the_strictest_last(codex):
    ruleset = codex(
        user='prefix_rule(["git", "push"], "forbidden")\nprefix_rule(["git"])',
        config='[mcp_servers.db]\ndisabled_tools = ["drop"]',
    )
    wishes, unsaid = ruleset.language.wishes(ruleset)
    assert wishes[-3] == command_wish("allow", "git", "git *")
    assert command_wish("deny", "git push", "git push *") in wishes[-2:]
    assert ("db_drop",) in [each.tools for each in wishes]
    assert "sandbox" in unsaid[0]
