"""What to enter into the engine."""

from collections import defaultdict
from collections.abc import Iterator

from threatmodel.core.words import counted, listed
from threatmodel.render.blocks import Block, Callout, Code, Heading, Table, Text
from threatmodel.rules.export.engine import Export
from threatmodel.rules.export.steps import STEPS


def describe(export: Export) -> list[Block]:
    rows = [
        (each.kind, each.scope.name, each.parent, *each.to_set.values()) for each in export.scopes
    ]
    columns = ("Kind", "Name", "Department", "Document", "Mode", "Default effect")
    blocks: list[Block] = [
        Heading("Export", 1),
        Callout("These rules change nothing until someone loads them, as below.", "plain"),
        Text(
            f"{counted(len(export.documents), 'document')}. The engine decides as replay predicted "
            "only after all of the steps below, for every scope in this table. A dash means that "
            "the scope must have nothing of its own."
        ),
        Table(columns, rows, limit=None),
    ]
    if names := [each.path.name for each in export.withdrawn]:
        blocks.append(
            Callout(
                f"Withdrawn since an earlier export: {listed(names, most=len(names))}. Such rules "
                "stay in force until the steps below unlink or delete their policy."
            )
        )
    blocks.append(Heading("How to load it"))
    for number, step in enumerate(STEPS, start=1):
        blocks.append(Text(f"{number}. {step.text}"))
        if step.requests:
            blocks.append(Code("\n".join(step.requests)))
    blocks += _variables(export)
    if not export.folder and export.documents:
        blocks.append(Heading("The documents"))
        blocks.append(
            Text("Load them from a saved export: what looks like a secret is masked here.")
        )
        for name, text in export.documents.items():
            blocks += [Heading(name, 3), Code(text)]
    return blocks


def _variables(export: Export) -> Iterator[Block]:
    """They are set for each agent's plugin, so nothing inherits them."""
    users = defaultdict(list)
    for each in export.scopes:
        if each.kind != "department" and each.scope.origin != "backend":
            lines = (f"{name}={value}" for name, value in each.variables.items() if value)
            users["\n".join(lines)].append(each.scope)
    for variables, scopes in users.items():
        names = [each.name if each.kind == "agent" else "any agent not listed" for each in scopes]
        whom = "every agent" if len(users) == 1 else listed(names, most=len(names))
        yield Text(f"For {whom}:")
        yield Code(variables)
