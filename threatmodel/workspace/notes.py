"""Warnings about departments that are unfinished or broken."""

from collections import defaultdict
from collections.abc import Iterator

from threatmodel.core.errors import Location
from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.inventory.model import Agent, Inventory, Owned
from threatmodel.workspace.model import BrokenDepartment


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
    questions: dict[str, list[str]] = defaultdict(list)
    unbound: dict[str, list[str]] = defaultdict(list)
    entries: list[Owned | Agent] = [
        *inventory.sources.values(),
        *inventory.sinks.values(),
        *inventory.agents.values(),
    ]
    for entry in entries:
        name = entry.short_name if isinstance(entry, Owned) else entry.name
        questions[entry.department] += [f"{key} of {name}" for key in entry.unanswered]
    for tool in inventory.tools.values():
        if tool.unbound:
            unbound[tool.department] += [*tool.reads, *(write.sink for write in tool.writes)]
    for name, department in inventory.departments.items():
        if keys := questions[name]:
            yield Finding(
                "unanswered-questions",
                "medium",
                f"{name} has {counted(len(keys), 'unanswered question')}: {listed(keys)}. "
                "The worse answer is assumed.",
                scope=name,
                location=department.location,
            )
        if department.unbound:
            lack = f"no tool is named for {listed(unbound[name], 4)}" if unbound[name] else ""
            yield Finding(
                "unbound-department",
                "medium",
                f"{name} is unbound: {lack or 'it names no agent'}. Its paths show what could "
                "happen if one agent can do all of it, and not what the rules would stop.",
                scope=name,
                location=department.location,
                remedy="Ask IT to fill in the tools and agents.",
            )
