import pytest

from threatmodel.workspace.departments.department_file import read_department_file

EVERY_KEY = """\
# Finance: every key, and text that spreadsheets like to change.
department: finance
description: "=SUM(A1:A9)"
owner: Head of finance
parent: operations
review_due: 2030-06-30
mode: off  # for now
taint_sources: []
policies: [finance.md]
rules:
  # The engine reads these values as a number and as True.
  - {id: small, match: {tool: pay, args: {amount: [100], urgent: [yes]}}, effect: allow}
  - id: "010"
    match: {tool: "pay*", provenance: untrusted}
    effect: ask
control: {runs: server, fails: closed, sees_arguments: no, covers: [file, mcp], scans_output: yes}
sandbox: {egress: [], read_only: [ledger], hides: [invoices]}
thresholds: {max_interrupted: 12.5%, min_sessions: 0, min_days: 30}

sources:
  invoices: {written_by: stranger, description: "Tab\\there, bell\\a, _x0041_ and Zoë # 1"}
  "Notes, old": {written_by: unanswered, sensitive: unanswered, guess: true}
  none: {written_by: system, sensitive: true}
  shared_only: {written_by: employee}
  receipts: {written_by: partner, unbound: true}
sinks:
  payments:
    outcome: "#N/A"  # beside
    severity: critical
    tier: confirm
    approver: "@payables"
    sends_out: true
    feeds: [ledger, hr.pay_slips]
  ledger: {outcome: "1.10", severity: low, tier: automatic, credentials: yes, permissions: yes}
  config: {harness_config: true, sends_out: unanswered}
tools:
  read: {reads: [invoices, "Notes, old"]}
  Read: {reads: [none], route: mcp, guess: true}
  pay:
    writes:
      - {sink: payments, destination: {argument: [to, cc], kind: email}}
      - ledger
      - {sink: config, when: {path: ["*.json", "a, b"], "no": "[0-9]*"}}
    input_schema: {type: object, required: [to], maxProperties: 3, enum: ["1", "1e3", true, null]}
  run: {shell: true, delegates_to: [checker]}
  idle: {}
agents:
  payer:
    tools: [read, Read, pay, run]
    prompt_reads: [invoices]
    answer_reaches: [ledger]
    origin: backend
    attended: no
    in_traces: {agents: ["0042"], projects: ['C:\\work; old'], services: [pay]}
    review_due: 2031-01-02
    sandbox: none
    rules: [{match: {}, effect: deny}]
  checker: {tools: unanswered, default_effect: ask}
  talker: {}
# The end.
"""


@pytest.fixture
def every_key(write):
    file = read_department_file(write("finance.yaml", EVERY_KEY))
    assert not file.problems
    return file
