import pytest

from threatmodel.policy.call import NOWHERE, Call, Context
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.proofs.harm import EVERY_CALL, Harm

SHELL = Harm(shell=True)
UNTRUSTED = Context(permission_mode="untrusted/workspace-write")
LS = 'prefix_rule(["ls"])\n'
PINNED = LS + 'host_executable("ls", ["/bin/ls"])\n'


def gate(ruleset, tool="bash", harm=SHELL, context=NOWHERE):
    weakest, call = ruleset.language.gate(ruleset, tool, harm, context)
    assert call is None or decide_call(ruleset, call).effect == weakest.effect
    return weakest


@pytest.mark.parametrize(
    ("rules", "command", "sandboxed"),
    [
        (PINNED, "stranger-program", True),
        (LS, "./ls", False),
        ('prefix_rule(["find"])', "find . -maxdepth 0 -exec stranger-program ';'", False),
    ],
)
def test_a_command_outside_the_sandbox_is_the_weaker_witness(codex, rules, command, sandboxed):
    ruleset = codex(user=rules)
    weakest = gate(ruleset)
    assert (weakest.effect, weakest.witness) == ("allow", {"cmd": command})
    assert weakest.decision.sandboxed == sandboxed
    outside = gate(ruleset, harm=Harm(shell=True, unsandboxed=True))
    assert outside.effect == ("ask" if sandboxed else "allow")


def test_an_untrusted_project_asks_about_all_but_what_is_allowed(codex):
    weakest = gate(codex(user=PINNED), context=UNTRUSTED)
    assert (weakest.effect, weakest.named) == ("ask", ("ls", "ls *"))
    assert gate(codex(user='prefix_rule(["python3"])'), context=UNTRUSTED).effect == "allow"


@pytest.mark.parametrize(
    ("glob", "effect"),
    [(".git/*", "ask"), ("/etc/*", "ask"), (".github/*", "allow"), ("/tmp/*", "allow")],
)
def test_an_edit_is_judged_by_its_place(codex, glob, effect):
    assert gate(codex(user=""), "edit", Harm(when=(("filePath", (glob,)),))).effect == effect


def test_an_mcp_tool_is_unknown_until_a_setting_decides_it(codex):
    server = "[mcp_servers.mail]\n"
    assert gate(codex(config=server), "mail_send", EVERY_CALL).effect is None
    asking = codex(config=server + 'default_tools_approval_mode = "prompt"')
    assert gate(asking, "mail_send", EVERY_CALL).effect == "ask"


def test_the_sandbox_and_what_loosens_it(codex):
    before = codex(config="").language
    after = codex(config='approval_policy = "never"\nsandbox_workspace_write.network_access = true')
    assert before.confinement(NOWHERE).hosts == ()
    box = after.language.confinement(NOWHERE)
    assert (box.hosts, box.asks_to_leave, box.writable) == (None, False, (".", "/tmp"))
    assert list(after.language.looser_settings(before)) == [
        "Commands in the sandbox can now reach any host."
    ]
    assert codex(config='sandbox_mode = "danger-full-access"').language.confinement(NOWHERE) is None


def test_another_harnesss_call_is_made_as_codex_would(codex):
    call = Call(
        "Write", {"file_path": "/etc/a"}, context=Context("claude-code", "/a", "/h", "plan")
    )
    assert decide_call(codex(user=""), call).rule_id == "codex:not-writable"


def test_each_mutant_is_looser(codex):
    ruleset = codex(
        user='prefix_rule(["git", ["push", "pull"]], "prompt")\nprefix_rule(["a", "b"])'
    )
    allow, prompt = ruleset.rules[-2:]
    patterns = [m.raw["pattern"] for r in (allow, prompt) for _, m in ruleset.language.mutants(r)]
    assert patterns == [(("a",),), (("git",), ("pull",)), (("git",), ("push",))]
