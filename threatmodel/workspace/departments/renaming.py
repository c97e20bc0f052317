"""Makes the references in a department's data follow an entry that is renamed or removed."""

from collections.abc import Collection, Iterator
from typing import Any

from threatmodel.workspace.departments.questions import NAMES_FROM
from threatmodel.workspace.departments.values import loosely


def follow(
    data: dict[str, Any],
    section: str,
    old: Collection[str],
    new: str | None,
    shared: bool = False,
) -> bool:
    """Put `new` for each spelling in `old`, or take it out. Returns whether anything changed.

    `shared` says that a source and a sink had the name, so that one of them still has it.
    """
    qualified = {loosely(name) for name in old if "." in name}
    changed = False
    for owner, holder, key in _lists(data):
        if section not in NAMES_FROM[key]:
            continue
        # A sink that feeds its own name means the source.
        both = len(NAMES_FROM[key]) > 1 and shared
        names = []
        for item in holder[key]:
            own = "source" if key == "reads" else "sink"
            name = item[own] if isinstance(item, dict) else item
            itself = both and key == "feeds" and owner in old
            if not (name in old or loosely(name) in qualified) or (itself and section == "sinks"):
                names.append(item)
                continue
            changed = True
            names += [item] * (both and not itself)
            if new is not None:
                names.append(item | {own: new} if isinstance(item, dict) else new)
        holder[key] = names
    return changed


def _lists(data: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Each list of names: the entry that has it, the mapping that holds it, and its key."""
    entries = [
        pair for section in ("sinks", "tools", "agents") for pair in data.get(section, {}).items()
    ]
    for name, entry in [("", data), *entries]:
        for holder in (entry, entry.get("sandbox") or {}):
            yield from ((name, holder, k) for k in NAMES_FROM if isinstance(holder.get(k), list))
