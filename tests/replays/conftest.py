import json

import pytest

import threatmodel as tm
from threatmodel.policy.languages.engine.documents import policy_of
from threatmodel.workspace.load import load_workspace


@pytest.fixture
def trace(write):
    """Writes calls as a trace. A call is a tool's name or a dict, in session `s` unless it says."""

    def trace(*calls, name="calls.jsonl"):
        whole = [{"tool": call} if isinstance(call, str) else call for call in calls]
        lines = [json.dumps({"session": "s", "args": {}, **call}) for call in whole]
        return write(name, "\n".join(lines).encode())

    return trace


@pytest.fixture
def replayed(trace):
    """Replays calls under a list of rules, or under a workspace."""

    def replayed(*calls, rules=(), **options):
        given = policy_of(rules) if isinstance(rules, list | tuple) else rules
        return tm.replay(trace(*calls), given, **options)

    return replayed


@pytest.fixture
def company(write):
    write("org/organization.yaml", "version: 1\norganization: Example Co\n")
    department = write(
        "org/departments/finance.yaml",
        """
        department: finance
        taint_sources: [read_mail]
        rules:
          - {id: finance-pay, match: {tool: pay}, effect: ask}
          - {id: from-backend, match: {tool: export, source: backend}, effect: deny}
        tools:
          pay: {}
          task: {}
          read_mail: {}
          hand_over: {delegates_to: [payer]}
        agents:
          clerk: {tools: [read_mail, task, hand_over]}
          helper:
            tools: [pay]
            rules: [{id: helper-pay, match: {tool: pay}, effect: allow}]
          payer:
            tools: [pay]
            rules: [{id: payer-pay, match: {tool: pay}, effect: deny}]
          nightly: {tools: [read_mail], origin: backend}
        """,
    )
    return load_workspace(department.parents[1])
