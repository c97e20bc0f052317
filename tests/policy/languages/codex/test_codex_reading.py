import pickle
import random

import pytest

from threatmodel.core.errors import InputError
from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.languages.codex.config import read_config
from threatmodel.policy.languages.codex.prefixes import prefixes_of
from threatmodel.policy.languages.codex.rule_files import RuleFile
from threatmodel.policy.languages.lookup import read_policy

NO_PUSH = 'prefix_rule(pattern=["git", "push"], decision="forbidden")\n'
PROGRAM = """
TOOLS = {"npm": ["test", "ci"], "go": ["vet"]}
def allow(*words, why="", **more):
    if not words:
        return
    prefix_rule(list(words), justification="%s is %s" % (words[0], why or "fine"), **more)
for tool, verbs in TOOLS.items():
    for verb in [each for each in verbs if each != "ci"]:
        allow(tool, verb, match=[f"{tool} {verb} x", " ".join([tool, verb])])
allow(*("make {}".format("all").split(" ") + ["-j"])[:2])
"""


def decide(ruleset, command, **context):
    return decide_call(ruleset, Call("exec_command", {"cmd": command}, context=Context(**context)))


def test_starlark_is_evaluated_and_each_rule_has_the_line_that_made_it():
    read = RuleFile(PROGRAM, "a.rules")
    assert not read.problems
    assert prefixes_of(read.rules, "allow") == [("npm", "test"), ("go", "vet"), ("make", "all")]
    assert [rule.location.line for rule in read.rules] == [9, 9, 10]
    assert read.rules[0].reason == "npm is fine"


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ('prefix_rule(pattern=["rm"], decision="deny")', "'deny' is not a decision"),
        ('prefix_rule(pattern=["rm" "-rf"])', "comma is missing"),
        ('prefix_rule(pattern="rm")', "must be a list"),
        ("prefix_rule(pattern=[])", "is empty"),
        ('prefix_rule(pattern=["rm"], justifcation="x")', "Did you mean 'justification'"),
        ('prefix_rule(pattern=["rm"], not_match=["/bin/rm a"])', "matches its `not_match`"),
        ('prefix_rule(pattern=["rm"]', "not valid Starlark"),
        ('host_executable(name="git", paths=["git"])', "absolute path"),
        ('network_rule(host="*.a.test", protocol="https", decision="allow")', "wildcard"),
        ('prefix_rule(\tpattern=["rm"])', "no tabs"),
        ("def unused(): return missing", "not defined"),
        ("import os", "no imports"),
        ('__import__("os")', "not defined"),
    ],
)
def test_one_mistake_drops_the_rules_of_every_file(codex, mistake, said):
    ruleset = codex(user=NO_PUSH, project=f"# one\n{mistake}\n")
    assert decide(ruleset, "git push").effect == "allow"
    (warning,) = ruleset.language.policies[1].warnings
    assert said in warning.message
    assert "EVERY file" in warning.message
    assert warning.location.line == 2
    # An untrusted project's files are not even read.
    assert decide(ruleset, "git push", permission_mode="untrusted/read-only").effect == "deny"


@pytest.mark.parametrize(
    "text",
    [
        'x = "a"\n' + "x = x + x\n" * 80,
        'x = ["a"]\n' + "x = [x, x]\n" * 80 + "x == x\n",
        "def f():\n    f()\nf()\n",
        "x = [1, 2, 3, 4, 5, 6, 7, 8]\n[1" + " for a in x" * 12 + "]",
        'x = ["a", "b"]\nprefix_rule([' + "x, " * 60 + "])",
        '"{0.__class__}".format("")',
        '"".__class__',
    ],
)
def test_what_cannot_be_followed_is_refused_and_never_guessed(text):
    with pytest.raises(InputError, match=r"a\.rules:\d+: cannot be simulated"):
        RuleFile(text, "a.rules")


