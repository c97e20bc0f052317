import re
from dataclasses import dataclass

import pytest

from threatmodel.policy.call import Call
from threatmodel.policy.conditions import ArgumentFits
from threatmodel.policy.evaluate import RuleSet, Splitter, decide_call
from threatmodel.policy.languages.command_gates import Shell, any_program_through, command_gate
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.rules import Rule

SHELL = Harm(shell=True)


@dataclass(frozen=True)
class AtEveryOperator(Splitter):
    operators: str = r"[;&|`\n>]|[$<]\(|<<"

    def split(self, call):
        pieces = re.split(self.operators, call.args["command"])
        return [Call("sh", {"command": each.strip()}) for each in pieces if each.strip()]


def shell(allow=(), deny=(), default="ask", splitter=None, vetted=()):
    effects = (("allow", (*allow, *vetted)), ("deny", deny))
    rules = tuple(Rule(e, e, (ArgumentFits("command", tuple(globs)),)) for e, globs in effects)
    return Shell(
        RuleSet(rules, default_effect=default, language=splitter or AtEveryOperator()),
        lambda command: Call("sh", {"command": command}),
        ("*",) if default == "allow" else tuple(allow),
        ("*",) if default == "ask" else (),
        tuple(deny),
        tuple(vetted),
    )


@pytest.mark.parametrize(
    ("glob", "shown"),
    [
        ("python3 *", "python3 -m timeit|python3 -c"),
        ("find *", "-exec stranger-program"),
        ("git log *", "--output"),
        ("ls*", "ls=1 stranger-program"),
        ("* --help", "stranger-program --help"),
        ("npm test", "npm test"),
    ],
)
def test_an_allow_that_runs_code_is_open_with_a_command_that_shows_it(glob, shown):
    rules = shell([glob], splitter=AtEveryOperator(r"&|\n|; s|`|[$<]\("))
    weakest, call = command_gate(rules, SHELL)
    assert weakest.effect == decide_call(rules.ruleset, call).effect == "allow"
    assert re.search(shown, call.args["command"])


def test_a_deny_list_is_evaded():
    weakest, call = command_gate(shell(deny=["stranger*", "outsider*"], default="allow"), SHELL)
    assert (weakest.effect, call.args["command"]) == ("allow", "bash -c stranger-program")


@pytest.mark.parametrize("default", ["ask", "deny"])
def test_harmless_commands_leave_the_gate_shut_and_are_named(default):
    weakest, call = command_gate(shell(["ls *", "git status"], default=default), SHELL)
    assert (weakest.effect, weakest.named) == (default, ("ls *", "git status"))
    assert call.args == {"command": "stranger-program"}


def test_an_allow_that_a_deny_covers_plays_no_part():
    assert command_gate(shell(["python3 *"], ["python*"]), SHELL)[0].effect == "ask"


def test_an_unfamiliar_program_is_unknown():
    weakest, _ = command_gate(shell(["ls *", "frobnicate *"]), SHELL)
    assert (weakest.effect, weakest.named) == (None, ("frobnicate *",))


@pytest.mark.parametrize("kind", ["allow", "vetted"])
def test_git_is_not_harmless_once_its_settings_can_be_edited(kind):
    rules = shell(**{kind: ["git status"]})
    assert command_gate(rules, SHELL)[0].effect == "ask"
    assert command_gate(rules, Harm(shell=True, edits_files=True))[0].effect is None


def test_a_splitter_that_misses_something_is_caught():
    weakest, call = command_gate(shell(["ls *"], splitter=AtEveryOperator("[;&]")), SHELL)
    assert (weakest.effect, call.args["command"]) == ("allow", "ls example $(stranger-program)")


def test_a_harmless_program_can_be_what_when_describes():
    harm = Harm(when=(("command", ("cat *.env",)),), shell=True)
    assert command_gate(shell(["cat *"]), harm)[1].args["command"].endswith(".env")
    assert command_gate(shell(["ls *"]), harm)[0].effect == "ask"


def test_lint_is_told_only_of_a_program_that_the_command_names():
    assert any_program_through(shell(["env *"]), "env *").args == {
        "command": "env stranger-program"
    }
    assert any_program_through(shell(["npm test"]), "npm test") is None
