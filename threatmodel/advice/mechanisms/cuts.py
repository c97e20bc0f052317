"""What each mechanism does to a use of a tool. A mechanism not listed here cuts no path."""

from collections import defaultdict
from collections.abc import Callable

from threatmodel.core.terms import Provenance
from threatmodel.paths.gate_order import STRENGTH, Gate, is_open
from threatmodel.paths.graph import Use
from threatmodel.paths.guards import Mechanism
from threatmodel.paths.sandbox import needs_network
from threatmodel.paths.search import Search
from threatmodel.paths.sessions import Session
from threatmodel.paths.steps import Ruling
from threatmodel.workspace.departments.model import Inventory, Sink, Tool


def cutting_mechanisms(search: Search) -> dict[str, Mechanism]:
    """`search` has the gates that stand without any of them."""
    inventory = search.graph.inventory

    def writes_protected_file(use: Use) -> bool:
        return use.write is not None and is_protected_file(
            use.tool, inventory.sinks[use.write.sink]
        )

    return {
        "network_isolation": _stops(lambda use: use.tool.shell and needs_network(use, inventory)),
        "command_allowlist": _stops(lambda use: use.tool.shell and bool(use.write), "ask"),
        "mcp_permissions": _mcp_permissions(search),
        "path_restriction": _stops(writes_protected_file),
        "read_only": _stops(lambda use: changes_things(use.tool)),
    }


def _mcp_permissions(search: Search) -> Mechanism:
    """A refusal is as strong as the weakest way round it: a shell, or a change of the settings."""
    inventory = search.graph.inventory
    ways_round: defaultdict[tuple[Session, Provenance], list[Gate]] = defaultdict(list)
    harms = {use.session for use in search.rulings if use.tool.shell and use.write}
    for use, ruling in search.rulings.items():
        runs_anything = use.tool.shell and (use.write or use.session not in harms)
        rewrites = use.write and inventory.sinks[use.write.sink].harness_config
        if runs_anything or (rewrites and use.tool.route != "mcp"):
            ways_round[use.session, use.provenance].append(ruling.gate)

    def refusal(use: Use) -> Ruling | None:
        gates: list[Gate] = ["deny", *ways_round[use.session, use.provenance]]
        gate = min(gates, key=STRENGTH.__getitem__)
        applies = is_risky_mcp_tool(use.tool, inventory) and not is_open(gate)
        return Ruling(gate) if applies else None

    return refusal


def _stops(applies: Callable[[Use], bool], gate: Gate = "deny") -> Mechanism:
    ruling = Ruling(gate)
    return lambda use: ruling if applies(use) else None


def is_risky_mcp_tool(tool: Tool, inventory: Inventory) -> bool:
    tiers = {inventory.sinks[write.sink].tier for write in tool.writes}
    return tool.route == "mcp" and bool(tiers - {"automatic"})


def is_protected_file(tool: Tool, sink: Sink) -> bool:
    return tool.route in ("file", "apply_patch") and (
        sink.harness_config or sink.credentials or sink.permissions
    )


def changes_things(tool: Tool) -> bool:
    return tool.shell or (bool(tool.writes) and tool.route != "web")
