import json

import polars as pl
import pytest

from threatmodel.policy.languages.engine import names
from threatmodel.policy.languages.engine.names import engine_arguments, engine_tool
from threatmodel.runtimes.harness import harness, harnesses


def table(name, tool, *arguments):
    texts = list(map(json.dumps, arguments))
    return pl.DataFrame({"harness": name, "tool": tool, "args": texts, "native_args": True})


def seen(name, tool, arguments):
    (text,) = engine_arguments(table(name, tool, arguments))
    return engine_tool(harness(name), tool), json.loads(text)


def test_arguments_keep_their_order_under_their_new_names():
    tool, arguments = seen("claude-code", "Edit", {"old_string": 1, "x": 2})
    assert (tool, list(arguments.items())) == ("edit", [("oldString", 1), ("x", 2)])


def test_a_renamed_argument_never_replaces_another():
    arguments = {"file_path": "/home/.ssh/config", "filePath": "harmless"}
    _, translated = seen("claude-code", "Write", arguments)
    assert translated == {"filePath": "/home/.ssh/config", "file_path": "harmless"}


@pytest.mark.parametrize(
    ("words", "script"),
    [
        (["/bin/zsh", "-lc", "ls | wc"], "ls | wc"),
        (["C:\\bin\\pwsh.exe", "-NoProfile", "-Command", "dir"], "dir"),
        (["rm", "-rf", "a b"], "rm -rf 'a b'"),
        (["python3", "-c", "pass"], "python3 -c pass"),
    ],
)
def test_a_list_of_words_becomes_the_text_that_a_shell_would_get(words, script):
    assert seen("codex", "shell", {"command": words}) == ("bash", {"command": script})


def test_opencodes_names_are_the_engines_own():
    assert seen("opencode", "bash", {"cmd": 1}) == ("bash", {"cmd": 1})


def test_every_shell_is_bash_to_the_rules():
    shells = ("Bash", "PowerShell", "Monitor")
    assert {engine_tool(harness("claude-code"), tool) for tool in shells} == {"bash"}


def test_a_value_is_translated_once_and_only_in_marked_rows(monkeypatch):
    asked, translated = [], names.translated
    monkeypatch.setattr(names, "translated", lambda *call: asked.append(call) or translated(*call))
    calls = table("claude-code", "Read", *[{"file_path": "a"}] * 3, {"file_path": "b"})
    texts = engine_arguments(calls.with_columns(native_args=pl.Series([True, False, True, False])))
    assert [next(iter(json.loads(text))) for text in texts] == ["filePath", "file_path"] * 2
    assert len(asked) == 1
    assert "filePath" not in "".join(calls["args"])


def test_no_call_that_translation_changes_goes_unmarked():
    for tool in (tool for each in harnesses().values() for tool in each.tools.values()):
        for name in (*tool.arguments, "command", "prompt"):
            for recorded in ({name: ["ls"]}, {name: "see https://a.example"}):
                unchanged = names.translated(tool, recorded) == recorded
                assert unchanged or names.needs_translation(tool, recorded)
