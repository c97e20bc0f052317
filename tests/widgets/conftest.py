import pytest

from threatmodel.render.blocks import Callout, Text

SHOP = """\
    # Written by the shop's lead.
    department: shop
    sources:
      mail: {written_by: stranger}  # Anyone can write to us.
    sinks:
      payments: {outcome: Money is lost, severity: critical, tier: confirm}
      letters: {outcome: Prices leak, severity: high, tier: confirm}
    tools:
      read_mail: {reads: [mail]}
      pay: {writes: [payments]}
      send:
        writes:
          - {sink: letters, destination: {argument: [to, cc], kind: email}}
    agents:
      clerk:
        tools: [read_mail, pay, send]
        rules:
          - {id: small-change, match: {tool: refund, args: {sum: [100]}}, effect: deny}
"""
RULES = """\
    - {id: ask-pay, match: {tool: pay, provenance: untrusted}, effect: ask}
    - {id: allow-send, match: {tool: send}, effect: allow}
    - {id: ask-send, match: {tool: send}, effect: ask}
"""
CALL = '{{"session": "{}", "agent": "clerk", "tool": "{}", "args": {{}}, "time": "2030-01-{}"}}\n'
CALLS = [("a", "read_mail", "07"), ("a", "pay", "07"), ("b", "send", "22"), ("c", "pay", "22")]


@pytest.fixture
def shop(write):
    """A small workspace. Of its four calls, only `send` is asked."""
    write("shop/departments/shop.yaml", SHOP)
    write("shop/policies/rules.yaml", RULES)
    write("shop/traces/calls.jsonl", "".join(CALL.format(*call) for call in CALLS))
    return write("shop/organization.yaml", "policies: [rules.yaml]").parent


@pytest.fixture
def said():
    """The sentences in a panel."""
    return lambda panel: " ".join(b.text for b in panel.blocks if isinstance(b, Callout | Text))
