"""A model of how the engine stores policies and settings, and finds those that apply to an agent.

It is written from a reading of the engine's source, and shares nothing with `export`.
"""

import re
from functools import cache
from itertools import count
from urllib.parse import parse_qsl

import yaml

from tests import plain_engine

COMPANY = "company-0"


class Engine:
    def __init__(self, parents, departments, chance):
        """`parents` gives each department's parent, and `departments` each agent's department."""
        self.chance, self.numbers = chance, count(1)
        ids = {name: self.new_id() for name in parents}
        self.departments = {
            ids[name]: {"id": ids[name], "name": name, "parent_id": ids.get(parent)}
            for name, parent in parents.items()
        }
        self.people = [
            {"id": self.new_id(), "name": name, "department_id": ids[department]}
            | {"agent_config": {"id": self.new_id()}}
            for name, department in departments.items()
        ]
        self.policies, self.links, self.config, self.server_wide = {}, {}, {}, {}

    def new_id(self):
        return f"id-{next(self.numbers)}"

    def request(self, method, address, body=None):
        path, _, query = address.partition("?")
        if method in ("GET", "POST") or path == "/policies/config":
            assert (body or dict(parse_qsl(query)))["company_id"] == COMPANY
        configs = {person["id"]: person["agent_config"]["id"] for person in self.people}
        match method, path.split("/")[1:]:
            case "GET", ["departments"]:
                return list(self.departments.values())
            case "GET", ["personnel"]:
                return self.people
            case "GET", ["policies"]:
                return list(self.policies.values())
            case "POST", ["policies"]:
                assert {"name", "slug"} <= body.keys()
                assert body.get("department_id") in (None, *self.departments)
                assert body.get("agent_config_id") in (None, *configs.values())
                policy = {"id": self.new_id(), "scope": "company", **body}
                return self.policies.setdefault(policy["id"], policy)
            case "DELETE", ["policies", policy]:
                del self.policies[policy]
            case "PUT", ["departments", department, "policies"]:
                self.links[self.departments[department]["id"]] = body["policy_ids"]
            case "PUT", ["personnel", person, "agent-policies"]:
                self.links[configs[person]] = body["policy_ids"]
            case "PUT", ["policies", "config"]:
                ids = {"company": [None], "department": self.departments, "agent": configs.values()}
                assert body["scope_id"] in ids[body["scope"]]
                self.config[body["scope_id"]] = body
            case _:
                raise AssertionError(f"There is no {method} {path}")
        return None

    def decide(self, agent, call):
        (person,) = (each for each in self.people if each["name"] == agent)
        nearest_first, department = [person["agent_config"]["id"]], person["department_id"]
        while department:
            nearest_first.append(department)
            department = self.departments[department]["parent_id"]

        groups = [[key for key, each in self.policies.items() if each["scope"] == "company"]]
        groups += [self.links.get(scope, []) for scope in reversed(nearest_first)]
        # Within a scope the engine has no order.
        ids = [key for group in groups for key in self.chance.sample(group, len(group))]
        texts = [self.policies[key]["content"] for key in dict.fromkeys(ids)]
        blocks = re.findall(r"^```policy\n(.*?)^```", "\n".join(texts), re.MULTILINE | re.DOTALL)
        rules = [rule for block in blocks for rule in self.rules_in(block)]

        def setting(name, default):
            rows = [self.config.get(scope, {}) for scope in (*nearest_first, None)]
            return next((row[name] for row in (*rows, self.server_wide) if row.get(name)), default)

        mode, default = setting("mode", "dry_run"), setting("default_effect", "allow")
        return plain_engine.decide(rules, call, mode, default)

    rules_in = staticmethod(cache(yaml.safe_load))
