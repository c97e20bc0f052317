"""What a draft adds to a department."""

from threatmodel.core.words import listed
from threatmodel.inventory.draft.build import Draft
from threatmodel.render.blocks import Block, Bullets, Callout, Heading, Table, Text

_MOST = 10


def describe(draft: Draft) -> list[Block]:
    blocks: list[Block] = [Heading(f"Draft of {draft.name}", 1)]
    if not draft.changed:
        return [*blocks, Text("Nothing is new.")]
    if rows := [(kind, len(names), listed(names)) for kind, names in draft.added.items() if names]:
        blocks += [
            Table(("New", "Count", "Names"), rows),
            Callout(
                "Each new entry is a guess. Check who writes each source and how bad each sink "
                "is, add the tools that an agent has and did not call, then run "
                "`draft --confirm` on the file."
            ),
        ]
    if draft.extended:
        more = len(draft.extended) - _MOST
        blocks.append(Bullets([*draft.extended[:_MOST], *[f"... and {more:,} more"] * (more > 0)]))
    return blocks
