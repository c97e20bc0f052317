import json

import pytest

from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.languages.opencode.files import read_config
from threatmodel.policy.languages.opencode.language import OpencodeLanguage

HERE = Context("opencode", "/home/user/project", "/home/user")


def linted(**layers):
    texts = {
        k: v if isinstance(v, str) else json.dumps({"permission": v}) for k, v in layers.items()
    }
    policies = [read_config(text, f"{layer}.json", layer) for layer, text in texts.items()]
    ruleset = OpencodeLanguage().combine(policies)
    return ruleset, ruleset.language.check(policies, ruleset)


def effect_on(ruleset, finding):
    return decide_call(
        ruleset, Call(finding.witness["tool"], finding.witness["args"], context=HERE)
    ).effect


def mend_of(finding):
    key, _, rest = finding.remedy[finding.remedy.index('"') :].partition(": ")
    return {json.loads(key): json.JSONDecoder().raw_decode(rest)[0]}


@pytest.mark.parametrize(
    ("permission", "check"),
    [
        ({"write": "deny"}, "never-matches"),
        ({"Bash": {"rm *": "deny"}}, "never-matches"),
        ({"mcp__github": "deny"}, "never-matches"),
        ({"read": {"~/.ssh/*": "deny"}, "external_directory": "allow"}, "never-matches"),
        ({"edit": {"./docs/*": "deny"}}, "never-matches"),
        ({"edit": {"/home/user/project/README.md": "deny"}}, "never-matches"),
        ({"edit": {"secrets/": "deny"}}, "never-matches"),
        ({"read": {"*.{pem,key}": "deny"}}, "never-matches"),
        ({"external_directory": {"~/.ssh": "deny"}}, "never-matches"),
        ({"external_directory": {" ~/.ssh/*": "deny"}}, "never-matches"),
        ({"read": {"**/.npmrc": "deny"}}, "misread-value"),
        ({"bash": {"git push:*": "deny"}}, "misread-value"),
        ({"bash": {"curl * | sh": "deny"}}, "misread-value"),
        ({"bash": {"git push *": "deny"}}, "evaded-deny"),
        ({"edit": {"*.lock": "deny", "*": "ask"}}, "shadowed-rule"),
        ({"edit": {"*.pem": "deny", "src/*": "allow"}}, "softens-deny"),
        ({"webfetch": "deny", "web*": "allow"}, "shadowed-rule"),
    ],
)
def test_a_deny_that_fails_has_a_witness_which_the_mended_rule_denies(rules, permission, check):
    ruleset, findings = linted(project=permission)
    (finding,) = (each for each in findings if each.severity != "low")
    assert (finding.check, finding.location.line) == (check, 1)
    assert effect_on(ruleset, finding) != "deny"
    mended = mend_of(finding)
    others = {key: value for key, value in permission.items() if key not in mended}
    assert effect_on(rules(others | mended), finding) == "deny"


def test_a_project_cancels_the_users_deny_and_the_mend_survives_the_merge():
    user, project = {"bash": {"git push *": "deny"}}, {"bash": {"git *": "allow"}}
    ruleset, findings = linted(project=project, user=user)
    (finding,) = (each for each in findings if each.check == "shadowed-rule")
    assert (finding.severity, finding.location.file) == ("high", "user.json")
    assert effect_on(ruleset, finding) == "allow"
    mended, _ = linted(user=user, project={"bash": project["bash"] | mend_of(finding)["bash"]})
    assert effect_on(mended, finding) == "deny"


@pytest.mark.parametrize(
    ("text", "check"),
    [
        ('{"permission": {"bash": {"ls *": "allow", "*": "ask"}}}', "shadowed-rule"),
        ('{"permission": {"webfetch": "deny", "webfetch": "ask"}}', "shadowed-rule"),
        ('{"permission": {"bash": {"*": "ask", "python3 *": "allow"}}}', "allows-any-program"),
        ('{"permission": {"read": "allow"}}', "undoes-default"),
        ('{"permission": {"db_query": {"DROP*": "deny"}}}', "never-matches"),
        (
            '{"permission": {"edit": {"*.lock": "deny"}},'
            ' "agent": {"build": {"permission": {"edit": "allow"}}}}',
            "softens-deny",
        ),
    ],
)
def test_other_mistakes(text, check):
    assert [each.check for each in linted(project=text)[1]] == [check]


def test_a_sound_file_has_no_finding():
    permission = {
        "bash": {"*": "ask", "git status": "allow", "npm run test:*": "ask", "*sudo *": "deny"},
        "read": {"*.env.*": "deny", "*.env.example": "allow"},
        "edit": {"*.lock": "deny"},
        "external_directory": {"~/notes/**": "allow"},
        "github_*": "ask",
        "github_get_*": "allow",
    }
    assert linted(project=permission)[1] == []
