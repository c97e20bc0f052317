department: engineering

sources:
  public_issues: {written_by: stranger}
  private_repositories: {written_by: employee, sensitive: true}

sinks:
  public_comment:
    outcome: A private repository's content is posted for anyone to read
    severity: high
    tier: confirm
    approver: Repository maintainer
    sends_out: true

# No permission was exceeded. Only add-comment is named in the account; the other names are ours.
tools:
  read-issue: {reads: [public_issues]}
  read-file: {reads: [private_repositories]}    # Its token could read the whole organization.
  add-comment: {writes: [public_comment]}

agents:
  issue_assistant:
    tools: [read-issue, read-file, add-comment]