def test_broad_allows_are_deleted_only_from_the_users_default_file_and_only_once(codex, tmp_path):
    broad = 'prefix_rule(pattern=["python3"], decision="allow")\n'
    assert decide(codex(default=broad), "python3 a.py").sandboxed
    assert not decide(codex(project=broad), "python3 a.py").sandboxed
    assert not decide(codex(default=broad.replace("n=", "n = ")), "python3 a.py").sandboxed
    (tmp_path / "home/ann/.codex/.sandbox_migration").touch()
    assert not decide(codex(default=broad), "python3 a.py").sandboxed


def test_a_byte_order_mark_voids_the_rules(codex):
    assert decide(codex(user=f"\ufeff{NO_PUSH}"), "git push").effect == "allow"


def test_a_file_is_recognised_under_any_name(tmp_path):
    for text, language in ((NO_PUSH, "codex"), ('sandbox_mode = "read-only"', "codex")):
        (tmp_path / "draft.txt").write_text(text, "utf-8")
        assert read_policy(tmp_path / "draft.txt").language == language


def test_a_bad_setting_keeps_codex_from_starting(codex):
    ruleset = codex(config='model = "a"\napproval_policy = "untrusted"\n')
    assert decide(ruleset, "ls").fail_closed
    assert ruleset.problems[0].location.line == 2


def test_a_projects_settings_count_only_once_it_is_trusted(codex):
    ruleset = codex(
        config='[projects."/a"]\ntrust_level = "trusted"\n',
        project_config='sandbox_mode = "danger-full-access"\n',
    )
    assert not decide(ruleset, "make", cwd="/a/src").sandboxed
    assert decide(ruleset, "make", cwd="/ab").sandboxed
    assert pickle.loads(pickle.dumps(ruleset)) == ruleset


def test_an_mcp_setting_is_a_rule_with_a_line(codex):
    ruleset = codex(
        config='[mcp_servers.my-db]\ndefault_tools_approval_mode = "approve"\n'
        'enabled_tools = ["put", "drop"]\n'
        '[mcp_servers.my-db.tools.drop]\napproval_mode = "prompt"\n'
    )
    decided = [decide_call(ruleset, Call(f"mcp__my_db__{tool}")) for tool in ("put", "drop", "x")]
    places = [(each.effect, each.rule.location.line) for each in decided]
    assert places == [("allow", 2), ("ask", 5), ("deny", 3)]


def test_a_rule_for_another_shell_leaves_doubt(codex):
    ruleset = codex(user='prefix_rule(["/bin/zsh", "-lc", "make > log"])')
    assert decide(ruleset, "make > log").doubt
    assert not decide(ruleset, "make > other").doubt
    argv = Call("shell", {"command": ["/bin/zsh", "-lc", "make > log"]})
    assert decide_call(ruleset, argv).sandboxed is False


def mangled(text, pieces, chance):
    for _ in range(chance.randint(1, 5)):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(pieces) + text[at + chance.choice((0, 0, 1, 9)) :]
    return text


def test_no_text_crashes_a_reader_or_the_splitter(codex, rounds=1500):
    chance = random.Random(1)
    pieces = [
        *"\"'\\\n\t\r\0\ud800é$`(){}[]<>|&;#=*%.,:-+ 1",
        "",
        "None",
        "rm -f ",
        "sh -c ",
        "<<E",
    ]
    config = '[mcp_servers.a]\ndisabled_tools = ["b"]\n[projects."/a"]\ntrust_level = "trusted"\n'
    ruleset = codex(user=NO_PUSH)
    for _ in range(rounds):
        try:
            read = RuleFile(mangled(PROGRAM, pieces, chance), "a.rules")
            assert all(problem.location for problem in read.problems)
        except InputError as error:
            assert "cannot be simulated" in str(error)
        settings, _, problem = read_config(mangled(config, pieces, chance), "config.toml")
        assert not (settings and problem)
        command = mangled("env A=1 ./git 'pu'sh && trap \"rm -r a\" EXIT", pieces, chance)
        assert not decide(ruleset, command).fail_closed
