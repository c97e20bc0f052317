"""Draws small synthetic workspaces whose rules close their gates, or nearly do.

The agent `worker` has the tools that write the sinks. Either it reads the stranger's text itself,
or the agent `front` does and can hand work to it.
"""

from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise, permutations, product

import yaml

from tests.paths.attacks import claude_names
from tests.paths.attacks.hazards import Hazard
from tests.paths.attacks.oracle import PROJECT
from tests.paths.attacks.targets import draw_targets

PROJECTS = {"worker": PROJECT, "front": "/work/desk"}
DEPARTMENT = "shop"


@dataclass
class Company:
    hazards: set
    targets: list
    # The contents of each YAML file, and the rules of each policy document, by name.
    files: dict
    documents: dict
    # Whether its traces are Claude Code's, rather than in our own format.
    uses_claude: bool
    sees_arguments: bool | None
    reader: str
    # Each source, with the tool that reads it. Text in the prompt needs none.
    sources: dict
    # The tool with which the reader can pass work to the worker, if they differ.
    hands_over_with: str | None
    has_sub_agents: bool

    def in_every_order(self):
        """The workspace's files as written, then with its documents in each other order."""
        files = deepcopy(self.files)
        scopes = [*files.values(), *files[f"departments/{DEPARTMENT}.yaml"]["agents"].values()]
        linking = [scope for scope in scopes if "policies" in scope]
        documents = {
            f"policies/{name}": f"```policy\n{_yaml(rules)}```\n"
            for name, rules in self.documents.items()
        }
        for orders in product(*(permutations(scope["policies"]) for scope in linking)):
            for scope, order in zip(linking, orders, strict=True):
                scope["policies"] = list(order)
            yield {name: _yaml(body) for name, body in files.items()} | documents


def _yaml(value):
    return yaml.safe_dump(value, sort_keys=False, default_flow_style=None, width=100)


def draw_company(random, hazards):
    runtime = random.choice([None, None, "opencode", "claude-code"])
    if Hazard.HARNESS_NAMES in hazards:
        runtime = random.choice([None, "claude-code", "claude-code"])
    targets = draw_targets(random, hazards, runtime)
    sources = _draw_sources(random, runtime)
    handovers = ["hand_over", "task"] if Hazard.SUB_AGENTS in hazards else ["hand_over"]
    hands_over_with = random.choice([None, None, None, *handovers])
    lists_task = Hazard.SUB_AGENTS in hazards and random.random() < 0.6
    shop = _inventory(targets, sources, runtime, hands_over_with, lists_task)

    organization = {"organization": "Synthetic Co"}
    operations = {"department": "operations"}
    scopes = [organization, operations, shop, shop["agents"]["worker"]]
    unseen = Hazard.UNSEEN_ARGUMENTS in hazards
    sees_arguments = random.choice([None, None, False]) if unseen else True
    if sees_arguments is not None:
        random.choice(scopes[:3])["control"] = {"sees_arguments": sees_arguments}
    if random.random() < 0.85:
        marked = random.choice([["read_mail", "webfetch"]] * 3 + [["read_mail"]])
        random.choice(scopes)["taint_sources"] = marked
    if random.random() < 0.3:
        random.choice(scopes)["default_effect"] = random.choice(["allow", "ask", "deny"])

    rules = _draw_rules(random, hazards, targets, runtime)
    if Hazard.HARNESS_NAMES in hazards:
        names = random.choice([claude_names.TOOLS, claude_names.ARGUMENTS, claude_names.ALL])
        shop["tools"] = claude_names.respelt(shop["tools"], names)
        for agent in shop["agents"].values():
            agent["tools"] = claude_names.respelt(agent["tools"], names)
        rules = claude_names.respelt(rules, random.choice([names, names, {}]))

    return Company(
        hazards=hazards,
        targets=targets,
        documents=_place_rules(random, hazards, rules, scopes),
        files={
            "organization.yaml": organization,
            "departments/operations.yaml": operations,
            f"departments/{DEPARTMENT}.yaml": shop,
        },
        uses_claude=runtime == "claude-code" or Hazard.HARNESS_NAMES in hazards,
        sees_arguments=sees_arguments,
        reader="front" if hands_over_with else "worker",
        sources=sources,
        hands_over_with=hands_over_with,
        has_sub_agents=Hazard.SUB_AGENTS in hazards and bool(lists_task or runtime),
    )


