"""The rows of the engine's audit log, from its API or from a dump of either table."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from threatmodel.core.json_text import decode_json
from threatmodel.traces.records import records
from threatmodel.traces.source import Source
from threatmodel.traces.values import name_of

_DETAILS = ("details", "details_json", "payload_json", "payload")
_OF_EVENTS = ("phase", "args_preview", "decision", "error")
_OF_DECISIONS = ("effect", "matched_rule", "enforced", "source")
_KEPT = ("session_ref", "provenance", *_OF_EVENTS, *_OF_DECISIONS)
CALL_ACTIONS = ("tool_event", "policy_decision")


class Row(NamedTuple):
    source: Source
    line: int
    id: str | None
    chain: str | None
    seq: int | None
    time: int | None
    action: str | None
    agent: str | None
    tool: str | None
    details: dict[str, Any]
    of_chain: bool
    """From the `auditevent` table, and not from its partial copy that `GET /audit` shows."""


def is_row(record: dict[str, Any]) -> bool:
    named = "entity_name" in record or "target" in record
    return named and "action" in record and ("created_at" in record or "details" in record)


def read_page(source: Source) -> list[Row]:
    """One file's rows, oldest first."""
    found = []
    for line, record, _ in records(source):
        try:
            found.append(_row(record, source, line))
        except ValueError as error:
            source.skip(f"{error}.", line)
    # The API lists the newest first, which is all that orders rows of the same instant.
    if found and (found[0].time or 0) >= (found[-1].time or 0):
        found.reverse()
    return found


def merged(pages: Iterable[list[Row]]) -> list[Row]:
    """Every row once, oldest first, however the pages overlap."""
    rows: dict[object, Row] = {}
    for page in pages:
        for row in page:
            unnumbered = row.id or (row.source.name, len(rows))
            rows.setdefault(unnumbered if row.seq is None else (row.chain, row.seq, row.time), row)
    ordered = sorted(rows.values(), key=lambda row: (row.time or 0, row.seq or 0))
    calls = [row for row in ordered if row.action in CALL_ACTIONS]
    # Workers' clocks differ, so order by `seq` whenever every call has its own.
    if len({(row.chain, row.seq) for row in calls if row.seq is not None}) == len(calls):
        ordered.sort(key=lambda row: (row.chain or "", row.seq or 0))
    return ordered


def _row(record: dict[str, Any], source: Source, line: int) -> Row:
    if "action" not in record:
        raise ValueError("is not a row of the audit log: it has no action")
    action = name_of(record["action"])
    details = next((record[key] for key in _DETAILS if record.get(key)), None)
    if isinstance(details, str):
        try:
            details = decode_json(details)
        except (ValueError, RecursionError):
            details = None
    if not isinstance(details, dict):
        if action in CALL_ACTIONS:
            raise ValueError("the row's details are missing or not a JSON object")
        details = {}
    seq = name_of(record.get("seq") or details.get("seq")) or ""
    return Row(
        source,
        line,
        id=name_of(record.get("id")),
        chain=name_of(record.get("company_id")),
        seq=int(seq) if seq.isdecimal() else None,
        time=source.time(record.get("created_at"), line),
        action=action,
        agent=name_of(record.get("entity_id", record.get("actor_id"))),
        tool=name_of(record.get("entity_name", record.get("target"))),
        details={key: details.get(key) for key in _KEPT},
        of_chain="entity_name" not in record,
    )
