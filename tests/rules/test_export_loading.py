"""The steps of an export, followed to the letter on an engine that is already in use."""

import json
import random
import re

import pytest

import threatmodel as tm
from tests.rules.engine_model import COMPANY, Engine
from tests.small_policies import rule
from threatmodel.rules.export.engine import export
from threatmodel.workspace.example import create_example
from threatmodel.workspace.load import load_workspace

TOOLS = ["read", "send", "pay", "webfetch", "read_mail"]
PARENTS = {"finance": None, "payables": "finance", "sales": None}
# An agent may have the name of a department.
DEPARTMENTS = {"clerk": "payables", "auditor": "finance", "seller": "sales", "finance": "sales"}
FIELDS = ("provenance", "effect", "rule", "enforced", "fail_closed")


def fenced(*rules):
    return f"Some prose.\n\n```policy\n{json.dumps(rules)}\n```\n"


def engine_in_use(parents, departments, chance):
    """Every scope has old rules and settings, and so has the server."""
    engine = Engine(parents, departments, chance)
    engine.server_wide = {"mode": "enforce", "default_effect": "deny"}

    def old_policy(scope):
        content = fenced(rule("old", chance.choice(["allow", "deny"]), "*"))
        body = {"company_id": COMPANY, "scope": scope, "name": "old", "slug": "old"}
        return engine.request("POST", "/policies", body | {"content": content})["id"]

    old_policy("company")
    old_policy("company")
    for scope in (*engine.departments, *(each["agent_config"]["id"] for each in engine.people)):
        engine.links[scope] = [old_policy("department" if scope in engine.departments else "agent")]
        engine.config[scope] = {"mode": "off", "default_effect": "ask"}
    return engine


def follow(folder, engine, skipping=None):
    """Sends the export's own requests with their blanks filled. Returns each agent's variables."""
    settings = json.loads((folder / "settings.json").read_text("utf-8"))
    look_up, create, link, delete, configure, _ = (
        [] if number == skipping else step["requests"]
        for number, step in enumerate(settings["steps"], start=1)
    )

    def send(request, **values):
        method, address, body = [*request.split(" ", 2), "null"][:3]
        values["COMPANY_ID"] = COMPANY
        blank = re.compile("[A-Z_]{4,}")
        address = blank.sub(lambda found: values[found[0]], address)
        body = blank.sub(lambda found: json.dumps(values[found[0]]), body)
        return engine.request(method, address, json.loads(body))

    departments, people, old_policies = map(send, look_up)
    ids = {("department", each["name"]): {"DEPARTMENT_ID": each["id"]} for each in departments}
    for each in people:
        ids["agent", each["name"]] = {
            "PERSON_ID": each["id"],
            "AGENT_CONFIG_ID": each["agent_config"]["id"],
        }
    for scope in settings["scopes"]:
        kind, own = scope["kind"], scope["set"]
        values = {} if kind == "company" else ids[kind, scope["name"]]
        created = []
        for request in create:
            if own["document"] and f'"scope": "{kind}"' in request:
                text = (folder / own["document"]).read_text("utf-8")
                created.append(send(request, DOCUMENT=own["document"], TEXT=text, **values)["id"])
        for request in link:
            if any(name in request for name in values):
                send(request, POLICY_IDS=created, **values)
        for request in configure:
            scope_id = values.get("DEPARTMENT_ID") or values.get("AGENT_CONFIG_ID")
            wanted = {"MODE": own["mode"], "DEFAULT_EFFECT": own["default_effect"]}
            send(request, KIND=kind, SCOPE_ID=scope_id, **wanted)
    for request in delete:
        for policy in old_policies:
            if policy["scope"] == "company":
                send(request, OLD_POLICY_ID=policy["id"])
    return {scope["name"]: scope for scope in settings["scopes"] if scope["kind"] == "agent"}


