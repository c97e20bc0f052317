import json
import random

import pytest

from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.languages.claude_code.documents import layer_of, read_settings
from threatmodel.policy.languages.claude_code.language import ClaudeCodeLanguage
from threatmodel.policy.languages.lookup import read_policy

HERE = Context("claude-code", "/home/user/project", "/home/user")


def bash(command, context=HERE, **more):
    return Call("Bash", {"command": command, **more}, context=context)


def test_a_file_is_recognised_under_any_name_and_each_rule_has_its_line(tmp_path):
    path = tmp_path / "proposed.txt"
    path.write_text('{"permissions": {\n"deny": ["Bash(a, [b)",\n\n"Read(.env)"]}}')
    policy = read_policy(path)
    assert (policy.language, policy.layer) == ("claude-code", "project")
    assert [(r.id, r.location.line) for r in policy.rules] == [
        ("Bash(a, [b)", 2),
        ("Read(.env)", 4),
    ]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('{"permissions": {\n"deny": ["Bash"],\n}}', 2, "trailing comma"),
        ('{\n\n// why\n"permissions": {"deny": ["Bash"]}}', 3, "comments"),
        ('{"permissions": {"deny": ["Bash"],\n"defaultMode": "yolo"}}', 2, "defaultMode"),
        ('{"permissions": {"deny": ["Bash"],\n"allow": "Read"}}', 2, "permissions.allow"),
    ],
)
def test_one_mistake_voids_the_file(text, line, cause):
    policy = read_settings(text, "settings.json", "project")
    (note,) = policy.warnings
    assert (note.check, note.location.line) == ("voided-file", line)
    assert cause in note.message
    assert decide_call(ClaudeCodeLanguage().combine([policy]), bash("ls")).effect == "allow"


def test_a_place_tells_the_layer(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    places = {
        ".claude/settings.json": "user",
        "work/.claude/settings.json": "project",
        "work/.claude/settings.local.json": "local",
        "etc/managed-settings.json": "managed",
    }
    assert {place: layer_of(tmp_path / place) for place in places} == places


def test_what_is_not_known_is_a_doubt_unless_a_deny_settles_it(settings):
    _, rules = settings(deny=["Bash(git push *)"])
    auto = Context("claude-code", "/p", "/h", "auto")
    assert "folder" in decide_call(rules, bash("cat /srv/a", Context())).doubt
    assert "auto" in decide_call(rules, bash("make", auto)).doubt
    assert not decide_call(rules, bash("git push", auto)).doubt
    assert not decide_call(rules, bash("cat a", Context())).doubt


PIECES = [
    *("ls", "cd", "rm", "git", "sed", "timeout", "env", "xargs", "find", "A=1", "-n", "--", "a/.."),
    *(" ", " ", " ", " ", "\n", ";", "&&", "|", "&", ">", "<", "<<E", "<<'E'", "E", "<<<", "2>&1"),
    *(
        "(",
        ")",
        "{",
        "}",
        "[",
        "]",
        "$",
        "$(",
        "${",
        "$((",
        "`",
        "'",
        '"',
        "\\",
        "#",
        "*",
        "~",
        "/",
    ),
    *("if", "then", "fi", "for", "do", "done", "export", "!", ":*", ",", "é", "\x00", "\ud800"),
]
TOOLS = ["Bash", "Read", "Edit", "Write", "WebFetch", "Agent", "mcp__a", "*"]


def test_no_settings_or_command_crashes(rounds=150):
    draw = random.Random(14)

    def noise():
        return "".join(draw.choices(PIECES, k=draw.randrange(12)))

    for _ in range(rounds):
        lists = {
            effect: [f"{draw.choice(TOOLS)}({noise()})" for _ in range(2)]
            for effect in ("allow", "ask", "deny")
        }
        text = json.dumps({"permissions": lists})
        at = draw.randrange(len(text))
        broken = read_settings(text[:at] + noise() + text[at + 1 :], "a.json", "user")
        assert bool(broken.problems) != broken.has_list
        policy = read_settings(text, "b.json", "project")
        rules = ClaudeCodeLanguage().combine([broken, policy])
        assert all(each.remedy for each in rules.language.check([broken, policy], rules))
        for _ in range(20):
            args = dict.fromkeys(("command", "file_path", "url"), noise())
            call = Call(draw.choice(["Bash"] * 9 + TOOLS), args, context=HERE)
            assert decide_call(rules, call).effect in ("allow", "ask", "deny")


@pytest.mark.parametrize(
    "command", ["(" * 5000, "a && " * 5000 + "a", "env " * 5000, "a" * 300_000]
)
def test_a_huge_command_asks(settings, command):
    assert decide_call(settings(allow=["Bash(b *)"])[1], bash(command)).effect == "ask"


def test_a_deny_that_is_dropped_is_a_warning(tmp_path):
    path = tmp_path / "settings.json"
    path.write_text('{"permissions": {"deny": ["Write(docs/**)"], "allow": ["Write(a)"]}}')
    (warning,) = read_policy(path).warnings
    assert warning.remedy == "Write Edit(docs/**)."
