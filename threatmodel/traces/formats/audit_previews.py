"""The audit log's previews of arguments, which are most of its size, kept apart from its rows."""

from array import array
from collections.abc import Iterable
from itertools import accumulate, islice
from typing import IO, Any

from threatmodel.core.files import room_on_disk
from threatmodel.traces.values import object_in


class Previews:
    """Each row's `args_preview`, by the row's number in the order read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._bounds = array("q", [0])
        # The engine writes text or null. A tool that exported its log may have decoded the text.
        self._others: dict[int, Any] = {}

    def add(self, previews: list[Any]) -> None:
        texts = [
            each.encode(errors="surrogatepass") if isinstance(each, str) else b""
            for each in previews
        ]
        self._others |= {
            number: each
            for number, each in enumerate(previews, len(self._bounds) - 1)
            if each is not None and not isinstance(each, str)
        }
        ends = accumulate(map(len, texts), initial=self._bounds[-1])
        self._bounds.extend(islice(ends, 1, None))
        with room_on_disk():
            self._file.write(b"".join(texts))
            self._file.flush()

    def text(self, row: int) -> str:
        start = self._bounds[row]
        self._file.seek(start)
        return self._file.read(self._bounds[row + 1] - start).decode(errors="surrogatepass")

    def arguments(self, rows: Iterable[int | None]) -> tuple[dict[str, Any] | None, bool, str]:
        """Those of the first of a call's rows that has any, if they were cut, and their text."""
        found, is_cut, text = None, False, ""
        for row in rows:
            if row is not None:
                text = self.text(row)
                found, is_cut = object_in(text or self._others.get(row))
                if found:
                    break
        return found, is_cut, text
