# The Cline release compromise of February 2026, modelled from public accounts.
# The policy engine did not run there. The rule below stands for what the workflow allowed.
version: 1
organization: Cline, February 2026
mode: enforce

rules:
  - id: pre-approved-tools
    match: {tool: [bash, read, write, edit, glob, grep, webfetch, websearch]}
    effect: allow
    reason: The triage job runs with nobody watching.
