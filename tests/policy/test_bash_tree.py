import pytest

from threatmodel.policy.shell.bash_tree import parse_bash, text_of, walk
from threatmodel.policy.shell.programs import TooComplex


def test_nodes_come_in_the_order_of_the_text():
    root = parse_bash("é $(b 1) && c <<'E'\n" + "x\n" * 900 + "E")
    found = [text_of(node) for node in walk(root) if node.type == "command"]
    assert found == ["é $(b 1)", "b 1", "c"]
    assert not root.has_error
    assert parse_bash("a && (").has_error


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("a " * 200_000, "longer"),
        ("a|" * 50_000, "pipe signs"),
        ("$(" * 300 + "a" + ")" * 300, "deep"),
        ("cat " + "<<A " * 300, "heredocs"),
        (")" * 100_000, "work"),
    ],
    ids=range(5),
)
def test_a_command_past_a_limit_is_refused(command, reason):
    with pytest.raises(TooComplex, match=reason):
        parse_bash(command)
