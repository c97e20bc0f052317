"""The audit log of agentic-organization, put in order and joined into calls on narrow columns."""

from collections.abc import Iterator, Sequence
from tempfile import SpooledTemporaryFile

import polars as pl

from threatmodel.core.memory import collector_paused
from threatmodel.traces.batches import BATCH_ROWS, Format, batch
from threatmodel.traces.formats import audit_gaps as gaps
from threatmodel.traces.formats.audit_joins import first_rows, with_second_decisions_joined
from threatmodel.traces.formats.audit_previews import Previews
from threatmodel.traces.formats.audit_records import is_row
from threatmodel.traces.formats.audit_rows import merged, read_pages
from threatmodel.traces.limits import MAX_NESTING
from threatmodel.traces.results import result_without_call
from threatmodel.traces.sessions import take_rows
from threatmodel.traces.source import Source
from threatmodel.traces.values import encode_arguments

MAX_PREVIEW_BYTES_IN_MEMORY = 256 * 1024 * 1024


def _read(sources: Sequence[Source]) -> Iterator[pl.DataFrame]:
    with SpooledTemporaryFile(MAX_PREVIEW_BYTES_IN_MEMORY, prefix="threatmodel-") as file:
        previews = Previews(file)
        with collector_paused():
            rows = read_pages(sources, previews)
            full = gaps.full_pages(rows)
            rows = merged(rows)
            gaps.report_holes(rows, sources)
            gaps.report_full_pages(full, rows, sources)
            without_arguments = gaps.report_missing_arguments(rows, sources)
            rows = _by_session(rows, sources)
            calls = _calls(rows, sources, previews)
            del rows
        calls = with_second_decisions_joined(take_rows(calls, calls["began"].arg_sort()))
        for some in calls.iter_slices(BATCH_ROWS):
            yield _batch(some, sources, previews, without_arguments)


def _by_session(rows: pl.DataFrame, sources: Sequence[Source]) -> pl.DataFrame:
    """The rows that tell of calls, a session at a time, each with its `position` in the log."""
    session, phase = pl.col("session"), pl.col("phase")
    unknown = rows.filter(pl.col("is_call"), phase.is_null())
    for file, line in unknown.select("file", "line").iter_rows():
        sources[file].skip("the tool event has no phase that we know.", line)
    for name in ("chain", "seq"):
        rows.drop_in_place(name)
    agents = rows["agent"].unique()
    stand_ins = pl.Series([f"{agent} (no session)" for agent in agents], dtype=pl.Categorical)
    rows.insert_column(0, session.is_not_null().alias("has_session"))
    rows.insert_column(0, pl.int_range(pl.len(), dtype=pl.UInt32).alias("position"))
    named = rows.select(session.fill_null(pl.col("agent").replace_strict(agents, stand_ins)))
    rows.replace_column(rows.get_column_index("session"), named.to_series())
    order = (
        rows.lazy()
        .filter("is_call")
        .with_columns(first=pl.col("position").first().over("session"))
        .filter(phase != "permission_asked")
        .select(pl.col("position").sort_by("first", "position"))
    )
    return take_rows(rows, order.collect().to_series())


def _calls(rows: pl.DataFrame, sources: Sequence[Source], previews: Previews) -> pl.DataFrame:
    """A row for each call, with the positions in the log at which it `began` and `ended`."""
    first = first_rows(rows, previews)
    begins = (first == pl.int_range(len(first), eager=True)).arg_true()

    def of_phase(phase: str, name: str) -> pl.Series:
        own = (rows["phase"] == phase).arg_true()
        places = first.clear(len(first)).scatter(first.gather(own), own)
        return rows[name].gather(places.gather(begins))

    more = {
        "ended": of_phase("after", "position"),
        "failed": of_phase("after", "failed"),
        "preview_before": of_phase("before", "preview"),
        "preview_after": of_phase("after", "preview"),
        "has_events": rows.select((pl.col("phase") != "decision").any().over("session"))
        .to_series()
        .gather(begins),
    }
    # The call was decided outside the log, yet what it read still taints the session.
    copied = pl.col("phase") == "after"
    # Only a finished call leaves an `after`, but a log of decisions alone cannot tell.
    is_silent = pl.col("backend") | ~pl.col("has_events")
    calls = (
        take_rows(rows, begins)
        .rename({"position": "began"})
        .with_columns(**more)
        .with_columns(
            copied=copied,
            provenance=pl.when(~copied).then("provenance"),
            ok=(~pl.col("failed")).fill_null(is_silent & ~pl.col("blocked")),
        )
    )
    for file, line in calls.filter("copied").select("file", "line").iter_rows():
        sources[file].notes.warn(result_without_call(sources[file].place(line)))
    return calls.with_columns(turn=_turns())


def _turns() -> pl.Expr:
    """A call shares a turn with those still running, unless the plugin saw taint between them."""
    alike = pl.struct("session", "provenance").rle_id()
    busy_until = pl.col("ended").fill_null(0).cum_max().shift().over(alike)
    return (pl.col("began") > busy_until).fill_null(True).cum_sum()


def _batch(
    calls: pl.DataFrame, sources: Sequence[Source], previews: Previews, blind: set[str | None]
) -> pl.DataFrame:
    """`blind` has the agents whose plugin never sends arguments."""
    texts: list[str | None] = []
    cuts, kept = [], []
    own = calls.select("preview", "preview_before", "preview_after").rows()
    for rows, has_tool, is_blind in zip(
        own,
        calls["tool"].is_not_null().to_list(),
        calls["agent"].is_in(list(blind), nulls_equal=True).to_list(),
        strict=True,
    ):
        arguments, is_cut, text = previews.arguments(rows)
        try:
            if not has_tool:
                raise ValueError("the call names no tool")
            # Their `{}` does not mean that there were none.
            if arguments is None or (is_blind and not arguments):
                texts.append(None)
            elif is_cut or not _is_plain(text):
                texts.append(encode_arguments(arguments))
            else:
                texts.append(text)
            cuts.append(is_cut and texts[-1] is not None)
            kept.append(True)
        except ValueError as error:
            sources[calls["file"][len(kept)]].skip(f"{error}.", calls["line"][len(kept)])
            kept.append(False)
    names = pl.Series([source.name for source in sources], dtype=pl.String)
    columns = calls.filter(pl.Series(kept, dtype=pl.Boolean)).select(
        *("session", "agent", "time", "tool", "ok", "copied", "turn", "line"),
        file=pl.lit(names).gather(pl.col("file")),
        origin=pl.when("backend").then(pl.lit("backend")),
        recorded_effect="effect",
        recorded_rule="rule",
        recorded_provenance="provenance",
    )
    return batch(columns.to_dict() | {"args": texts, "args_cut": cuts})


def _is_plain(text: str) -> bool:
    """Whether the text that arguments were read from is JSON that the table can hold as it is."""
    is_shallow = len(text) <= 2 * MAX_NESTING or text.count("{") + text.count("[") <= MAX_NESTING
    return is_shallow and text.startswith('{"') and text.isascii()


FORMAT = Format("agentic-organization audit log", is_row, _read)
