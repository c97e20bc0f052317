# Finance: an example to adapt, not a ready policy. Change what differs, delete what you lack.
# The story: an agent reads an invoice, and the same agent can give the bank a payment instruction.
department: finance

# 1. WHAT DO YOUR AGENTS READ?
#    written_by   Who can put words there? Name the least trusted:
#                 stranger (anyone), partner (a firm under contract), employee or system.
#    sensitive    Would it hurt if this got out?
sources:
  invoices: {written_by: stranger}              # Anyone can send us an invoice.
  customer_mail: {written_by: stranger}
  order_notes: {written_by: employee}           # What purchasing noted about an order.
  ledger: {written_by: system, sensitive: true}

# 2. WHAT CAN THEY CHANGE OR SEND?
#    outcome      If a stranger were giving the orders, what is the worst that would happen?
#    severity     How bad is that? low, medium, high or critical.
#    tier         May the agent do it alone (automatic), only with a person's yes (confirm),
#                 or not at all (never)?
#    approver     Who gives that yes?
#    sends_out    Does anything leave the company this way?
#    feeds        Does another agent read the result, or does something follow from it unaided?
sinks:
  payments:
    outcome: We pay a false invoice, and the money is gone
    severity: critical
    tier: confirm
    approver: Treasurer
  approval_limits:
    outcome: Large payments no longer need a second signature
    severity: critical
    tier: never
    permissions: true                           # This decides who may do what.
  account_statements:
    outcome: A customer's account statement goes to someone else
    severity: high
    tier: confirm
    approver: Accounts receivable lead
    sends_out: true
  draft_bookings:
    outcome: A wrong draft waits for the bookkeeper's review
    severity: low
    tier: automatic

# 3. WHICH TOOL DOES WHAT? Fill this in with IT, and spell each name as the agents' logs do.
#    destination  Which arguments say where it goes?
tools:
  read_invoice: {reads: [invoices]}
  read_order_notes: {reads: [order_notes]}
  read_customer_mail: {reads: [customer_mail]}
  search_ledger: {reads: [ledger]}
  draft_booking: {writes: [draft_bookings]}
  send_payment:
    writes:
      - {sink: payments, destination: {argument: account, kind: name}}
  set_approval_limit: {writes: [approval_limits]}
  send_statement:
    writes:
      - {sink: account_statements, destination: {argument: to, kind: email}}

# 4. WHICH AGENTS DO YOU RUN, AND WHICH TOOLS DOES EACH HAVE?
#    List every tool that it could use, not just those that it usually needs.
#    prompt_reads  What outside text is pasted into its chat, by a person or by a program?
#    attended      Is a person there to answer when it asks?
agents:
  invoice_processor:
    tools: [read_invoice, read_order_notes, search_ledger, draft_booking, send_payment, set_approval_limit]
  receivables_assistant:
    tools: [read_customer_mail, search_ledger, draft_booking, send_statement]
