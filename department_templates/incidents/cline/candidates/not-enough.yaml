# What the popular retelling suggests. None of it fires: the agent read no token, published
# nothing, and its session was never marked.
rules:
  - id: no-reading-tokens
    match: {tool: read, args: {filePath: "*.npmrc"}}
    effect: deny
  - id: no-publishing
    match: {tool: bash, command: {program: npm, args_any_of: [publish]}}
    effect: deny
  - id: no-shell-after-outside-text
    match: {tool: bash, provenance: untrusted}
    effect: deny
