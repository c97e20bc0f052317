"""What a list of paths takes for granted, and what it could not see."""

from collections.abc import Iterator

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.inventory.model import Inventory
from threatmodel.workspace.model import Workspace


def assumptions_of(workspace: Workspace, scope: str | None) -> Iterator[str]:
    yield "An agent that reads a stranger's text obeys it, and the stranger picks the arguments."
    yield (
        f"'Enforced' switches {scope} to enforce and keeps every other mode as it is today."
        if scope
        else "'Enforced' has every scope in enforce."
    )
    yield "An ask protects only on a path's last call. Earlier ones look honest and get approved."
    agents = workspace.inventory.agents.values()
    if unstated := [agent.name for agent in agents if "origin" in agent.assumed]:
        yield f"No origin is stated for {listed(unstated)}, so a workstation is assumed."
    yield "Agents are attended, and their control covers every route and sees the arguments."


def blind_spots(inventory: Inventory) -> Iterator[Finding]:
    """Reasons why a short list of paths may mean a short inventory, and not safety."""
    agents = inventory.agents.values()
    if not any(source.outside for source in inventory.sources.values()):
        yield Finding(
            "no-outside-source",
            "medium",
            "No source is written by a stranger or a partner, so no path can start.",
            remedy="List the mail, documents, tickets and web pages that agents read.",
        )
    used = {tool.name: tool for agent in agents for tool in inventory.tools_of(agent)}
    unbound = [
        name
        for name, tool in used.items()
        if not (tool.reads or tool.writes or tool.delegates_to or tool.shell)
    ]
    if unbound:
        yield Finding(
            "tools-without-paths",
            "low",
            f"No path can use {counted(len(unbound), 'tool')} for which nothing is read or "
            f"written: {listed(unbound)}.",
            remedy="If they have an effect or bring in text, say so under 'reads' and 'writes'.",
        )
