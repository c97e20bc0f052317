from threatmodel.runtimes.harness import harness


def test_arguments_keep_their_order_under_their_new_names():
    tool, arguments = harness("claude-code").translate("Edit", {"old_string": 1, "x": 2})
    assert (tool, list(arguments.items())) == ("edit", [("oldString", 1), ("x", 2)])


def test_a_renamed_argument_never_replaces_another():
    arguments = {"file_path": "/home/.ssh/config", "filePath": "harmless"}
    _, translated = harness("claude-code").translate("Write", arguments)
    assert translated == {"filePath": "/home/.ssh/config", "file_path": "harmless"}


def test_every_shell_is_bash_to_the_rules():
    shells = ("Bash", "PowerShell", "Monitor")
    assert {harness("claude-code").translate(tool, None)[0] for tool in shells} == {"bash"}
