import pytest

from threatmodel.policy.call import Call
from threatmodel.replays.explain.call import explain_call
from threatmodel.workspace.load import standalone

TYPED = {"tool": "write_stdin", "args": {"session_id": 7, "chars": "rm -rf /\n"}}


@pytest.mark.parametrize(
    ("tool", "args", "certain"),
    [
        ("write_stdin", TYPED["args"], False),
        ("functions.write_stdin", {"chars": "\n"}, False),
        ("WriteShellStdin", {"shell_id": 7}, False),
        ("write_stdin", {"session_id": 7, "chars": ""}, True),
        ("write_stdin", {"session_id": 7}, True),
        ("type_text", {"chars": "hello"}, True),
    ],
)
def test_text_sent_to_a_running_shell_is_never_a_certain_allow(replayed, tool, args, certain):
    result = replayed({"tool": tool, "args": args})
    assert result.rows.select("effect", "certain").rows() == [("allow", certain)]
    assert ("text-to-running-shell" in {each.check for each in result.warnings}) != certain
    told = result.explain("s", 1)._repr_html_()
    assert ("This allow is uncertain" in told) != certain
    assert explain_call(standalone(), Call(tool, args)).certain == certain


def test_a_call_with_no_recorded_arguments_may_have_sent_text(replayed):
    assert replayed({"tool": "write_stdin", "args": None}).summary()["uncertain"] == 1


def test_a_rule_that_stops_the_text_is_certain(replayed):
    result = replayed(TYPED, rules=[{"match": {"tool": "write_stdin"}, "effect": "ask"}])
    assert result.rows.select("effect", "certain").rows() == [("ask", True)]
