"""A workspace at a glance."""

from collections import Counter

from threatmodel.core.words import listed
from threatmodel.render.blocks import Block, Cell, Heading, Table, Text
from threatmodel.workspace.departments.unbound import is_stand_in
from threatmodel.workspace.model import Workspace


def describe(workspace: Workspace) -> list[Block]:
    inventory = workspace.inventory
    kinds = (inventory.agents, inventory.sources, inventory.sinks, inventory.tools)
    counts = [
        Counter(entry.department for name, entry in kind.items() if not is_stand_in(name))
        for kind in kinds
    ]
    rows: list[tuple[Cell, ...]] = []
    for name in inventory.departments:
        scope = workspace.scope_at(("department", name))
        rules = sum(len(policy.rules) for _, policy in scope.documents)
        rows.append((name, scope.mode, *(count[name] for count in counts), rules))
    columns = ("Department", "Mode", "Agents", "Sources", "Sinks", "Tools", "Rules")
    changes = [Text(f"Changed by {listed(workspace.candidates)}.")] if workspace.candidates else []
    return [Heading(workspace.name), *changes, Table(columns, rows, limit=None)]
