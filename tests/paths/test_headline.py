from threatmodel.paths.answer import headline
from threatmodel.paths.worst_outcomes import find_paths

SHOP = """
sources: {mail: {written_by: stranger}}
sinks:
  money: {outcome: Money is sent, severity: high, tier: confirm, approver: lead}
  notes: {outcome: A note is changed, severity: high, tier: automatic}
tools: {read_mail: {reads: [mail]}, pay: {writes: [money]}, note: {writes: [notes]}}
agents: {clerk: {tools: [read_mail, pay, note]}}
"""


def test_open_outcomes_that_need_no_approval_are_counted_beside_the_weak_ones(company):
    text = headline(find_paths(company(shop=SHOP))).text
    assert "could cause 1 serious outcome" in text
    assert text.endswith("You require no approval for 1 more open outcome.")
