"""Reading traces again for their prompts and results, which the table of calls never holds."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from threatmodel.core.errors import InputError
from threatmodel.traces.batches import Call
from threatmodel.traces.detect import FORMATS, stray_format
from threatmodel.traces.notes import Notes
from threatmodel.traces.source import Source
from threatmodel.traces.table import TraceFile, Traces


class Said(NamedTuple):
    """What the user typed before a call, and what the call returned. None if not recorded."""

    prompt: str | None = None
    result: str | None = None


def reread(traces: Traces, family: list[int]) -> Iterator[dict[int, Said]]:
    """Each family's rows with their texts, as soon as it is complete, so that few are in memory.

    `family` numbers each row's session together with its sub-agents. A row that is no longer in
    its file comes without text.
    """
    waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
    for row, key in enumerate(traces.calls.select("file", "line", "session", "id").iter_rows()):
        waiting[key].append(row)
    missing = Counter(family)
    found: defaultdict[int, dict[int, Said]] = defaultdict(dict)
    for call in _calls(traces, family):
        if rows := waiting.get((call.source.name, call.line, call.session, call.id)):
            row = rows.popleft()
            found[family[row]][row] = Said(call.prompt, call.result)
            missing[family[row]] -= 1
            if not missing[family[row]]:
                yield found.pop(family[row])
    for row in (row for rows in waiting.values() for row in rows):
        found[family[row]][row] = Said()
    yield from found.values()


def _calls(traces: Traces, family: list[int]) -> Iterator[Call]:
    with_calls = set(traces.calls["file"].unique())
    for known in FORMATS:
        files = [file for file in traces.files if file.format == known.name]
        if known.with_text is None or with_calls.isdisjoint(file.path for file in files):
            continue
        stray = partial(stray_format, known)
        for group in _by_family(files, traces, family) if known.file_a_session else [files]:
            sources = [Source(Path(f.path), Notes(), f.frame, stray, with_text=True) for f in group]
            # The calls of a file that has gone are counted among those with no result.
            with suppress(InputError):
                yield from known.with_text(sources)


def _by_family(files: list[TraceFile], traces: Traces, family: list[int]) -> list[list[TraceFile]]:
    """The smallest groups of files that keep each family together."""
    joined: dict[Hashable, Hashable] = {}

    def top(member: Hashable) -> Hashable:
        while member in joined:
            member = joined[member]
        return member

    of_session = dict(zip(traces.calls["session"], family, strict=True))
    links = set(zip(traces.calls["file"], family, strict=True))
    # A sub-agent's file may only repeat calls, and yet have their results. Its folder tells whose.
    for file in files:
        links |= {(file.path, of_session[p]) for p in Path(file.path).parts if p in of_session}
    for path, number in links:
        if top(path) != top(number):
            joined[top(path)] = top(number)
    groups: defaultdict[Hashable, list[TraceFile]] = defaultdict(list)
    for file in files:
        if file.path in joined:
            groups[top(file.path)].append(file)
    return list(groups.values())
