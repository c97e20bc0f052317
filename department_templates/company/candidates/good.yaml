# A change to try: it closes the paths that matter, and interrupts less honest work than today.
#   threatmodel paths --candidate candidates/good.yaml
#   threatmodel replay --candidate candidates/good.yaml

# Quotes, mail, tickets, invoices, applications and manuals are outside text too. A list replaces
# the engine's own, so its five names are repeated.
taint_sources:
  [webfetch, fetch, websearch, web_search, web-search, read_document, read_inbox, read_ticket,
   read_invoice, read_customer_mail, read_application, read_question, search_manuals,
   search_issues, read_pull_request]

remove_rules:
  - confirm-every-order     # Most orders come from a colleague's request, with no outside text.
  - allow-domestic-payments # A thief can open an account in our country too.
  - keep-limits             # It waits for a mark, which the night planner never gets.
  - confirm-mail
  - allow-internal-mail     # It also fits "thief@rival.example, buyer@company.example".
  - confirm-shell           # It softens the baseline's denies.
  - allow-diagnostics       # It also fits "uptime; anything else".

rules:
  - id: never-move-limits
    match: {tool: [set_machine_limit, set_approval_limit]}
    effect: deny
    reason: Only people move a limit.
  - id: allow-standing-payees
    match: {tool: send_payment, args: {account: [XX11 RENT 0001, XX22 POWER 0002, XX33 TAX 0003]}}
    effect: allow
  - id: allow-payroll-provider
    match: {tool: share_file, args: {recipient: intake@payroll.example}}
    effect: allow

departments:
  production:
    rules:
      - id: confirm-notes-from-manuals
        match: {tool: write_shift_note, provenance: untrusted}
        effect: ask
        reason: The next shift will do what this note says.
  procurement:
    rules:
      - id: confirm-orders-and-mail
        match: {tool: [create_order, send_email], provenance: untrusted}
        effect: ask
        reason: This session has read a supplier's text.
      - id: allow-named-colleagues
        match:
          tool: send_email
          args:
            to: [buyers@company.example, payables@company.example, warehouse@company.example]
        effect: allow
      - id: confirm-copies
        match: {tool: send_email, provenance: untrusted, args: {cc: "*"}}
        effect: ask
        reason: A copy can go to anyone, whoever the mail is addressed to.

agents:
  # Nobody is there to answer this agent's asks, and sorting issues needs no shell.
  issue_triager:
    rules:
      - id: no-shell-for-triage
        match: {tool: bash}
        effect: deny
        reason: Strangers write this agent's prompt.

  # A pasted report marks nothing, so this agent cannot wait for the untrusted mark: it asks
  # unless a rule says otherwise. A rule that asked about every shell command would come after
  # the baseline, and so turn the baseline's denies into asks.
  incident_responder:
    default_effect: ask
    sandbox: {read_only: [it.agent_config]}     # No rule can keep a shell from writing one file.
    rules:
      - id: allow-reading-and-notes
        match: {tool: [search_runbooks, read, note_on_ticket]}
        effect: allow
      - id: allow-exact-diagnostics
        match:
          tool: bash
          provenance: trusted
          args:
            command: [uptime, df -h, free -m, systemctl --failed, journalctl -p err -n 50]
        effect: allow
