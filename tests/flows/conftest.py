import json

import pytest

import threatmodel as tm

DEPARTMENT = """
sources:
  mail: {written_by: stranger}
  web: {written_by: partner}
  contacts: {written_by: system}
  code: {written_by: employee}
sinks:
  payments: {outcome: Money is lost, severity: critical, tier: confirm, approver: Ann}
  records: {outcome: A record is lost, severity: low, tier: automatic}
  machine: {outcome: A program runs, severity: high, tier: confirm, approver: Ann}
tools:
  read_mail: {reads: [mail]}
  look_up: {reads: [contacts]}
  pay: {writes: [{sink: payments, destination: {argument: payee, kind: name}}]}
  change: {writes: [records]}
  read: {reads: [code]}
  webfetch: {reads: [web]}
  bash: {writes: [machine]}
  task: {}
agents:
  clerk: {tools: [read_mail, look_up, pay, change, read, webfetch, bash, task]}
  triager: {tools: [pay], prompt_reads: [mail]}
"""


@pytest.fixture
def office(write):
    write("org/departments/office.yaml", DEPARTMENT)
    return tm.load(write("org/organization.yaml", "version: 1\norganization: Co\n").parent)


@pytest.fixture
def session(write):
    """Writes calls, each (tool, arguments, result) and then any other fields. Ids count from 1."""

    def session(*calls, prompt="Do my work.", name="calls.jsonl"):
        rows = [
            {"session": "s", "agent": "clerk", "id": str(number), "tool": tool, "args": arguments}
            | {"result": result, "prompt": prompt if number == 1 else None}
            | dict(*more)
            for number, (tool, arguments, result, *more) in enumerate(calls, 1)
        ]
        return write(name, "\n".join(map(json.dumps, rows)).encode())

    return session
