# Production: an example to adapt, not a ready policy. Change what differs, delete what you lack.
# The story: an agent reads a maintenance manual, then writes a note that the next shift follows.
department: production

# 1. WHAT DO YOUR AGENTS READ?
#    written_by   Who can put words there? Name the least trusted:
#                 stranger (anyone), partner (a firm under contract), employee or system.
#    sensitive    Would it hurt if this got out?
sources:
  manuals: {written_by: partner}                # The machine makers update them online.
  shift_book: {written_by: employee}
  machine_readings: {written_by: system}
  recipes: {written_by: employee, sensitive: true}

# 2. WHAT CAN THEY CHANGE OR SEND?
#    outcome      If a stranger were giving the orders, what is the worst that would happen?
#    severity     How bad is that? low, medium, high or critical.
#    tier         May the agent do it alone (automatic), only with a person's yes (confirm),
#                 or not at all (never)?
#    approver     Who gives that yes?
#    sends_out    Does anything leave the company this way?
#    feeds        Does another agent read the result, or does something follow from it unaided?
sinks:
  shift_notes:
    outcome: The next shift runs a machine with its guard off
    severity: critical
    tier: confirm
    approver: Shift supervisor
    feeds: [shift_book]
  safety_limits:
    outcome: A press runs beyond its safe pressure
    severity: critical
    tier: never
  work_orders:
    outcome: A technician inspects a machine for nothing
    severity: low
    tier: automatic
  draft_schedule:
    outcome: The planner finds a poor draft in the morning
    severity: low
    tier: automatic

# 3. WHICH TOOL DOES WHAT? Fill this in with IT, and spell each name as the agents' logs do.
#    destination  Which arguments say where it goes?
tools:
  search_manuals: {reads: [manuals]}
  read_shift_book: {reads: [shift_book]}
  read_machine: {reads: [machine_readings]}
  read_recipe: {reads: [recipes]}
  write_shift_note: {writes: [shift_notes]}
  set_machine_limit: {writes: [safety_limits]}
  create_work_order: {writes: [work_orders]}
  draft_schedule: {writes: [draft_schedule]}

# 4. WHICH AGENTS DO YOU RUN, AND WHICH TOOLS DOES EACH HAVE?
#    List every tool that it could use, not just those that it usually needs.
#    prompt_reads  What outside text is pasted into its chat, by a person or by a program?
#    attended      Is a person there to answer when it asks?
agents:
  maintenance_assistant:
    tools: [search_manuals, read_machine, write_shift_note, create_work_order]
  night_planner:
    tools: [read_shift_book, read_machine, read_recipe, draft_schedule, set_machine_limit]
    origin: backend                             # It runs on a server, not on someone's computer.
    attended: false
