"""What a reader hands on: batches of calls, before sessions are put together."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from typing import Any, Self

import msgspec
import polars as pl

from threatmodel.policy.languages.engine.names import engine_tool, lacks_url, needs_translation
from threatmodel.runtimes.harness import Harness
from threatmodel.traces.source import Source
from threatmodel.traces.table import SCHEMA
from threatmodel.traces.values import encode_arguments, name_of, object_in

Kin = Callable[[dict[str, Any]], Iterable[Hashable]]

BATCH_ROWS = 20_000
# In a batch, a turn is any text that neighbouring calls of a session share.
BATCH_SCHEMA = pl.Schema({**SCHEMA, "turn": pl.String()})
_DEFAULTS = {"ok": True, "origin": "workstation"} | dict.fromkeys(
    ("native_args", "args_cut", "copied", "refused_by_user"), False
)
_HOME = r"^(/root|(?:/var)?/home/[^/]+|/Users/[^/]+|[A-Za-z]:[/\\]Users[/\\][^/\\]+)(?:[/\\]|$)"


@dataclass(frozen=True)
class Format:
    """A trace format. `read` gets all its files together, as a session can span several."""

    name: str
    recognises: Callable[[dict[str, Any]], bool]
    read: Callable[[Sequence[Source]], Iterable[pl.DataFrame]]
    with_text: Callable[[Sequence[Source]], Iterable["Call"]] | None = None
    """The same calls one at a time, which can carry their prompts and results."""
    file_a_session: bool = False
    """Whether a session can be read without the files of other sessions, and so beside them.

    The reader must then put in `Notes.ties` all by which one file can bear on another's calls.
    """
    kin: Kin | None = None
    """Names in an early record that related files are likely to share, such as its session's."""

    @classmethod
    def of_calls(
        cls,
        name: str,
        recognises: Callable[[dict[str, Any]], bool],
        read: Callable[[Sequence[Source]], Iterable["Call"]],
        file_a_session: bool = False,
        kin: Kin | None = None,
    ) -> Self:
        """A format whose reader gives one call at a time."""
        return cls(
            name, recognises, lambda sources: batches_of(read(sources)), read, file_a_session, kin
        )


class Call(msgspec.Struct, kw_only=True, gc=False):
    """A call as a harness recorded it. The fields are those of the table, still unchecked."""

    source: Source
    line: int | None
    session: str | None
    tool: Any
    args: Any = None
    native_args: bool = False
    args_cut: bool = False
    agent: str | None = None
    parent_session: str | None = None
    id: str | None = None
    time: int | None = None
    ok: bool = True
    turn: str | None = None
    origin: str = "workstation"
    recorded_provenance: str | None = None
    recorded_effect: str | None = None
    recorded_rule: str | None = None
    refused_by_user: bool = False
    copied: bool = False
    harness: Harness | None = None
    permission_mode: str | None = None
    cwd: str | None = None
    top: str | None = None
    home: str | None = None
    project: str | None = None
    service: str | None = None
    # Only from a source `with_text`. The table has no columns for these.
    prompt: str | None = None
    result: str | None = None


_AS_GIVEN = [name for name in Call.__struct_fields__ if name in SCHEMA.keys() - {"args", "harness"}]


def batch(columns: Mapping[str, pl.Series | Sequence[Any]]) -> pl.DataFrame:
    """A batch from the columns that a reader has. The others get their defaults."""
    given = pl.DataFrame([_series(name, values) for name, values in columns.items()])

    def column(name: str) -> pl.Expr:
        values = pl.col(name) if name in columns else pl.lit(None, BATCH_SCHEMA[name])
        if name == "engine_tool":
            values = values.fill_null(pl.col("tool"))
        if name == "home" and "cwd" in columns and given["cwd"].count():
            folders = [pl.col(each).cast(pl.String) for each in ("top", "cwd") if each in columns]
            around = (folder.str.extract(_HOME) for folder in folders)
            values = pl.coalesce(values.cast(pl.String), *around)
        if name in _DEFAULTS:
            values = values.fill_null(_DEFAULTS[name])
        return values.cast(BATCH_SCHEMA[name]).alias(name)

    return given.select(map(column, BATCH_SCHEMA))


def _series(name: str, values: pl.Series | Sequence[Any]) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    return pl.Series(name, values, pl.Int64 if name == "time" else BATCH_SCHEMA[name])


def batches_of(calls: Iterable[Call]) -> Iterator[pl.DataFrame]:
    """Check calls, and put them in batches."""
    checked = filter(None, map(_checked, calls))
    while rows := list(islice(checked, BATCH_ROWS)):
        kept, arguments = zip(*rows, strict=True)
        yield batch(
            {name: list(map(attrgetter(name), kept)) for name in _AS_GIVEN}
            | {
                "engine_tool": [engine_tool(call.harness, call.tool) for call in kept],
                "args": arguments,
                "harness": [call.harness and call.harness.name for call in kept],
                "file": [call.source.name for call in kept],
            }
        )


def _checked(call: Call) -> tuple[Call, str | None] | None:
    call.tool = name_of(call.tool)
    if call.tool is None or call.session is None:
        call.source.skip(f"the call names no {'session' if call.tool else 'tool'}.", call.line)
        return None
    arguments, cut = object_in(call.args)
    if arguments and call.harness and (built_in := call.harness.tools.get(call.tool)):
        call.native_args = needs_translation(built_in, arguments)
        cut = cut or built_in.nested or lacks_url(built_in, arguments)
    call.args_cut = arguments is not None and (call.args_cut or cut)
    try:
        return call, encode_arguments(arguments)
    except ValueError as error:
        call.source.skip(f"{error}.", call.line)
        return None
