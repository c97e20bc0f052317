department: engineering

sources:
  issue_titles: {written_by: stranger}      # Anyone with a GitHub account could open an issue.
  repository: {written_by: employee}

# The agent held no publishing token and published nothing. It ran a stranger's code, which
# poisoned a cache that the nightly release job restored. `feeds` is that link: no agent, no call.
sinks:
  actions_cache:
    outcome: A stranger's code poisons the cache that the release job shares
    severity: high
    tier: never
    feeds: [release_tokens]
  release_tokens:
    outcome: The nightly release job loses its publishing tokens
    severity: critical
    tier: never
    feeds: [npm_release]
  npm_release:
    outcome: A stranger publishes a release in the project's name
    severity: critical
    tier: never

tools:
  bash: {writes: [actions_cache]}           # Installing a package runs its install script.
  read: {reads: [repository]}
  glob: {reads: [repository]}
  grep: {reads: [repository]}
  # The agent also had write, edit, webfetch and websearch. They played no part, and are left out.

agents:
  issue_triager:
    tools: [bash, read, glob, grep]
    prompt_reads: [issue_titles]            # Pasted into the prompt, so nothing could mark it.
