"""What the audit log shows about itself, and about what the engine was told."""

from collections import defaultdict
from itertools import pairwise

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.traces.formats.audit_rows import Row

_FULL_PAGES = {100: "what GET /audit gives by default", 500: "the most that GET /audit gives"}
_DUMP = "Dump the auditevent table, which has every row, and filter it only by date or company."


def report_holes(rows: list[Row]) -> None:
    chains: defaultdict[str | None, dict[int, Row]] = defaultdict(dict)
    for row in rows:
        if row.seq is not None:
            chains[row.chain][row.seq] = row
    for chain, numbered in chains.items():
        holes = [(a + 1, b - 1) for a, b in pairwise(sorted(numbered)) if b - a > 1]
        if not holes:
            continue
        missing = counted(sum(last - first + 1 for first, last in holes), "number")
        spans = listed(
            f"{first}" if first == last else f"{first} to {last}" for first, last in holes
        )
        if all(
            numbered[first - 1].of_chain and numbered[last + 1].of_chain for first, last in holes
        ):
            meaning = "Those rows are missing, and any calls in them were not replayed."
        else:
            meaning = (
                "They may be calls that were not replayed. They may also be rows sent to "
                "/audit/ingest, which use up numbers and appear neither in GET /audit nor in the "
                "auditlog table. These files cannot tell which."
            )
        after = numbered[holes[0][1] + 1]
        finding = Finding(
            "audit-log-hole",
            "high",
            f"The audit log's seq skips {missing}: {spans}. {meaning}",
            subject=(chain or "",),
            location=after.source.place(after.line),
            remedy=_DUMP,
        )
        after.source.notes.warn(finding)


def report_full_page(page: list[Row], every: list[Row]) -> None:
    """Warns if one file's rows fill an answer of `GET /audit`, and no file goes further back."""
    oldest = min(page, key=lambda row: row.time or 0, default=None)
    if oldest is None or oldest.of_chain or len(page) not in _FULL_PAGES:
        return
    if any(row.seq == 1 or (row.time or 0) < (oldest.time or 0) for row in every):
        return
    finding = Finding(
        "audit-log-cut",
        "medium",
        f"This file has exactly {len(page)} rows, which is {_FULL_PAGES[len(page)]}. It gives "
        "the newest, so older calls are probably missing.",
        location=oldest.source.place(oldest.line),
        remedy=_DUMP,
    )
    oldest.source.notes.warn(finding)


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