def played(engine, variables, sessions):
    """As the plugin: a taint source that is not blocked marks its session."""
    for agent, tools in sessions:
        provenance = "trusted"
        for tool in tools:
            decision = engine.decide(agent, {"tool": tool, "args": {}, "provenance": provenance})
            yield {"provenance": provenance, **decision}
            sources = variables[agent]["FABAGENT_TAINT_SOURCES"].split(",")
            if tool in sources and not decision["enforced"]:
                provenance = "untrusted"


def some_workspace(write, chance):
    def rules():
        return [
            rule(
                f"r{chance.randrange(1000)}", chance.choice(["allow", "ask", "deny"]), tool, **more
            )
            for tool in chance.sample(TOOLS, 2)
            for more in [chance.choice([{}, {"provenance": "untrusted"}])]
        ]

    def keys():
        every = {
            "policies": chance.sample(["a.md", "b.md", "c.md"], 2),
            "rules": rules(),
            "mode": chance.choice(["enforce", "enforce", "dry_run", "off"]),
            "default_effect": chance.choice(["allow", "ask"]),
            "taint_sources": chance.sample(TOOLS, chance.randrange(3)),
        }
        return {key: value for key, value in every.items() if chance.random() < 0.4}

    for name in "abc":
        write(f"policies/{name}.md", fenced(*rules()))
    for name, parent in PARENTS.items():
        agents = {each: {"tools": [], **keys()} for each, at in DEPARTMENTS.items() if at == name}
        body = {"department": name, **({"parent": parent} if parent else {}), "agents": agents}
        write(f"departments/{name}.yaml", json.dumps(body | keys()))
    return load_workspace(write("organization.yaml", json.dumps({"version": 1} | keys())).parent)


def loads_as_predicted(write, seed, skipping=None):
    chance = random.Random(seed)
    workspace = some_workspace(write, chance)
    sessions = [(agent, chance.choices(TOOLS, k=5)) for agent in [*DEPARTMENTS] * 3]
    lines = (
        json.dumps({"session": f"s{number}", "agent": agent, "tool": tool, "args": {}})
        for number, (agent, tools) in enumerate(sessions)
        for tool in tools
    )
    predicted = tm.replay(write("calls.jsonl", "\n".join(lines)), workspace).rows.select(FIELDS)
    folder = export(workspace).save(workspace.root / "out", overwrite=True)[0].parent
    engine = engine_in_use(PARENTS, DEPARTMENTS, chance)
    variables = follow(folder, engine, skipping)
    return list(played(engine, variables, sessions)) == predicted.to_dicts()


@pytest.mark.parametrize("seed", range(25))
def test_the_engine_then_decides_as_replay_predicted(write, seed):
    assert loads_as_predicted(write, seed)


@pytest.mark.parametrize("step", [2, 3, 4, 5])
def test_no_step_can_be_left_out(write, step):
    assert not all(loads_as_predicted(write, seed, skipping=step) for seed in range(25))


def test_the_example_loads_over_its_own_earlier_export(cli, tmp_path):
    create_example(tmp_path)
    workspace = load_workspace(tmp_path)
    inventory = workspace.inventory
    engine = engine_in_use(
        {name: each.parent for name, each in inventory.departments.items()},
        {name: each.department for name, each in inventory.agents.items()},
        random.Random(1),
    )
    for candidate in (["--candidate", "candidates/good.yaml"], []):
        assert cli("export", *candidate, "-o", "out", "--force").code == 0
        follow(tmp_path / "out", engine)
    replay = tm.load(tmp_path).replay()
    rows = replay.rows.sample(400, seed=1)
    for row, args in zip(rows.to_dicts(), replay.traces.calls["args"][rows["row"]], strict=True):
        origin = workspace.scope(row["agent"]).origin
        call = {"tool": row["engine_tool"], "args": json.loads(args), "origin": origin}
        decided = engine.decide(row["agent"], call | {"provenance": row["provenance"]})
        assert decided.items() <= row.items()
