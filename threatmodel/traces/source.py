"""One trace file, as a stream of numbered lines."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import encoding_of
from threatmodel.core.findings import Finding
from threatmodel.traces.limits import (
    MAX_EXPANDED,
    MAX_EXPANSION,
    MAX_RECORD,
    MAX_VALUES,
    MAX_VALUES_A_BYTE,
    VALUE_MARKS,
)
from threatmodel.traces.notes import Notes
from threatmodel.traces.passed_over import plain_calls
from threatmodel.traces.texts import plain_text
from threatmodel.traces.times import microseconds
from threatmodel.traces.values import objects

_GZIP = b"\x1f\x8b"
_ZSTD = b"\x28\xb5\x2f\xfd"
# Four bytes of zstd can stand for 128 KiB, so it is unpacked a little at a time.
_ZSTD_STEP = 512
_BLOCK = 256 * 1024
_BUFFER = 64 * 1024
# All bytes but those that come before a value in JSON, or before a cell in CSV.
_NOT_MARKS = bytes(set(range(256)) - set(f"{VALUE_MARKS};\t|".encode()))
_UNDECODED = re.compile("[\udc80-\udcff]")
NOT_UTF8 = "is not UTF-8 text. Save the file as UTF-8."


def is_undecoded(text: str) -> bool:
    """Whether text from `Source.blocks` holds bytes that were not UTF-8."""
    return not text.isascii() and _UNDECODED.search(text) is not None


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    notes: Notes
    # A DataFrame, which then stands in for the file.
    frame: Any = None
    # Names the other format that a record is in, if it is not in this file's own.
    stray: Callable[[dict[str, Any]], str | None] | None = None
    # Whether prompts and results are wanted.
    with_text: bool = False
    # The user's name for the file, where `path` is another way to it.
    shown_as: str | None = None
    # What `Format.kin` found in the first records.
    kin: tuple[Hashable, ...] = ()

    @cached_property
    def name(self) -> str:
        return self.shown_as or str(self.path).encode(errors="backslashreplace").decode()

    def place(self, line: int | None = None) -> Location:
        return Location(self.name, line)

    def skip(self, reason: str, line: int | None = None) -> None:
        self.notes.skip(reason, self.place(line))

    def pass_over(self, unknown: Any, line: int | None) -> None:
        """Leave out a record or part of a kind that the reader does not know."""
        for call_id in plain_calls(unknown):
            self.notes.expect_call(call_id, self.place(line))

    def objects(self, record: dict[str, Any], key: str, line: int) -> list[dict[str, Any]]:
        """The objects in a list that may hold calls. Anything else there counts as skipped."""
        given = record.get(key) or []
        found = objects(given)
        if found != given:
            self.skip(f"'{key}' is not a list of objects, so calls may be missing.", line)
        return found

    def text(self, content: Any) -> str | None:
        """A prompt or a result as text, or None if such texts are not wanted."""
        return plain_text(content) if self.with_text else None

    def time(self, value: Any, line: int | None) -> int | None:
        """A time that a harness recorded. Its call is worth having even if it is unreadable."""
        try:
            return microseconds(value)
        except ValueError as error:
            message = f"A recorded time was left out: it {error}."
            self.notes.warn(Finding("unreadable-time", "low", message, location=self.place(line)))
            return None

    def start(self) -> bytes:
        """The first few bytes, which tell binary formats apart."""
        return self._opening[0]

    @cached_property
    def _opening(self) -> tuple[bytes, bool]:
        """The first few bytes, and whether they had to be unpacked."""
        with replace(self, notes=Notes()).binary(io.DEFAULT_BUFFER_SIZE) as stream:
            return stream.read(16), isinstance(stream.raw, _Unpacked)

    def limit_size(self, unpacked: int, values: int = 0) -> None:
        """Refuse a compressed file that holds too many bytes or values for its size."""
        for amount, limit, unit in (
            (unpacked, max(MAX_EXPANDED, MAX_EXPANSION * self._size), "bytes"),
            (values, max(MAX_VALUES, MAX_VALUES_A_BYTE * self._size), "values"),
        ):
            if amount > limit:
                raise InputError(
                    f"unpacks to more than the limit of {limit:,} {unit} for a file of its size. "
                    "If you trust it, unpack it first.",
                    self.place(),
                )

    @cached_property
    def _size(self) -> int:
        return self.path.stat().st_size

    def check_size(self) -> None:
        """Unpacking alone is quick, so a file that grows too much is refused before any work."""
        if not self._opening[1]:
            return
        with self.binary() as stream:
            values = 0
            while block := stream.read(_BLOCK):
                values += len(block.translate(None, _NOT_MARKS))
                self.limit_size(0, values)

    @contextmanager
    def binary(self, buffer: int = _BUFFER) -> "Iterator[io.BufferedReader[Any]]":
        """The file's bytes, unpacked if they are gzip or zstd."""
        try:
            with io.BufferedReader(io.FileIO(self.path), buffer) as stream:
                if (start := stream.peek(4)).startswith((_GZIP, _ZSTD)):
                    unpack = _gzip if start.startswith(_GZIP) else _zstd
                    yield io.BufferedReader(_Unpacked(unpack(stream), self))
                else:
                    yield stream
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror or error}.", self.place()) from None

    def holds_short_lines(self, stream: "io.BufferedReader[Any]") -> bool:
        """Whether `binary` gave a stream in which no line can be longer than the limit."""
        return not isinstance(stream.raw, _Unpacked) and self._size < MAX_RECORD

    def blocks(self) -> Iterator[tuple[int, str]]:
        """Runs of whole lines, each with the number of its first.

        Bytes that are not UTF-8 become surrogates, so that they spoil their own line only.
        """
        with self.binary() as stream:
            encoding = encoding_of(stream.peek(2))
            errors = "replace" if encoding == "utf-16" else "surrogateescape"
            text = io.TextIOWrapper(stream, encoding, errors, newline="\n")
            line = 1
            while block := text.read(_BLOCK):
                rest = text.readline(MAX_RECORD)
                if len(rest) == MAX_RECORD:
                    raise InputError(
                        f"the line is longer than the limit of {MAX_RECORD:,} characters.",
                        self.place(line + block.count("\n")),
                    )
                block += rest
                yield line, block
                line += block.count("\n")


