"""What each mechanism does to a use of a tool. A mechanism not listed here cuts no path."""

from collections.abc import Callable

from threatmodel.paths.gate_order import Gate
from threatmodel.paths.graph import Use
from threatmodel.paths.guards import Mechanism
from threatmodel.paths.sandbox import needs_network
from threatmodel.paths.steps import Ruling
from threatmodel.workspace.departments.model import Inventory, Sink, Tool


def cutting_mechanisms(inventory: Inventory) -> dict[str, Mechanism]:
    def writes_protected_file(use: Use) -> bool:
        return use.write is not None and is_protected_file(
            use.tool, inventory.sinks[use.write.sink]
        )

    return {
        "network_isolation": _stops(lambda use: use.tool.shell and needs_network(use, inventory)),
        "command_allowlist": _stops(lambda use: use.tool.shell and bool(use.write), "ask"),
        "mcp_permissions": _stops(lambda use: is_risky_mcp_tool(use.tool, inventory)),
        "path_restriction": _stops(writes_protected_file),
        "read_only": _stops(lambda use: changes_things(use.tool)),
    }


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
