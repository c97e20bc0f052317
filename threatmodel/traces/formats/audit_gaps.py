"""What the audit log shows about itself, and about what the engine was told."""

from collections import defaultdict
from itertools import pairwise

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.traces.formats.audit_rows import Row


def report_holes(rows: list[Row]) -> None:
    chains: defaultdict[str | None, dict[int, Row]] = defaultdict(dict)
    for row in rows:
        if row.seq is not None:
            chains[row.chain][row.seq] = row
    for chain, numbered in chains.items():
        holes = [(a + 1, b - 1) for a, b in pairwise(sorted(numbered)) if b - a > 1]
        if not holes:
            continue
        missing = counted(sum(last - first + 1 for first, last in holes), "row")
        spans = listed(
            f"{first}" if first == last else f"{first} to {last}" for first, last in holes
        )
        after = numbered[holes[0][1] + 1]
        finding = Finding(
            "audit-log-hole",
            "high",
            f"The audit log has {counted(len(holes), 'hole')} in its seq, with {missing} missing: "
            f"{spans}. Any calls in them were not replayed.",
            subject=(chain or "",),
            location=after.source.place(after.line),
            remedy="Export the whole table, with no filter.",
        )
        after.source.notes.warn(finding)


def report_missing_arguments(rows: list[Row]) -> set[str | None]:
    """The agents for which the plugin reported calls, and never one argument."""
    reports: defaultdict[str | None, list[Row]] = defaultdict(list)
    for row in rows:
        if row.action == "tool_event" and row.details["phase"] == "before":
            reports[row.agent].append(row)
    empty: tuple[object, ...] = (None, "", "{}", "null", {})
    blind = {
        agent: own
        for agent, own in reports.items()
        if all(row.details["args_preview"] in empty for row in own)
    }
    if blind:
        first = next(iter(blind.values()))[0]
        finding = Finding(
            "engine-received-no-arguments",
            "high",
            f"The engine received no arguments: none of the {sum(map(len, blind.values())):,} "
            f"reported calls of {listed(sorted(map(str, blind)))} has any. No rule on arguments "
            "or commands can have fired there, and none would under enforce.",
            location=first.source.place(first.line),
            remedy="Check that the plugin takes them from the second parameter of opencode's hook.",
        )
        first.source.notes.warn(finding)
    return set(blind)
