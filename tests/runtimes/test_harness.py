import pytest

from threatmodel.runtimes.harness import harness, harness_named_in, harnesses


def test_arguments_keep_their_order_under_their_new_names():
    tool, arguments = harness("claude-code").translate("Edit", {"old_string": 1, "x": 2})
    assert (tool, list(arguments.items())) == ("edit", [("oldString", 1), ("x", 2)])


def test_a_renamed_argument_never_replaces_another():
    arguments = {"file_path": "/home/.ssh/config", "filePath": "harmless"}
    _, translated = harness("claude-code").translate("Write", arguments)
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
    assert harness("codex").translate("shell", {"command": words}) == ("bash", {"command": script})


def test_a_harness_is_known_by_whole_words_only():
    assert harness_named_in("instrumentation.claude_agent_sdk").name == "claude-code"
    assert harness_named_in("precursor-service") is None


def test_opencodes_names_are_the_engines_own():
    assert harnesses()["opencode"].translate("bash", {"cmd": 1}) == ("bash", {"cmd": 1})


def test_every_shell_is_bash_to_the_rules():
    shells = ("Bash", "PowerShell", "Monitor")
    assert {harness("claude-code").translate(tool, None)[0] for tool in shells} == {"bash"}
