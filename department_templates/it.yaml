# IT: an example to adapt, not a ready policy. Change what differs, delete what you lack.
# The story: someone pastes an incident report into the chat of an agent that has a shell.
department: it

# 1. WHAT DO YOUR AGENTS READ?
#    written_by   Who can put words there? Name the least trusted:
#                 stranger (anyone), partner (a firm under contract), employee or system.
#    sensitive    Would it hurt if this got out?
sources:
  incident_reports: {written_by: stranger}      # A colleague pastes it, but a customer wrote it.
  helpdesk_mail: {written_by: stranger}         # Any mail to the helpdesk becomes a ticket.
  vendor_pages: {written_by: stranger}
  staff_tickets: {written_by: employee}
  runbooks: {written_by: employee}
  staff_directory: {written_by: system, sensitive: true}
  server_files: {written_by: employee, sensitive: true}

# 2. WHAT CAN THEY CHANGE OR SEND?
#    outcome      If a stranger were giving the orders, what is the worst that would happen?
#    severity     How bad is that? low, medium, high or critical.
#    tier         May the agent do it alone (automatic), only with a person's yes (confirm),
#                 or not at all (never)?
#    approver     Who gives that yes?
#    sends_out    Does anything leave the company this way?
sinks:
  servers:
    outcome: A stranger's program runs on our servers
    severity: critical
    tier: confirm
    approver: On-call engineer
  second_factor:
    outcome: An account loses its second sign-in step
    severity: critical
    tier: never
  passwords:
    outcome: Someone else takes over a colleague's account
    severity: high
    tier: confirm
    approver: Helpdesk lead
  web_requests:
    outcome: Server settings leave inside a web address
    severity: high
    tier: confirm
    approver: On-call engineer
    sends_out: true
  ticket_notes:
    outcome: A ticket gets a misleading internal note
    severity: low
    tier: automatic
  agent_config:
    outcome: The incident agent rewrites its own rules
    severity: critical
    tier: never                                 # A shell can write any file, so this means taking
    harness_config: true                        # the shell away, or a read-only mount.

# 3. WHICH TOOL DOES WHAT? Spell each name as the agents' logs do.
#    destination  Which arguments say where it goes?
#    when         Is it harmful only with certain arguments?
#    A shell also counts as `read`, `edit` and `webfetch`, since it can do all that they do.
tools:
  read_ticket: {reads: [helpdesk_mail, staff_tickets]}
  search_runbooks: {reads: [runbooks]}
  look_up_user: {reads: [staff_directory]}
  read: {reads: [server_files]}
  webfetch:
    reads: [vendor_pages]
    writes:
      - {sink: web_requests, destination: {argument: url, kind: url}}
  bash: {writes: [servers]}
  edit:
    writes:
      - servers
      - {sink: agent_config, when: {filePath: ["*opencode.json*", "*.opencode/*"]}}
  reset_password: {writes: [passwords]}
  disable_mfa: {writes: [second_factor]}
  note_on_ticket: {writes: [ticket_notes]}

# 4. WHICH AGENTS DO YOU RUN, AND WHICH TOOLS DOES EACH HAVE?
#    List every tool that it could use, not just those that it usually needs.
#    prompt_reads  What outside text do people paste into its chat? No tool brings it in,
#                  so the policy engine never learns that it is there.
agents:
  helpdesk_assistant:
    tools: [read_ticket, search_runbooks, look_up_user, reset_password, disable_mfa, note_on_ticket]
  incident_responder:
    tools: [search_runbooks, read, webfetch, bash, edit, note_on_ticket]
    prompt_reads: [incident_reports]
