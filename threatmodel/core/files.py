"""Reading users' text files, and saving files so that none is ever half written or lost."""

import codecs
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from threatmodel.core.errors import InputError, Location, Problem

MAX_TEXT_BYTES = 32 * 1024 * 1024


def encoding_of(start: bytes) -> str:
    """UTF-8, unless a byte-order mark says UTF-16, as in files that PowerShell saved."""
    return "utf-16" if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The whole of a text file of at most `limit` bytes, with its line ends as they are."""
    return decoded(read_bytes(path, limit), str(path))


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as stream:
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
    if taken := [Location(str(path)) for path in paths if path.exists()]:
        raise InputError(Problem("already exists. Give --force to replace it.", at) for at in taken)


@contextmanager
def saving(path: Path, *, overwrite: bool = False) -> Iterator[IO[bytes]]:
    """A stream whose content becomes `path` in one step, and only if the block finishes."""
    if not overwrite:
        refuse_existing(path)
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as stream:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}.", Location(str(path))) from None
    finally:
        if draft.exists():
            draft.unlink()


def save(path: Path, content: str | bytes, *, overwrite: bool = False) -> None:
    """Write `content` to `path` in one step. Text is saved as UTF-8."""
    with saving(path, overwrite=overwrite) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
