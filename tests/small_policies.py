"""Small rules and workspaces, for the tests of the policy author's commands."""

import json

from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.languages.engine.documents import parse_rule_list
from threatmodel.workspace.load import load_workspace, standalone

OFFICE = {
    "sources": {"inbox": {"written_by": "stranger"}, "staff": {"written_by": "system"}},
    "sinks": {
        "mail": {"outcome": "Data leaves", "severity": "critical", "tier": "confirm"},
        "chat": {"outcome": "Colleagues are phished", "severity": "high", "tier": "confirm"},
        "notes": {"outcome": "A note is false", "severity": "low", "tier": "confirm"},
        "keys": {"outcome": "Keys are changed", "severity": "medium", "tier": "never"},
    },
    "tools": {
        "read_inbox": {"reads": ["inbox"]},
        "look_up": {"reads": ["staff"]},
        "send": {
            "writes": [{"sink": "mail", "destination": {"argument": ["to", "cc"], "kind": "email"}}]
        },
        "post": {"writes": ["chat"]},
        "note": {"writes": ["notes"]},
        "rotate": {"writes": ["keys"]},
    },
    "agents": {"clerk": {"tools": ["read_inbox", "look_up", "send", "post", "note", "rotate"]}},
}


def rule(name, effect, tool=None, **match):
    return {"id": name, "match": ({"tool": tool} if tool else {}) | match, "effect": effect}


def policy(*rules, name="rules.json"):
    return parse_rule_list(json.dumps(rules, indent=1), name)


def alone(*rules):
    return standalone([policy(*rules)])


def office(write, organization=None, clerk=None, **department):
    """A workspace in the test's folder, with one department and its agent `clerk`."""
    body = OFFICE | {"agents": {"clerk": OFFICE["agents"]["clerk"] | (clerk or {})}}
    for key, value in department.items():
        body[key] = body[key] | value if key in OFFICE else value
    write("departments/office.yaml", json.dumps({"department": "office", **body}, indent=1))
    return load_workspace(
        write("organization.yaml", json.dumps(organization or {"version": 1})).parent
    )


def trace(write, *sessions, name="calls.jsonl", agent="clerk"):
    """Each session is a list of (tool, arguments) or (tool, arguments, label)."""
    lines = (
        {"session": f"s{number}", "agent": agent}
        | dict(zip(("tool", "args", "label"), call, strict=False))
        for number, calls in enumerate(sessions)
        for call in calls
    )
    return write(name, "".join(f"{json.dumps(line)}\n" for line in lines))


def decided(workspace, witness, agent=None):
    return decide_call(workspace.scope(agent).ruleset, Call(**witness))
