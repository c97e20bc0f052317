"""What the audit log shows about itself, and about what the engine was told."""

from collections.abc import Sequence

import polars as pl

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.traces.formats.audit_rows import TIME
from threatmodel.traces.source import Source

_FULL_PAGES = {100: "what GET /audit gives by default", 500: "the most that GET /audit gives"}
_DUMP = "Dump the auditevent table, which has every row, and filter it only by date or company."


def report_holes(rows: pl.DataFrame, sources: Sequence[Source]) -> None:
    seq, of_chain = pl.col("seq"), pl.col("of_chain")
    numbered = rows.select("chain", "seq", "of_chain", "file", "line").drop_nulls("seq")
    for chain in numbered.partition_by("chain"):
        holes = (
            chain.sort("seq", maintain_order=True)
            .filter(seq.ne_missing(seq.shift(-1)))
            .with_columns(first=seq.shift() + 1, last=seq - 1, of_chain=of_chain & of_chain.shift())
            .filter(pl.col("first") < seq)
        )
        if holes.is_empty():
            continue
        missing = counted(int((holes["seq"] - holes["first"]).sum()), "number")
        spans = listed(
            f"{first}" if first == last else f"{first} to {last}"
            for first, last in holes.select("first", "last").iter_rows()
        )
        if holes["of_chain"].all():
            meaning = "Those rows are missing, and any calls in them were not replayed."
        else:
            meaning = (
                "They may be calls that were not replayed. They may also be rows sent to "
                "/audit/ingest, which use up numbers and appear neither in GET /audit nor in the "
                "auditlog table. These files cannot tell which."
            )
        source = sources[holes["file"][0]]
        finding = Finding(
            "audit-log-hole",
            "high",
            f"The audit log's seq skips {missing}: {spans}. {meaning}",
            subject=(holes["chain"][0] or "",),
            location=source.place(holes["line"][0]),
            remedy=_DUMP,
        )
        source.notes.warn(finding)


def full_pages(pages: pl.DataFrame) -> pl.DataFrame:
    """The oldest row of each file whose rows fill an answer of `GET /audit`."""
    oldest = pl.col("line", "time", "of_chain").get(TIME.arg_min())
    files = pages.group_by("file", maintain_order=True).agg(oldest, size=pl.len())
    return files.filter(pl.col("size").is_in(list(_FULL_PAGES)) & ~pl.col("of_chain"))


def report_full_pages(full: pl.DataFrame, rows: pl.DataFrame, sources: Sequence[Source]) -> None:
    """Warns of those of the `full_pages` that no file goes further back than."""
    if (rows["seq"] == 1).any():
        return
    earliest = full.filter(TIME.le(rows.select(TIME.min()).item() or 0))
    for file, line, size in earliest.select("file", "line", "size").iter_rows():
        finding = Finding(
            "audit-log-cut",
            "medium",
            f"This file has exactly {size} rows, which is {_FULL_PAGES[size]}. It gives "
            "the newest, so older calls are probably missing.",
            location=sources[file].place(line),
            remedy=_DUMP,
        )
        sources[file].notes.warn(finding)


def report_missing_arguments(rows: pl.DataFrame, sources: Sequence[Source]) -> set[str | None]:
    """The agents for which the plugin reported calls, and never one argument."""
    blind = (
        rows.lazy()
        .filter(pl.col("is_call"), phase="before")
        .group_by("agent", maintain_order=True)
        .agg(pl.first("file", "line"), pl.col("blank").all(), pl.len())
        .filter("blank")
        .collect()
    )
    if blind.height:
        source = sources[blind["file"][0]]
        finding = Finding(
            "engine-received-no-arguments",
            "high",
            f"The engine received no arguments: none of the {blind['len'].sum():,} reported "
            f"calls of {listed(sorted(map(str, blind['agent'])))} has any. No rule on arguments "
            "or commands can have fired there, and none would under enforce.",
            location=source.place(blind["line"][0]),
            remedy="Check that the plugin takes them from the second parameter of opencode's hook.",
        )
        source.notes.warn(finding)
    return set(blind["agent"])
