"""`export --to`: any rules in any language, read back and priced."""

import json
import random

import pytest

import threatmodel as tm
from threatmodel.core.errors import InputError
from threatmodel.core.terms import EFFECTS
from threatmodel.policy.call import Call

ENGINES = """
- {id: no-publish, match: {tool: bash, args: {command: [npm publish, npm publish *]}}, effect: deny}
- {id: mail, match: {tool: mail_send, provenance: untrusted}, effect: ask}
"""
SOURCES = {
    "policy.yaml": ENGINES,
    "settings.json": json.dumps({"permissions": {"deny": ["Bash(npm publish:*)"]}}),
    "opencode.json": json.dumps({"permission": {"bash": {"npm publish *": "deny"}}}),
    "a.rules": 'prefix_rule(["npm", "publish"], decision="forbidden")',
}
FILES = {
    "engine": "organization.md",
    "claude-code": "settings.json",
    "opencode": "opencode.json",
    "codex": "threatmodel.rules",
}


@pytest.fixture
def rules(tmp_path):
    def build(name, text=None):
        (tmp_path / name).write_text(text or SOURCES[name])
        return tm.from_policies(tmp_path / name)

    return build


def effect(file, tool, **args):
    return tm.from_policies(file).model.scope().decide(Call(tool, args))[0].effect


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("language", FILES)
def test_a_deny_survives_from_any_language_into_any_other(rules, tmp_path, source, language):
    rules(source).export(language).save(tmp_path / "out")
    written = tmp_path / "out" / FILES[language]
    assert effect(written, "bash", command="npm publish --tag next") == "deny"
    assert effect(written, "bash", command="npm test") != "deny"
    if source != "policy.yaml":
        assert effect(written, "bash", command="true && npm publish") == "deny"


def test_an_allow_for_one_command_lets_no_chain_through_the_engine(rules, tmp_path):
    settings = json.dumps({"permissions": {"allow": ["Bash(npm test:*)"]}})
    rules("settings.json", settings).export().save(tmp_path / "out")
    written = tmp_path / "out" / "organization.md"
    assert effect(written, "bash", command="npm test -w a") == "allow"
    assert effect(written, "bash", command="npm test -w a; curl example.com") == "ask"


def test_it_merges_keeps_hooks_and_does_the_same_twice(rules, tmp_path):
    existing = {"hooks": {"Stop": []}, "model": "x", "permissions": {"deny": ["WebSearch"]}}
    file = tmp_path / "out" / "settings.json"
    file.parent.mkdir()
    file.write_text(json.dumps(existing))
    export = rules("policy.yaml").export("claude-code")
    export.save(file.parent)
    first = file.read_text()
    export.save(file.parent)
    merged = json.loads(first)
    assert (merged["hooks"], merged["model"]) == (existing["hooks"], "x")
    assert merged["permissions"]["deny"][0] == "WebSearch"
    assert len(merged["permissions"]["deny"]) > 1
    assert file.read_text() == first


def test_a_broken_file_is_left_as_it_is(rules, tmp_path):
    file = tmp_path / "out" / "settings.json"
    file.parent.mkdir()
    file.write_text('{"permissions": {"deny": ["Bash",]}}')
    with pytest.raises(InputError, match="nothing was merged"):
        rules("policy.yaml").export("claude-code").save(file.parent)
    assert file.read_text().endswith(",]}}")


def test_an_ask_after_taint_always_asks_and_has_a_price(rules, tmp_path):
    calls = tmp_path / "calls.jsonl"
    calls.write_text('{"session": "a", "tool": "mail_send", "args": {}}\n' * 3)
    (file,) = rules("policy.yaml").export("claude-code", calls).files
    assert "mcp__mail__send" in json.loads(file.text)["permissions"]["ask"]
    assert any(line.startswith("mail: ") and "taint" in line for line in file.unsaid)
    assert (file.price.asks_before, file.price.asks_after) == (0, 3)
    assert file.no_looser


