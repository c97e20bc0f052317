version: 1
department: sales
sources:
  inbox: {written_by: stranger}
sinks:
  refunds: {outcome: Money leaves, severity: high, tier: confirm, approver: Sales lead}
tools:
  read_mail: {reads: [inbox]}
  refund: {writes: [{sink: refunds, when: {amount: "*"}}]}
agents:
  seller: {tools: [read_mail, refund]}
