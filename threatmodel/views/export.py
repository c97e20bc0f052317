"""What to enter into the engine."""

from collections import defaultdict

from threatmodel.core.words import counted, listed
from threatmodel.review.export.engine import TAINT_VARIABLE, Export
from threatmodel.views.blocks import Block, Code, Heading, Table, Text


def describe(export: Export, with_documents: bool = True) -> list[Block]:
    rows = [
        (layer.label, each.document, layer.mode, layer.default_effect)
        for each in export.scopes
        for layer in each.scope.layers[-1:]
        if each.document or layer.mode or layer.default_effect or layer.kind == "organization"
    ]
    blocks: list[Block] = [
        Heading("Export", 1),
        Text(
            f"{counted(len(export.documents), 'document')}. Link each to its scope in place of "
            "those linked now. Where there is a dash, leave the scope with nothing of its own."
        ),
        Table(("Scope", "Document", "Mode", "Default effect"), rows, limit=None),
        Heading("Taint sources"),
        *_taint(export),
    ]
    for name, text in export.documents.items() if with_documents else ():
        blocks += [Heading(name), Code(text)]
    return blocks


def _taint(export: Export) -> list[Block]:
    """The variable is set for each agent's plugin, so nothing inherits it."""
    users = defaultdict(list)
    for each in export.scopes:
        if each.scope.kind != "department" and each.scope.origin != "backend":
            users[each.taint_variable].append(each.scope)
    blocks: list[Block] = []
    for value, scopes in users.items():
        names = [each.name if each.kind == "agent" else "any agent not listed" for each in scopes]
        whom = "every agent" if len(users) == 1 else listed(names, most=len(names))
        blocks += [Text(f"For {whom}:"), Code(f"{TAINT_VARIABLE}={value}")]
    return blocks
