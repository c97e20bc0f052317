"""Each effect here is the one that Claude Code 2.1.358 gave."""

import pytest

from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import decide_call

ALLOWED = [f"Bash({each} *)" for each in ("cd", "touch", "cp", "echo", "sed", "bash", "env")]
ALLOWED += ["Edit(~/open/**)", "Read(~/shown/**)"]


def decided(ruleset, command):
    context = Context("claude-code", "/h/p", "/h", "acceptEdits")
    return decide_call(ruleset, Call("Bash", {"command": command}, context=context))


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        ("cd /h/p/src && sed -i 's/a/b/' a.txt", "allow"),
        ("cd ./src && touch t", "allow"),
        ("cd /h/p/src && echo a > u && touch t", "allow"),
        ("cd /h/p/src && cat a.txt 2>/dev/null", "allow"),
        ("cd src && touch t", "ask"),
        ("cd ../p/src && cat a.txt", "ask"),
        ("cd /h/p/src; touch t", "ask"),
        ("cd /h/p/src && touch t | cat", "ask"),
        ("cd /h/p/src && touch t 2>&1", "ask"),
        ("cd /h/p/src && touch t &>/dev/null", "ask"),
        ("cd /h/p/src &&\ncat a.txt", "ask"),
        ("cd -P /h/p/src && cat a.txt", "ask"),
        ("cd ~/p/src && cat a.txt", "ask"),
        ("ls && cd /h/p/src && touch t", "ask"),
        ("cd /h/p/src && touch ../../t", "ask"),
        ("cd /h/p/.git && touch t", "ask"),
        ("cp secret c", "deny"),
        ("cp x locked", "deny"),
        ("cp locked/x c", "allow"),
        ("cp *.txt src", "ask"),
        ("cp ~/open/a c", "allow"),
        ("cp ~/shown/a c", "ask"),
        ("cp ~/open/kept c", "ask"),
        ('bash -c "rm a; touch b"', "allow"),
        ('bash -c "cat .env"', "allow"),
        ('bash -c "rm a; cat .env"', "ask"),
        ('env bash -lc "/bin/rm a && foo"', "ask"),
        ('bash -c "rmdir /h/p"', "ask"),
        ("sed -i s/a/b/ ~/open/a", "allow"),
        ("echo =a", "ask"),
        ("echo a = b", "ask"),
        ("echo a == b '=c' =1", "allow"),
    ],
)
def test_changes_of_folder_copies_and_equals_signs(settings, command, effect):
    denied = ["Read(.env)", "Edit(secret)", "Edit(locked/x)", "Edit(~/open/kept)", "Bash(foo)"]
    decision = decided(settings(allow=ALLOWED, deny=denied)[1], command)
    assert (decision.effect, decision.doubt) == (effect, None)


@pytest.mark.parametrize("command", ["cd /h/p/src; cat a.txt", "bash -c 'rm $1' _ a"])
def test_what_depends_on_the_disk_or_on_an_inner_script_is_in_doubt(settings, command):
    assert decided(settings(allow=ALLOWED, deny=["Read(.env)", "Bash(foo)"])[1], command).doubt


@pytest.mark.parametrize(
    ("command", "effect"),
    [("foo && bar", "allow"), ("ls && foo | bar", "deny"), ("cat /etc/hostname && foo", "deny")],
)
def test_a_rule_sees_the_whole_line_only_after_a_pipe_or_an_objection(settings, command, effect):
    assert decided(settings(allow=["Bash"], deny=["Bash(*&&*)"])[1], command).effect == effect


@pytest.mark.parametrize("command", ["x=1; echo a", "for f in a b; do echo a; done"])
def test_runs_disagree_on_assignments_and_loops(settings, command):
    decision = decided(settings(allow=ALLOWED)[1], command)
    assert (decision.effect, bool(decision.doubt)) == ("ask", True)


def test_a_variable_that_doubles_cannot_fill_the_memory(settings):
    assert decided(settings()[1], "x=a; " + "x=$x$x$x$x; " * 40 + "echo $x").effect == "ask"
