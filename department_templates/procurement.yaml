# Procurement: an example to adapt, not a ready policy. Change what differs, delete what you lack.
# The story: an agent reads a supplier's quote, and the same agent can change supplier records.
department: procurement

# 1. WHAT DO YOUR AGENTS READ?
#    written_by   Who can put words there? Name the least trusted:
#                 stranger (anyone), partner (a firm under contract), employee or system.
#    sensitive    Would it hurt if this got out?
sources:
  supplier_quotes: {written_by: stranger}       # Any firm may send in a quote.
  supplier_websites: {written_by: stranger}
  supplier_mail: {written_by: partner}          # The order inbox accepts listed suppliers only.
  purchase_requests: {written_by: employee}
  contracts: {written_by: employee, sensitive: true}
  supplier_records: {written_by: system, sensitive: true}

# 2. WHAT CAN THEY CHANGE OR SEND?
#    outcome      If a stranger were giving the orders, what is the worst that would happen?
#    severity     How bad is that? low, medium, high or critical.
#    tier         May the agent do it alone (automatic), only with a person's yes (confirm),
#                 or not at all (never)?
#    approver     Who gives that yes?
#    sends_out    Does anything leave the company this way?
#    feeds        Does another department's agent read the result?
sinks:
  bank_details:
    outcome: A supplier's payment goes to someone else's account
    severity: critical
    tier: confirm
    approver: Accounts payable lead
  purchase_orders:
    outcome: We order goods that nobody asked for
    severity: high
    tier: confirm
    approver: Purchasing lead
  outside_mail:
    outcome: Contract terms reach a competitor
    severity: high
    tier: confirm
    approver: Purchasing lead
    sends_out: true
  web_requests:
    outcome: Our prices leave inside a web address
    severity: medium
    tier: confirm
    approver: Purchasing lead
    sends_out: true
  order_notes:
    outcome: A false note is filed
    severity: low
    tier: automatic
    feeds: [finance.order_notes]                # Delete this line if you have no `finance` department.
  it_requests:
    outcome: IT gets a ticket that no buyer wrote
    severity: low
    tier: automatic
    feeds: [it.staff_tickets]                   # Delete this line if you have no `it` department.
  agent_config:
    outcome: The purchasing agent rewrites its own rules
    severity: critical
    tier: never
    harness_config: true                        # These are the settings that switch the checks on.

# 3. WHICH TOOL DOES WHAT? Fill this in with IT, and spell each name as the agents' logs do.
#    destination  Which arguments say where it goes?
#    when         Is it harmful only with certain arguments?
tools:
  read_document: {reads: [supplier_quotes, contracts]}
  read_inbox: {reads: [supplier_mail]}
  read_request: {reads: [purchase_requests]}
  look_up_supplier: {reads: [supplier_records]}
  webfetch:
    reads: [supplier_websites]
    writes:
      - {sink: web_requests, destination: {argument: url, kind: url}}
  update_supplier: {writes: [bank_details]}
  create_order: {writes: [purchase_orders]}
  send_email:
    writes:
      - {sink: outside_mail, destination: {argument: [to, cc], kind: email}}
  save_note: {writes: [order_notes]}
  open_ticket: {writes: [it_requests]}
  write:
    writes:
      - order_notes
      - {sink: agent_config, when: {filePath: ["*opencode.json*", "*.opencode/*"]}}

# 4. WHICH AGENTS DO YOU RUN, AND WHICH TOOLS DOES EACH HAVE?
#    List every tool that it could use, not just those that it usually needs.
#    Do people paste outside text into its chat? Then name that source under `prompt_reads`.
agents:
  quote_comparer:
    tools: [read_document, look_up_supplier, webfetch, update_supplier, save_note]
  order_assistant:
    tools: [read_request, read_inbox, look_up_supplier, create_order, send_email, open_ticket, write]