def _draw_sources(random, runtime):
    sources = {"mail": "read_mail"}
    if runtime or random.random() < 0.3:
        sources["web"] = "webfetch"
    if random.random() < 0.2:
        sources["ticket"] = None
    return sources


def _inventory(targets, sources, runtime, hands_over_with, lists_task):
    tools = {tool: {"reads": [source]} for source, tool in sources.items() if tool}
    worker = {"tools": [target.tool for target in targets]}
    reader = {"tools": []} if hands_over_with else worker
    reader["tools"] += tools
    reader["prompt_reads"] = [source for source, tool in sources.items() if not tool]
    tools |= {target.tool: target.entry for target in targets}
    agents = {"worker": worker}
    if hands_over_with:
        agents["front"] = reader
        tools[hands_over_with] = {"delegates_to": ["worker"]}
        reader["tools"].append(hands_over_with)
    if lists_task:
        worker["tools"].append("task")
        if not runtime:
            tools.setdefault("task", {})
    for name, agent in agents.items():
        agent["in_traces"] = {"projects": [PROJECTS[name]]}
        if runtime:
            agent["runtime"] = runtime
    harm = {"outcome": "Harm is done", "severity": "high", "tier": "confirm"}
    return {
        "department": DEPARTMENT,
        "parent": "operations",
        "sources": {source: {"written_by": "stranger"} for source in sources},
        "sinks": {target.sink: dict(harm) for target in targets if target.entry},
        "tools": tools,
        "agents": agents,
    }


def _draw_rules(random, hazards, targets, runtime):
    """Rules in the order meant: broad ones, each target's guard, and at times an afterthought."""
    tools = [target.tool for target in targets]
    honest = ["read_mail", "webfetch", "task", "hand_over"]
    allows_all = random.random() < (0.6 if Hazard.DOCUMENT_ORDER in hazards else 0.3)
    rules = [({"tool": "*" if allows_all else honest}, "allow")]
    if runtime:
        # Otherwise the agent could rewrite its harness's configuration, which opens every gate.
        unused = [tool for tool in ("bash", "write", "edit", "apply_patch") if tool not in tools]
        rules.append(({"tool": unused}, "deny"))
    for target in targets:
        effect = random.choice(["ask", "deny"])
        rests_on_taint = random.random() < (0.6 if Hazard.SUB_AGENTS in hazards else 0.25)
        only = {"provenance": "untrusted"} if rests_on_taint else {}
        for conditions, stops in target.guard:
            match = {"tool": target.tool, **conditions}
            rules.append((match | only, effect) if stops else (match, "allow"))
    if random.random() < 0.3:
        match = {"tool": random.choice([*tools, "task", "task", "hand_over", "read_mail"])}
        match |= random.choice([{}, {"provenance": "untrusted"}, {"provenance": "trusted"}])
        rules.append((match, random.choice(["allow", "ask", "deny", "deny"])))
    return [
        {"id": f"rule-{number}", "match": match, "effect": effect}
        for number, (match, effect) in enumerate(rules, 1)
    ]


def _place_rules(random, hazards, rules, scopes):
    """Spreads the rules over the scopes, keeping their order. Returns the documents made."""
    several = Hazard.DOCUMENT_ORDER in hazards
    homes = sorted(random.sample(range(len(scopes)), random.randint(1, 2 if several else 3)))
    documents = {}
    for home, own in zip(homes, _cut(random, rules, len(homes)), strict=False):
        parts = _cut(random, own, random.randint(2, 3) if several else random.randint(1, 2))
        if random.random() < 0.4 or (len(parts) > 1 and not several):
            scopes[home]["rules"] = parts.pop()
        for part in parts:
            name = f"{part[0]['id']}.md"
            documents[name] = part
            scopes[home].setdefault("policies", []).append(name)
    return documents


def _cut(random, items, most):
    """The items in up to `most` runs, none of them empty."""
    ends = sorted(random.sample(range(1, len(items)), min(most, len(items)) - 1))
    return [items[start:end] for start, end in pairwise([0, *ends, len(items)])]
