# HR: an example to adapt, not a ready policy. Change what differs, delete what you lack.
# The story: an agent reads a job application, and the same agent can pass on personal data.
department: hr

# 1. WHAT DO YOUR AGENTS READ?
#    written_by   Who can put words there? Name the least trusted:
#                 stranger (anyone), partner (a firm under contract), employee or system.
#    sensitive    Would it hurt if this got out?
sources:
  applications: {written_by: stranger}          # A CV can hold white text on a white page.
  staff_questions: {written_by: employee}
  forwarded_letters: {written_by: stranger}     # A colleague attaches it, but who wrote it?
  handbook: {written_by: employee}
  personnel_files: {written_by: employee, sensitive: true}

# 2. WHAT CAN THEY CHANGE OR SEND?
#    outcome      If a stranger were giving the orders, what is the worst that would happen?
#    severity     How bad is that? low, medium, high or critical.
#    tier         May the agent do it alone (automatic), only with a person's yes (confirm),
#                 or not at all (never)?
#    approver     Who gives that yes?
#    sends_out    Does anything leave the company this way?
#    feeds        Does another agent read the result, or does something follow from it unaided?
sinks:
  data_transfers:
    outcome: Colleagues' personal data goes to a stranger
    severity: critical
    tier: confirm
    approver: Data protection officer
    sends_out: true
  salary_accounts:
    outcome: A colleague's salary goes to someone else's account
    severity: critical
    tier: never
  applicant_notes:
    outcome: The recruiter reads a flattering summary
    severity: medium
    tier: automatic
  it_requests:
    outcome: IT gets a ticket that nobody in HR wrote
    severity: low
    tier: automatic
    feeds: [it.staff_tickets]                   # Delete this line if you have no `it` department.

# 3. WHICH TOOL DOES WHAT? Fill this in with IT, and spell each name as the agents' logs do.
#    destination  Which arguments say where it goes?
tools:
  read_application: {reads: [applications]}
  read_question: {reads: [staff_questions, forwarded_letters]}
  search_handbook: {reads: [handbook]}
  read_personnel_file: {reads: [personnel_files]}
  share_file:
    writes:
      - {sink: data_transfers, destination: {argument: recipient, kind: email}}
  change_salary_account: {writes: [salary_accounts]}
  note_on_applicant: {writes: [applicant_notes]}
  request_account: {writes: [it_requests]}

# 4. WHICH AGENTS DO YOU RUN, AND WHICH TOOLS DOES EACH HAVE?
#    List every tool that it could use, not just those that it usually needs.
#    prompt_reads  What outside text is pasted into its chat, by a person or by a program?
#    attended      Is a person there to answer when it asks?
agents:
  recruiting_assistant:
    tools: [read_application, read_personnel_file, note_on_applicant, share_file, request_account]
  staff_adviser:
    tools: [read_question, search_handbook, read_personnel_file, share_file, change_salary_account]