def _gzip(packed: IO[bytes]) -> Iterator[bytes]:
    stream = gzip.GzipFile(fileobj=packed)
    while piece := stream.read1(io.DEFAULT_BUFFER_SIZE):
        yield piece


def _zstd(packed: IO[bytes]) -> Iterator[bytes]:
    """The library's own stream would end quietly where a file is cut off."""
    import zstandard

    unpacker = zstandard.ZstdDecompressor()
    frame, rest = unpacker.decompressobj(), b""
    while data := rest or packed.read(_ZSTD_STEP):
        frame = unpacker.decompressobj() if frame.eof else frame
        try:
            if piece := frame.decompress(data):
                yield piece
        except zstandard.ZstdError:
            raise EOFError from None
        rest = frame.unused_data
    if not frame.eof:
        raise EOFError


class _Unpacked(io.RawIOBase):
    """A stream that keeps what came before any damage, and refuses to grow without end."""

    def __init__(self, pieces: Iterator[bytes], source: Source) -> None:
        self._pieces = pieces
        self._rest = memoryview(b"")
        self._source = source
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            self._rest = self._rest or memoryview(next(self._pieces, b""))
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self._source.skip("the compressed data is cut off or damaged; the rest is lost.")
            return 0
        data, self._rest = self._rest[: len(buffer)], self._rest[len(buffer) :]
        self._size += len(data)
        self._source.limit_size(self._size)
        buffer[: len(data)] = data
        return len(data)
