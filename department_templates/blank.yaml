# A blank department. Save it in departments/ under your department's name, such as legal.yaml.
# Under each question, remove the # before the example and put in your own answers.
# Questions 1 and 2 are enough for a first picture. A missing answer counts as the worse one.

# 1. WHAT DO YOUR AGENTS READ?
#    written_by   Who can put words there? Name the least trusted:
#                 stranger (anyone), partner (a firm under contract), employee or system.
#    sensitive    Would it hurt if this got out?
sources:
  # customer_letters: {written_by: stranger, sensitive: false}

# 2. WHAT CAN THEY CHANGE OR SEND?
#    outcome      If a stranger were giving the orders, what is the worst that would happen?
#    severity     How bad is that? low, medium, high or critical.
#    tier         May the agent do it alone (automatic), only with a person's yes (confirm),
#                 or not at all (never)?
#    approver     Who gives that yes?
#    sends_out    Does anything leave the company this way?
#    feeds        Does another agent read the result, or does something follow from it unaided?
sinks:
  # refunds:
  #   outcome: We refund an order that was never placed
  #   severity: high
  #   tier: confirm
  #   approver: Customer service lead

# 3. WHICH TOOL DOES WHAT? Fill this in with IT, and spell each name as the agents' logs do.
#    destination  Which arguments say where it goes?
tools:
  # read_letter: {reads: [customer_letters]}
  # give_refund: {writes: [refunds]}

# 4. WHICH AGENTS DO YOU RUN, AND WHICH TOOLS DOES EACH HAVE?
#    List every tool that it could use, not just those that it usually needs.
#    prompt_reads  What outside text is pasted into its chat, by a person or by a program?
#    attended      Is a person there to answer when it asks?
agents:
  # service_assistant:
  #   tools: [read_letter, give_refund]
