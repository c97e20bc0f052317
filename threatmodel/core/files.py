"""Reading users' text files, and saving files so that none is ever half written or lost."""

import codecs
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from io import BytesIO
from pathlib import Path

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.inputs import note_input, note_result, refuse_inputs, separate_run
from threatmodel.core.locks import locked

MAX_TEXT_BYTES = 32 * 1024 * 1024

_unsaved: ContextVar[Mapping[Path, bytes]] = ContextVar("unsaved")


@contextmanager
def as_if_saved(contents: Mapping[Path, bytes]) -> Iterator[None]:
    """In the block, reading one of these files gives this content, whatever is on disk."""
    token = _unsaved.set({path.resolve(): content for path, content in contents.items()})
    try:
        yield
    finally:
        _unsaved.reset(token)


@contextmanager
def room_on_disk() -> Iterator[None]:
    """Around writing to a temporary file what is too large for memory."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Traces this large need room in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to use another folder."
        ) from None


def encoding_of(start: bytes) -> str:
    """UTF-8, unless a byte-order mark says UTF-16, as in files that PowerShell saved."""
    return "utf-16" if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The whole of a text file of at most `limit` bytes, with its line ends as they are."""
    return decoded(read_bytes(path, limit), str(path))


def read_bytes(path: Path, limit: int) -> bytes:
    """The file counts from now on as an input, which no result may replace."""
    note_input(path)
    unsaved = contents.get(path.resolve()) if (contents := _unsaved.get(None)) else None
    try:
        with path.open("rb") if unsaved is None else BytesIO(unsaved) as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", Location(str(path))) from None
    if len(data) > limit:
        raise InputError(f"is larger than the limit of {limit:,} bytes.", Location(str(path)))
    return data


def decoded(data: bytes, file: str) -> str:
    try:
        return data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        place = Location(file, data.count(b"\n", 0, error.start) + 1)
        raise InputError("is not UTF-8 text. Save the file as UTF-8.", place) from None


def refuse_existing(*paths: Path) -> None:
    """Raises `InputError` for each of the files that saving would replace."""
    if taken := [Location(str(path)) for path in paths if path.resolve().exists()]:
        raise InputError(Problem("already exists. Give --force to replace it.", at) for at in taken)


def save(
    path: Path,
    content: str | bytes,
    *,
    overwrite: bool = False,
    renews: Callable[[Path], object] | None = None,
) -> None:
    """Write a result to `path` in one step. Text is saved as UTF-8.

    Even with `overwrite` it replaces no input of the run, except an earlier result of its own
    kind: a file that `renews` reads without an `InputError`.
    """
    with locked(path):
        if not (renews and path.is_file() and _is_read_by(renews, path)):
            refuse_inputs(path)
        if not overwrite:
            refuse_existing(path)
        replace_file(path, content.encode() if isinstance(content, str) else content)
        note_result(path.resolve())


def create(path: Path, content: bytes) -> None:
    """Write a new file for the user to edit. Unlike a result, it is not saved over later."""
    with locked(path):
        refuse_existing(path)
        replace_file(path, content)


def replace_file(path: Path, content: bytes) -> None:
    """Change a user's file in one step. Hold `locked(path)` from reading the file until here."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}.", Location(str(path))) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _is_read_by(reader: Callable[[Path], object], path: Path) -> bool:
    try:
        with separate_run():
            reader(path)
    except InputError:
        return False
    return True
