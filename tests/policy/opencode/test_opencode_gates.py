import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threatmodel.core.terms import EFFECTS
from threatmodel.policy.call import NOWHERE, Call, Context
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.globs import fits
from threatmodel.policy.languages.opencode.files import read_config
from threatmodel.policy.languages.opencode.gates import WITHOUT_A_COMMAND
from threatmodel.policy.languages.opencode.language import OpencodeLanguage
from threatmodel.policy.proofs.described import Shape
from threatmodel.policy.proofs.harm import EVERY_CALL, Harm
from threatmodel.policy.proofs.programs import PROGRAM

SHELL = Harm(shell=True)


def files(*globs, name="filePath", case_sensitive=True):
    return Harm(((name, globs),), shapes=((name, Shape("path", case_sensitive=case_sensitive)),))


PATCH = files(".github/*", name="patchText")
CLOSED = {"*": "allow", ".github/*": "deny"}


@pytest.mark.parametrize(
    ("permission", "tool", "harm", "effect", "shown"),
    [
        ({}, "bash", SHELL, "allow", PROGRAM),
        ({"bash": {"*": "ask", "python3 *": "allow"}}, "bash", SHELL, "allow", "python3"),
        ({"bash": "ask"}, "bash", SHELL, "allow", "$((x))"),
        ({"bash": "deny"}, "bash", SHELL, "deny", PROGRAM),
        ({"edit": CLOSED}, "write", files(".github/*"), "deny", ".github"),
        ({"edit": CLOSED}, "write", files(".github/*", case_sensitive=False), "allow", ".G"),
        ({"edit": CLOSED}, "write", files("*/.github/*"), "allow", ".github"),
        ({"edit": {**CLOSED, "*.md": "allow"}}, "edit", files(".github/*"), "allow", ".md"),
        ({"edit": {**CLOSED, "*.md": "ask"}}, "edit", files(".github/*"), "ask", ".md"),
        ({"edit": CLOSED}, "apply_patch", PATCH, "allow", "Move to"),
        ({"edit": {**CLOSED, "*": "ask"}}, "apply_patch", PATCH, "ask", "Move to"),
        ({"edit": "ask"}, "write", EVERY_CALL, "ask", ""),
        ({"task": "deny"}, "read", files("*.env"), "ask", ".env"),
        ({}, "read", files("*.env"), "allow", ".env"),  # The explore agent may read any file.
        ({"read": "allow"}, "read", files("*.env"), "allow", ".env"),
        ({}, "read", files("~/.ssh/*"), "ask", "/home/user/.ssh/"),
        ({"external_directory": "deny"}, "read", files("~/.ssh/*"), "deny", ".ssh"),
        ({"external_directory": {"~/*": "allow"}}, "read", files("~/.ssh/*"), "allow", ".ssh"),
        (
            {"external_directory": "allow", "read": {"../.ssh/*": "deny"}},
            *("read", files("~/.ssh/*"), "deny", ".ssh"),
        ),
        (
            {"external_directory": "allow", "read": {"~/.ssh/*": "deny"}},
            *("read", files("~/.ssh/*"), "allow", ".ssh"),
        ),
        ({"read": "deny"}, "grep", files("*.env", name="path"), "allow", ".env"),
        ({"git*": "ask"}, "github_create_issue", EVERY_CALL, "ask", ""),
        ({"db_query": {"DROP*": "deny"}}, "db_query", Harm((("q", ("DROP*",)),)), "allow", "DROP"),
        ({"webfetch": "ask"}, "webfetch", Harm(destination=(("url",), "url")), "ask", "https"),
        ({"task": {"*": "deny", "explore": "allow"}}, "task", EVERY_CALL, "allow", "explore"),
    ],
)
def test_the_weakest_decision_has_a_witness_that_gets_it(
    rules, permission, tool, harm, effect, shown
):
    ruleset = rules(permission)
    found, witness = ruleset.language.gate(ruleset, tool, harm, NOWHERE)
    assert found.effect == effect
    decision = decide_call(ruleset, witness)
    assert (decision.effect, decision.doubt) == (effect, None)
    assert shown.lower() in str(witness.args).lower()


def test_bash_really_runs_the_line_without_a_command():
    line = WITHOUT_A_COMMAND.replace(PROGRAM, "echo ran >&2")
    assert "ran" in subprocess.run(["bash", "-c", line], capture_output=True, text=True).stderr


def test_a_part_leads_back_to_a_whole_call_only_if_one_submits_it(rules):
    language = rules({}).language
    whole = language.whole_call(Call("edit", {"value": "../.bashrc"}), NOWHERE)
    assert whole.args == {"filePath": "/home/user/.bashrc"}
    assert language.whole_call(Call("bash", {"value": "a | b"}), NOWHERE) is None


def blocks(*patterns):
    return st.dictionaries(st.sampled_from(patterns), st.sampled_from(EFFECTS), max_size=3)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    blocks("*", "../*", "*.md", "k/*", "*/k/*", "../k/*", "../../*", "?/*"),
    blocks("*", "~/*", "~/k/*", "/k/*", "/k", "*/k/**", "~/k/?"),
    st.sampled_from(["/h/k/*", "/h/p/k/*", "*/k/*", "/k/*.md"]),
)
def test_no_harmful_file_gets_less_than_the_gate_says(edit, outside, harmful):
    text = json.dumps({"permission": {"edit": {"*": "deny"} | edit, "external_directory": outside}})
    ruleset = OpencodeLanguage().combine([read_config(text, "opencode.json")])
    here = Context("opencode", "/h/p", "/h")
    found, witness = ruleset.language.gate(ruleset, "write", files(harmful), here)
    assert witness is None or fits((harmful,), witness.args["filePath"])
    for folder in ("", "/h", "/h/p", "/h/p/k", "/h/q"):
        for path in (f"{folder}/k/{name}" for name in ("a", "a.md", "b/c")):
            effect = decide_call(ruleset, Call("write", {"filePath": path}, context=here)).effect
            if found.effect and fits((harmful,), path):
                assert EFFECTS.index(effect) >= EFFECTS.index(found.effect)


@pytest.mark.parametrize("task", EFFECTS)
def test_an_agents_own_deny_is_only_as_strong_as_its_rule_on_sub_agents(rules, task):
    own = {"permission": {"webfetch": "deny", "task": task}}
    ruleset = rules(json.dumps({"agent": {"build": own, "general": {"disable": True}}}))
    found, witness = ruleset.language.gate(ruleset, "webfetch", EVERY_CALL, NOWHERE)
    assert found.effect == task
    if task == "allow":
        assert witness.context.permission_mode == "explore"
        assert decide_call(ruleset, witness).effect == "allow"
