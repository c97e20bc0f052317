"""A mechanism's say on the files that a command takes its settings from."""

from threatmodel.advice.mechanisms.what_ifs import try_mechanisms

RULES = [
    {"match": {"tool": "bash"}, "effect": "deny"},
    {"match": {"tool": "bash", "args": {"command": "git status"}}, "effect": "allow"},
]
SHOP = """
sources: [mail]
sinks: [bank]
tools: {look: {reads: [mail]}, bash: {writes: [bank]}, write: {}}
agents: {clerk: {tools: [look, bash, write]}}
"""


def test_mechanisms_are_tried_where_an_agent_can_edit_the_settings_of_git(company):
    found = try_mechanisms(company({"rules": RULES}, shop=SHOP))
    cuts = {
        each.key: [(cut.source, cut.sink) for cut in each.cuts or ()] for each in found.what_ifs
    }
    assert cuts["read_only"] == [("shop.mail", "shop.bank")]
    assert cuts["path_restriction"] == []
