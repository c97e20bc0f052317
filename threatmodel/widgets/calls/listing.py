"""The calls that a filter picks, in groups and in order. Only whole columns are worked on."""

import json
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from threatmodel.core.masking import MASKED, may_hold_credentials
from threatmodel.policy.columns.arrays import Numbers
from threatmodel.replays.calls import NEVER
from threatmodel.replays.decision_table import argument_texts
from threatmodel.replays.row_formats import masked_texts
from threatmodel.widgets.calls.compared import Compared, Kind
from threatmodel.widgets.calls.similar import likeness

Column = Literal["time", "agent", "tool", "arguments", "before", "after", "rule", "tainted by"]
COLUMNS: tuple[Column, ...] = (
    *("time", "agent", "tool", "arguments"),
    *("before", "after", "rule", "tainted by"),
)
Grouping = Literal["rule", "similar"]


@dataclass(frozen=True)
class Filter:
    kind: Kind = "stopped"
    search: str = ""
    """Each of its words must be somewhere in a call's row, or in its session's name."""
    week: date | None = None
    """Its Monday."""
    rules: frozenset[str] | None = None
    similar: str | None = None


@dataclass(frozen=True, eq=False)
class Listing:
    """Rows are those of the traces. Texts are not masked yet."""

    compared: Compared
    filter: Filter

    @cached_property
    def rows(self) -> Numbers:
        rows, similar = self._of_rules, self.filter.similar
        if similar is None:
            return rows
        return rows.compress(likeness(self.compared.after.traces, rows) == similar)

    @cached_property
    def sessions(self) -> int:
        """A sub-agent's is part of the session that started it, as in the figures."""
        return int(self.compared.after.honest.sessions_of(self.rows).sum())

    @cached_property
    def groups(self) -> dict[Grouping, pl.DataFrame]:
        """Each group's `name` and `calls`, the largest first. Choosing one hides no sibling."""
        names: dict[Grouping, pl.Series] = {
            "rule": self.compared.causes(self._found),
            "similar": likeness(self.compared.after.traces, self._of_rules),
        }
        return {
            by: each.alias("name")
            .value_counts(name="calls")
            .sort("calls", "name", descending=[True, False])
            for by, each in names.items()
        }

    def in_order(self, by: Column, descending: bool) -> Numbers:
        table = pl.DataFrame({"key": column(self.compared, by, self.rows), "row": self.rows})
        return table.sort("key", "row", descending=descending, nulls_last=True)["row"].to_numpy()

    @cached_property
    def _found(self) -> Numbers:
        chosen = self.compared.of_kind(self.filter.kind)
        if monday := self.filter.week:
            in_week = pl.col("time").dt.date().is_between(monday, monday + timedelta(days=6))
            chosen = chosen & self.compared.after.calls.where(in_week)
        rows: Numbers = np.flatnonzero(chosen).astype(np.uint32)
        for word in self.filter.search.encode(errors="replace").decode().split():
            rows = _with_word(self.compared, rows, word)
        return rows

    @cached_property
    def _of_rules(self) -> Numbers:
        rows, rules = self._found, self.filter.rules
        if rules is None:
            return rows
        return rows.compress(self.compared.causes(rows).is_in(list(rules)))


def column(compared: Compared, name: Column | Literal["session"], rows: Numbers) -> pl.Series:
    replay = compared.after
    match name:
        case "arguments":
            return argument_texts(replay, pl.Series(rows))
        case "before" | "after":
            return compared.outcomes(name, rows)
        case "rule":
            return compared.causes(rows)
        case "tainted by":
            return replay.calls.table["tool"].gather(tainting_rows(compared, rows))
        case _:
            return replay.calls.table[name].gather(rows)


def tainting_rows(compared: Compared, rows: Numbers) -> pl.Series:
    """Null for a call whose session is still trusted, or was marked by no recorded call."""
    taint, session = compared.after.taint, compared.after.calls.session[rows]
    found = np.where(taint.untrusted[rows], taint.tainted_by.take(session), NEVER)
    return pl.Series(found, dtype=pl.UInt32).replace(int(NEVER), None)


def _with_word(compared: Compared, rows: Numbers, word: str) -> Numbers:
    """Arguments are searched as they are shown, so a search cannot spell out a credential."""
    # JSON has quotes and backslashes as escapes, and may have any letter beyond ASCII as one.
    cases = (word, word.lower(), word.upper(), word.title())
    spelt = {json.dumps(each, ensure_ascii=only)[1:-1] for each in cases for only in (True, False)}

    def has_word(texts: pl.Series) -> pl.Series:
        return texts.str.contains_any([word, *spelt], ascii_case_insensitive=True).fill_null(False)

    texts = column(compared, "arguments", rows)
    found = has_word(texts)
    doubted = (found | (word.lower() in MASKED and len(word) > 3)).arg_true()
    doubted = doubted.filter(may_hold_credentials(texts.gather(doubted)))
    found = found.scatter(doubted, has_word(masked_texts(texts.gather(doubted))))
    for name in ("agent", "tool", "after", "rule", "tainted by", "session"):
        found |= has_word(column(compared, name, rows))
    if word[0].isdigit() and not word.strip("0123456789-:"):
        found |= has_word(column(compared, "time", rows).cast(pl.String))
    return rows.compress(found)
