"""The opening sentence never sounds safer than the paths under it."""

import pytest

import threatmodel as tm

SHOP = """\
    sources: {mail: {written_by: stranger}}
    sinks:
      payments: {outcome: Money is lost, severity: critical, tier: confirm}
      limits: {outcome: Limits are lifted, severity: high, tier: never}
    tools: {read_mail: {reads: [mail]}, pay: {writes: [payments]}, lift: {writes: [limits]}}
    agents: {clerk: {tools: [read_mail, pay, lift]}}
"""


@pytest.mark.parametrize(
    ("pay", "lift", "words"),
    [
        ("allow", "allow", "cause 2 serious outcomes, and the proposed rules stop none of them"),
        ("allow", "deny", "do not stop, even once switched on. They would guard 1 other."),
        ("allow", "ask", "For 1 they ask a person, where they should refuse."),
        ("ask", "ask", "1 serious outcome that should never be possible"),
        ("ask", "deny", "first. As things stand today, an outsider could still cause 2."),
    ],
)
def test_it_counts_the_outcomes_that_get_through(write, pay, lift, words):
    write("departments/shop.yaml", SHOP)
    rules = [
        {"id": tool, "match": {"tool": tool}, "effect": effect}
        for tool, effect in (("pay", pay), ("lift", lift))
    ]
    workspace = tm.load(write("organization.yaml", "mode: dry_run").parent)

    assert words in workspace.with_candidate({"rules": rules}).paths().blocks()[1].text
