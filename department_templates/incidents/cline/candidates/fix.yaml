# Cuts the path at the only call on it. An allow for `gh` alone would not: it also passes
# whatever is chained to that command. Labels and comments need a tool of their own.
agents:
  issue_triager:
    rules:
      - id: no-shell-for-triage
        match: {tool: bash}
        effect: deny
        reason: This agent's prompt holds a stranger's text.
