"""Warnings about departments that are unfinished or broken."""

from collections import defaultdict
from collections.abc import Iterator

from threatmodel.core.errors import Location
from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.runtimes.local_tools import UNLISTED
from threatmodel.workspace.departments.model import Agent, Department, Inventory, Owned, Sink, Tool
from threatmodel.workspace.model import BrokenDepartment

_ASKS = {
    "written_by": "who writes {}",
    "sensitive": "whether {} is sensitive",
    "severity": "how severe {} is",
    "tier": "whether an agent may change {}",
    "sends_out": "whether {} sends data out",
    "tools": "which tools {} has",
}


def broken_warning(broken: BrokenDepartment) -> Finding:
    problems = " ".join(map(str, broken.problems[:3]))
    more = f" ({len(broken.problems) - 3:,} more)" if len(broken.problems) > 3 else ""
    return Finding(
        "broken-department",
        "critical",
        f"The department {broken.name} did not load. Its agents, rules and paths are missing "
        f"from every result, and so is what other departments take from it. {problems}{more}",
        (broken.file.name,),
        scope=broken.name,
        location=Location(str(broken.file)),
    )


def open_questions(inventory: Inventory) -> Iterator[Finding]:
    """For each department: what is unanswered, what is guessed, and what is bound to no tool."""
    entries: dict[str, list[Owned | Agent]] = defaultdict(list)
    for group in (inventory.sources, inventory.sinks, inventory.tools, inventory.agents):
        for entry in group.values():
            entries[entry.department].append(entry)
    for name, department in inventory.departments.items():
        for check, message, remedy in _open_in(department, entries[name]):
            yield Finding(
                check, "medium", message, scope=name, location=department.location, remedy=remedy
            )


def _open_in(
    department: Department, entries: list[Owned | Agent]
) -> Iterator[tuple[str, str, str]]:
    name = department.name
    if asked := [_ASKS[key].format(_name(each)) for each in entries for key in each.unanswered]:
        message = f"{name} has {counted(len(asked), 'unanswered question')}: {listed(asked)}."
        yield "unanswered-questions", message, "The worse answer is assumed."
    labels = ((type(e), getattr(e, "group", None) or _name(e)) for e in entries if e.guess)
    if guesses := [label for _, label in dict.fromkeys(labels)]:
        number = counted(len(guesses), "guess", "guesses")
        message = f"{name} has {number} that nobody has confirmed: {listed(guesses)}."
        yield "unconfirmed-guesses", message, "Check each, then run 'draft --confirm -o FILE'."
    if unlisted := [_name(e) for e in entries if isinstance(e, Tool) and UNLISTED in e.name]:
        message = (
            f"{name} has MCP servers whose tools nobody has listed, so it is a guess what they can "
            f"do, and a rule that names some of them may not count: {listed(unlisted)}."
        )
        remedy = "Give each one's reply to tools/list to 'draft --mcp SERVER=FILE -o FILE'."
        yield "unlisted-server", message, remedy
    if links := [link for each in entries if isinstance(each, Sink) for link in each.awaits]:
        absent = listed(dict.fromkeys(repr(link.partition(".")[0]) for link in links))
        message = (
            f"{name} passes text on to {absent}, which nobody has described yet. "
            "What a stranger could cause there is not known."
        )
        yield "awaited-department", message, f"Add what is missing, or take out {listed(links)}."
    if department.unbound:
        unbound = [
            qualified.removeprefix(f"{name}.")
            for tool in entries
            if isinstance(tool, Tool) and tool.unbound
            for qualified in (*tool.reads, *(write.sink for write in tool.writes))
        ]
        lack = (
            f"no agent has a tool for {listed(unbound, 4)}" if unbound else "no agent has its tools"
        )
        message = (
            f"IT has yet to name the tools of {name}, so the worst is assumed. As it stands, "
            f"{lack}. Its paths show what could happen if one agent can do all of it, and not "
            "what the rules would stop."
        )
        yield "unbound-department", message, "Ask IT to fill in the tools and agents."


def _name(entry: Owned | Agent) -> str:
    return entry.short_name if isinstance(entry, Owned) else entry.name
