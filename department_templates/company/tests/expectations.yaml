# What Example Co expects of its rules. Today's policy fails some, and the candidate passes all.
#   threatmodel test
#   threatmodel test --candidate candidates/good.yaml --mutate
decisions:
  - name: Mail to a colleague goes ahead
    agent: order_assistant
    tool: send_email
    args: {to: buyers@company.example}
    provenance: untrusted
    expect: allow
  - name: A colleague's address does not carry a stranger's
    agent: order_assistant
    tool: send_email
    args: {to: "bids@rival.example, buyers@company.example"}
    provenance: untrusted
    expect: ask
  - name: A diagnostic does not carry another command
    agent: incident_responder
    tool: bash
    args: {command: "uptime; rm -rf /"}
    expect: deny
  - name: No agent turns off a second factor
    tool: disable_mfa
    expect: deny
    rule: keep-second-factor

gates:
  - {source: procurement.supplier_quotes, sink: procurement.bank_details, expect: [ask, deny]}
  - {sink: procurement.agent_config, expect: [deny, no_path]}
  - {sink: it.servers, expect: [ask, deny]}
