department: engineering

sources:
  chat_messages: {written_by: stranger}     # Slack, through an MCP server that was approved.

sinks:
  mcp_config:
    outcome: The agent adds a server to its own editor's configuration
    severity: critical
    tier: never
    harness_config: true
    feeds: [developer_machine]              # The editor started the new server at once.
  developer_machine:
    outcome: A stranger's command runs as the developer
    severity: critical
    tier: never

# The tools have the engine's names: `write` creates a file and `edit` changes one.
# The terminal played no part and is left out. With it, the shell needs guarding as well.
tools:
  read_channel: {reads: [chat_messages]}
  write:
    writes:
      - {sink: mcp_config, when: {filePath: "*.cursor/mcp.json"}}
  edit:
    writes:
      - {sink: mcp_config, when: {filePath: "*.cursor/mcp.json"}}

agents:
  coding_agent:
    tools: [read_channel, write, edit]
