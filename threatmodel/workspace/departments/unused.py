"""Tools that would be on a path, if only some agent listed them."""

from collections.abc import Iterator

from threatmodel.core.findings import Finding
from threatmodel.core.words import listed
from threatmodel.workspace.departments.abilities import tools_in_use
from threatmodel.workspace.departments.model import Inventory


def unused_tools(inventory: Inventory) -> Iterator[Finding]:
    used = tools_in_use(inventory)
    for name, tool in inventory.tools.items():
        reads = [source for source in tool.reads if inventory.sources[source].outside]
        sinks = (inventory.sinks[write.sink] for write in tool.writes)
        writes = [s.name for s in sinks if s.tier != "automatic" or s.feeds_sources + s.feeds_sinks]
        does = {"reads": reads, "writes": writes, "hands work to": list(tool.delegates_to)}
        if name not in used and (reach := [f"{v} {listed(n)}" for v, n in does.items() if n]):
            yield Finding(
                "unused-tool",
                "medium",
                f"{name} {listed(reach)}, but no agent lists it, so it is on no path.",
                (name, *sorted({*reads, *writes})),
                scope=tool.department,
                location=tool.location,
                remedy="List it for each agent that has it, or delete it if none does.",
            )
