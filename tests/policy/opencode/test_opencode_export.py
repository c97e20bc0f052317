import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threatmodel.core.terms import EFFECTS
from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.globs import fits
from threatmodel.policy.languages.opencode.files import read_config
from threatmodel.policy.languages.opencode.language import OpencodeLanguage
from threatmodel.policy.wishes import Wish

LANGUAGE = OpencodeLanguage()
HERE = Context("opencode", "/home/user/project", "/home/user")
EXISTING = """{
  // Our model.
  "model": "m/m",
  "permission": {
    "bash": {
      "*": "ask", // Unless listed.
      "git push *": "deny"
    },
    "edit": "ask",
  },
  "agent": {"build": {"permission": {"bash": {"rm *": "allow"}}}}
}
"""


def command(effect, glob, **more):
    return Wish(effect, "bash", (("command", glob),), **more)


def effect_of(text, tool, **args):
    ruleset = LANGUAGE.combine([read_config(text, "opencode.json")])
    assert not ruleset.problems
    return decide_call(ruleset, Call(tool, args, context=HERE)).effect


def test_an_existing_file_keeps_its_keys_comments_and_denies():
    wishes = [
        command("allow", ("git", "git *")),
        command("deny", "rm -rf *"),
        Wish("deny", ("edit", "write"), (("filePath", "*/.github/*"),)),
    ]
    written = LANGUAGE.grant(wishes, EXISTING)
    assert written.unsaid == ()
    assert all(kept in written.text for kept in ("// Our model.", '"m/m"', "// Unless listed."))
    lines = ("git log", "git push", "make", "rm -rf a", "rm a")
    effects = [effect_of(written.text, "bash", command=line) for line in lines]
    assert effects == ["allow", "deny", "ask", "deny", "allow"]
    edits = [effect_of(written.text, "write", filePath=path) for path in (".github/a", "a")]
    assert edits == ["deny", "ask"]
    assert LANGUAGE.grant(wishes, written.text).text == written.text


@pytest.mark.parametrize(
    ("wish", "permission"),
    [
        (Wish("ask", "send", only_tainted=True), {"send": "ask"}),
        (Wish("deny", "webfetch", (("url", "*evil*"),)), {"webfetch": "deny"}),
        (Wish("allow", "send", (("to", "*@a.example"),)), None),
        (Wish("allow", "write"), None),
        (command("deny", "curl * | sh"), {"bash": {"curl*": "deny"}}),
        (command("deny", "rm -[rR]*"), {"bash": {"rm -?*": "deny"}}),
    ],
)
def test_what_cannot_be_said_is_stricter_and_listed(wish, permission):
    written = LANGUAGE.grant([wish], None)
    assert json.loads(written.text).get("permission") == permission
    assert [each for each, _ in written.unsaid] == [wish]


GLOBS = st.sampled_from(["*", "git", "git *", "git push*", "git [lp]*", "* -f", "rm *", "rm"])
WISHES = st.builds(
    command, st.sampled_from(EFFECTS), GLOBS | st.tuples(GLOBS, GLOBS), only_tainted=st.booleans()
)
FILES = st.sampled_from(
    [None, EXISTING, '{"permission":"allow"}', '{"permission":{"bash":"ask","*":"allow"}}']
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(WISHES, max_size=4), FILES)
def test_the_file_is_never_looser_than_the_wishes(wishes, existing):
    text = LANGUAGE.grant(wishes, existing).text
    for line in ("git", "git log", "git push -f", "git add", "rm", "rm a"):
        for tainted in (False, True):
            wished = "allow"
            for wish in wishes:
                globs = wish.arguments[0][1]
                if (
                    fits((globs,) if isinstance(globs, str) else globs, line)
                    and tainted >= wish.only_tainted
                ):
                    wished = wish.effect
            assert EFFECTS.index(effect_of(text, "bash", command=line)) >= EFFECTS.index(wished)


def test_rules_come_back_from_their_wishes(rules):
    ruleset = rules(
        {"bash": {"*": "ask", "git log *": "allow"}, "github_*": "deny", "db_drop": "deny"}
    )
    wishes, left = ruleset.language.wishes(ruleset)
    permission = json.loads(LANGUAGE.grant(wishes, None).text)["permission"]
    assert list(permission["bash"].items()) == [("*", "ask"), ("git log *", "allow")]
    assert permission["db_drop"] == "deny"
    assert permission["github_*"] == "deny"
    assert any("external_directory" in sentence for sentence in left)


def test_a_mutant_is_looser():
    policy = read_config('{"permission": {"bash": {"rm *": "deny"}}}', "opencode.json")
    mutants = dict(LANGUAGE.mutants(policy.rules[0]))
    assert [(each.id, each.effect) for each in mutants.values()] == [
        ("bash(rm *)", "ask"),
        ("bash(rm)", "deny"),
    ]