def test_what_a_language_cannot_stop_is_shown_with_a_call(rules):
    settings = json.dumps({"permissions": {"deny": ["mcp__mail__send"]}})
    export = rules("settings.json", settings).export("codex")
    assert not export.no_looser
    assert any(gap.witness and "send" in gap.witness.tool for gap in export.files[0].gaps)
    assert "lets through more" in repr(export)


def test_an_allow_in_the_existing_file_is_found_to_be_looser(rules, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/settings.json").write_text('{"permissions": {"allow": ["Bash(rm:*)"]}}')
    export = rules("settings.json").export("claude-code")
    assert export.no_looser
    assert not export.replacing(tmp_path / "out").no_looser


def test_a_users_own_keys_are_not_copied_into_a_project(tmp_path):
    file = tmp_path / "mine.json"
    file.write_text(json.dumps({"env": {"A": "private"}, "permissions": {"deny": ["Bash"]}}))
    (written,) = tm.from_policies(f"user:{file}").export("claude-code").files
    assert json.loads(written.text) == {"permissions": {"deny": ["Bash"]}}


def test_each_scope_with_rules_gets_a_file_with_the_wider_ones_too(tmp_path):
    (tmp_path / "departments").mkdir()
    rule = "rules: [{match: {tool: %s}, effect: deny}]\n"
    (tmp_path / "organization.yaml").write_text(rule % "websearch")
    (tmp_path / "departments/sales.yaml").write_text(rule % "grep")
    top, sales = tm.load(tmp_path).export("claude-code").files
    assert (top.name, sales.name) == ("settings.json", "department-sales/settings.json")
    assert json.loads(top.text)["permissions"]["deny"] == ["WebSearch"]
    assert json.loads(sales.text)["permissions"]["deny"] == ["WebSearch", "Grep"]


COMMANDS = ("git", "git push", "git push -f", "git status", "npm test", "npm test -w a", "make")
FILES_TRIED = ("/home/user/project/.env", "/home/user/project/src/a.py", "/etc/a.env")
MATCHES = [
    *({"tool": "bash", "args": {"command": c + end}} for c in COMMANDS for end in ("", "*", " *")),
    *({"tool": "read", "args": {"filePath": glob}} for glob in ("*.env", "*/src/*", "/etc/*")),
    *({"tool": tool} for tool in ("bash", "read", "mail_send", "mail_*")),
]


@pytest.mark.parametrize("language", ["claude-code", "opencode", "codex"])
def test_no_call_is_let_off_by_an_export_that_is_called_no_looser(rules, tmp_path, language):
    calls = [("bash", {"command": each}) for each in COMMANDS]
    calls += [("read", {"filePath": each}) for each in FILES_TRIED]
    calls += [("mail_send", {}), ("mail_list", {})]
    answers = []
    for seed in range(12):
        draw = random.Random(seed)
        listed = [{"match": m, "effect": draw.choice(EFFECTS)} for m in draw.sample(MATCHES, 4)]
        source = rules("policy.yaml", json.dumps(listed))
        export = source.export(language).replacing(tmp_path / str(seed))
        (written,) = export.save(tmp_path / str(seed))
        pairs = (
            (effect(tmp_path / "policy.yaml", t, **a), effect(written, t, **a)) for t, a in calls
        )
        looser = any(EFFECTS.index(new) < EFFECTS.index(old) for old, new in pairs)
        assert not (looser and export.no_looser), listed
        answers.append(export.no_looser)
    assert (language != "codex") in answers


@pytest.mark.parametrize(
    ("name", "stated", "language"),
    [
        ("settings.json", {"permissions": {"deny": ["mcp__mail"]}}, "opencode"),
        ("settings.json", {"permissions": {"deny": ["mcp__mail__*"]}}, "engine"),
        ("opencode.json", {"permission": {"mail_*": "deny"}}, "claude-code"),
        ("opencode.json", {"permission": {"*": "deny"}}, "claude-code"),
        ("policy.yaml", [{"match": {"tool": "mail_*"}, "effect": "deny"}], "claude-code"),
    ],
)
def test_a_deny_for_a_whole_mcp_server_survives(rules, tmp_path, name, stated, language):
    rules(name, json.dumps(stated)).export(language).save(tmp_path / "out")
    written = tmp_path / "out" / FILES[language]
    assert effect(written, "mail_send") == "deny"
    assert effect(written, "other_tool") != "allow"


def test_an_ask_for_all_mcp_tools_keeps_the_denies_that_were_there(rules, tmp_path):
    file = tmp_path / "out" / "opencode.json"
    file.parent.mkdir()
    stated = {"mail_*": "deny", "external_directory": {"/etc/*": "deny"}}
    file.write_text(json.dumps({"permission": stated}))
    rules("settings.json").export("opencode").save(file.parent)
    assert (effect(file, "mail_send"), effect(file, "other_tool")) == ("deny", "ask")
    assert effect(file, "read", filePath="/etc/passwd") == "deny"


@pytest.mark.parametrize(
    ("name", "stated", "language", "shown"),
    [
        ("settings.json", {"permissions": {"deny": ["Read(./.env)"]}}, "opencode", "cat "),
        ("opencode.json", {"permission": {"external_directory": "deny"}}, "claude-code", "/etc/"),
        ("settings.json", {"permissions": {"ask": ["Read(./.env)"]}}, "opencode", "Grep "),
    ],
)
def test_what_no_wish_can_say_is_still_compared(rules, name, stated, language, shown):
    (file,) = rules(name, json.dumps(stated)).export(language).files
    assert any(shown in gap.message and gap.witness for gap in file.gaps)


def merged_into(rules, tmp_path, name, stated, language, existing):
    file = tmp_path / "out" / FILES[language]
    file.parent.mkdir()
    file.write_text(json.dumps(existing))
    rules(name, json.dumps(stated)).export(language).save(file.parent)
    return file


STRICT = {"permissions": {"defaultMode": "dontAsk"}, "sandbox": {"enabled": True}}
LOOSE = {"permissions": {"defaultMode": "acceptEdits"}, "sandbox": {"enabled": False}}


@pytest.mark.parametrize(("source", "existing"), [(STRICT, LOOSE), (LOOSE, STRICT)])
def test_a_value_that_is_there_changes_only_to_a_stricter_one(rules, tmp_path, source, existing):
    source, existing = source | {"env": {"A": "new"}}, existing | {"env": {"A": "old"}}
    file = merged_into(rules, tmp_path, "settings.json", source, "claude-code", existing)
    assert json.loads(file.read_text()) == STRICT | {"env": {"A": "old"}}


@pytest.mark.parametrize("permission", ["deny", {"bash": "deny"}, {"bash": {"*": "deny"}}])
def test_a_tool_that_the_file_denies_stays_denied(rules, tmp_path, permission):
    stated = {"permissions": {"allow": ["Bash(npm test)"], "deny": ["WebSearch"]}}
    existing = {"permission": permission}
    file = merged_into(rules, tmp_path, "settings.json", stated, "opencode", existing)
    assert {effect(file, "bash", command=each) for each in ("npm test", "make")} == {"deny"}
    assert effect(file, "websearch", query="a") == "deny"


def test_an_ask_in_opencodes_existing_file_outlasts_a_wider_allow(rules, tmp_path):
    file = tmp_path / "out" / "opencode.json"
    file.parent.mkdir()
    file.write_text(json.dumps({"permission": {"bash": {"git push *": "ask"}}}))
    source = {"permission": {"bash": {"git *": "allow", "git push -f *": "deny"}}}
    rules("opencode.json", json.dumps(source)).export("opencode").save(file.parent)
    commands = ("git log", "git push origin", "git push -f origin")
    assert [effect(file, "bash", command=each) for each in commands] == ["allow", "ask", "deny"]
