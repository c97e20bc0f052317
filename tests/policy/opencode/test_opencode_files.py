import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threatmodel.core.errors import InputError
from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.languages.lookup import read_policy, rulesets_of
from threatmodel.policy.languages.opencode.files import read_config
from threatmodel.policy.languages.opencode.language import OpencodeLanguage

HERE = Context("opencode", "/home/user/project", "/home/user")


def saved(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
    return folder / name


def test_layers_are_told_from_places_and_rules_have_lines(tmp_path):
    files = {
        "p/.opencode/opencode.json": '{"permission": {"bash": {"git log *": "ask"}}}',
        "p/any.txt": '// mine\n{"permission": {\n"bash": {\n"git *": "allow",},},}',
        ".config/opencode/opencode.json": '{"permission": {"bash": {"git push *": "deny"}}}',
    }
    policies = [read_policy(saved(tmp_path, name, text)) for name, text in files.items()]
    assert [each.layer for each in policies] == ["dotdir", "project", "user"]
    (ruleset,) = rulesets_of(policies, None, None)
    push, log = (
        decide_call(ruleset, Call("bash", {"command": f"git {c}"})) for c in ("push", "log")
    )
    assert (push.effect, push.rule.location.line, log.effect) == ("allow", 4, "ask")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"permission":\n{"bash": "block"}}', "allow, ask or deny"),
        ('{"permission":\n{"webfetch": {"https://*": "allow"}}}', "no patterns"),
        ('{"permission": {"bash": "ask"\n"edit": "ask"}}', "a comma"),
        ('{"permission":\n{bash: "ask"}}', "double quotes"),
        ('{"tools":\n{"bash": "no"}}', "true or false"),
    ],
)
def test_nothing_runs_under_a_bad_file(tmp_path, text, cause):
    policy = read_policy(saved(tmp_path, "rules.json", text))
    (warning,) = policy.warnings
    assert warning.location.line == 2
    assert "does not start" in warning.message
    assert cause in warning.message
    (ruleset,) = rulesets_of([policy], None, None)
    assert decide_call(ruleset, Call("bash", {"command": "cd src"})).fail_closed


@pytest.mark.parametrize(
    ("name", "text", "named"),
    [
        ("a.json", '{"permissions": [{"action": "shell", "effect": "ask"}]}', "opencode 2"),
        ("a.json", '{"agent": {"build": {"permissions": []}}}', "opencode 2"),
        ("a.toml", '[[rule]]\ntoolName = "glob"\ndecision = "deny"\n', "Gemini"),
    ],
)
def test_other_languages_are_refused_by_name(tmp_path, name, text, named):
    with pytest.raises(InputError, match=named):
        read_policy(saved(tmp_path, name, text))


@pytest.mark.parametrize(
    ("permission", "call", "doubt"),
    [
        ({}, Call("read", {"filePath": "/srv/app/a.txt"}), "worked in"),
        (
            {},
            Call("read", {"filePath": "../a.txt"}, context=Context(cwd="/srv/app/src")),
            "git root",
        ),
        ({}, Call("todowrite", context=Context(permission_mode="review")), "agent 'review'"),
        ({"bash": {"{env:TOOL} *": "deny"}}, Call("bash", {"command": "ls"}), "variable"),
        ({}, Call("bash", {"command": "(" * 500 + "a" + ")" * 500}), "not split"),
        (
            {"external_directory": {"/srv/data/*": "allow"}},
            Call("bash", {"command": "rm -r /srv/data"}, context=HERE),
            "is a folder",
        ),
    ],
)
def test_a_guess_is_never_certain(rules, permission, call, doubt):
    assert doubt in decide_call(rules(permission), call).doubt


def test_another_harnesss_calls_are_translated(rules):
    ruleset = rules({"edit": {"src/*": "deny"}, "github_*": "ask"})
    there = Context("claude-code", "/work", "/root", "acceptEdits")
    write = decide_call(ruleset, Call("Write", {"file_path": "/work/src/a"}, context=there))
    assert (write.effect, write.doubt) == ("deny", None)
    assert decide_call(ruleset, Call("mcp__github__merge", context=there)).effect == "ask"


def texts(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=25).map("".join)


WORDS = st.sampled_from(
    ["permission", "agent", "mode", "tools", "bash", "read", "*", "ask", "deny"]
)
PATTERNS = texts("*", "?", "/", "~", " ", "[", "{a,b}", "|", ":*", "./", "git ", "\\")
CONFIGS = st.recursive(
    WORDS | st.booleans() | st.none(),
    lambda inner: st.dictionaries(WORDS, inner, max_size=3) | st.lists(inner, max_size=1),
)
KEYS = st.sampled_from(["bash", "read", "edit", "grep", "external_directory", "*", "a_*", "task"])
BLOCKS = st.dictionaries(
    KEYS,
    st.dictionaries(PATTERNS, st.sampled_from(["allow", "ask", "deny"]), max_size=2),
    max_size=2,
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    texts(*'{}[]:,"\\\n', "//", "/*", "*/", '"permission"', '"ask"', "{env:A}")
    | CONFIGS.map(json.dumps)
    | BLOCKS.map(lambda block: json.dumps({"permission": block})),
    texts(*"()`'\"\\\n|&;<>{}~* ", "$(", "<<E", "cat ", "cd ", "/", "..", "((", "\0", "\ud800"),
)
def test_no_file_or_command_makes_it_fail(text, command):
    policy = read_config(text, "opencode.json")
    ruleset = OpencodeLanguage().combine([policy])
    ruleset.language.check([policy], ruleset)
    for tool, name in (("bash", "command"), ("read", "filePath"), ("apply_patch", "patchText")):
        decision = decide_call(ruleset, Call(tool, {name: command}, context=HERE))
        assert decision.fail_closed == bool(policy.problems)
