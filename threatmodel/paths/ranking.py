"""From a search's sets of sources to columns of pairs, in the order of `Path.rank`."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from threatmodel.paths.analysis import Analysis
from threatmodel.paths.columns import Columns, Numbers, numbers, unpacked
from threatmodel.paths.gate_order import GATES
from threatmodel.paths.model import urgency
from threatmodel.paths.search import Search
from threatmodel.paths.seen import RecordedUse


def ranked_columns(analysis: Analysis, use: RecordedUse, chosen: Mapping[str, int]) -> Columns:
    """`chosen` has the bits of the wanted sources for each sink."""
    graph, search = analysis.graph, analysis.enforced
    sources, sinks = sorted(graph.sources), sorted(graph.harms.keys() & chosen.keys())
    bits = numbers(map(graph.sources.__getitem__, sources))
    wanted = (search.reaching(name, len(GATES) - 1) & chosen[name] for name in sinks)
    has_pair = unpacked(wanted, len(bits))[:, bits]

    def gates(found: Search) -> NDArray[np.uint8]:
        """For each sink and source. A strength is the number of gates that are not got past."""
        table = np.full(has_pair.shape, len(GATES), np.uint8)
        for strength in range(len(GATES)):
            table -= unpacked((found.reaching(name, strength) for name in sinks), len(bits))[
                :, bits
            ]
        return table

    ends = tuple(map(graph.inventory.sinks.__getitem__, sinks))
    starts = tuple(map(graph.inventory.sources.__getitem__, sources))
    table = gates(search)
    urgencies = _places([urgency(end, gate) for end in ends for gate in GATES])
    urgencies = urgencies.reshape(len(ends), len(GATES))
    counts = _Counts(use, sources, sinks)
    source, sink = (np.empty(has_pair.sum(), np.int32) for _ in range(2))
    done = 0
    # One urgency at a time, so that the keys of all the pairs are never held at once.
    for place in np.unique(urgencies).tolist():
        rows, gate = np.nonzero(urgencies == place)
        at, own = np.nonzero(has_pair[rows] & (table[rows] == gate[:, None]))
        order = counts.order(own, rows[at]) if use else slice(None)
        source[done : done + len(own)], sink[done : done + len(own)] = own[order], rows[at][order]
        done += len(own)

    def of_pairs(found: NDArray[np.uint8]) -> Numbers:
        return cast(Numbers, found[sink, source].astype(np.int16))

    both = starts, cast(Numbers, source), ends, cast(Numbers, sink)
    return Columns(*both, of_pairs(table), lambda: of_pairs(gates(analysis.today)))


class _Counts:
    """The recorded use, by places among these sources and sinks."""

    def __init__(self, use: RecordedUse, sources: Sequence[str], sinks: Sequence[str]) -> None:
        self._reads = numbers(use.reads.get(name, 0) for name in sources)
        self._writes = numbers(use.writes.get((name, None), 0) for name in sinks)
        most = max(use.in_order.values(), default=0)
        self._in_order = np.zeros((len(sinks), len(sources)), np.min_scalar_type(-1 - most))
        places = {name: at for at, name in enumerate(sources)}
        for line, sink in zip(self._in_order, sinks, strict=True):
            for name, count in use.sources_before.get((sink, None), {}).items():
                if name in places:
                    line[places[name]] = count

    def order(self, source: Numbers, sink: Numbers) -> Numbers:
        """Of these pairs, by `Seen.rank`."""
        reads, writes = self._reads[source], self._writes[sink]
        keys = -reads, -writes, -np.minimum(reads, writes), -self._in_order[sink, source]
        # Keys of 16 bits are sorted by counting, which is several times as fast.
        narrow = (key.astype(np.min_scalar_type(-1 - int(abs(key).max(initial=0)))) for key in keys)
        return np.lexsort(tuple(narrow))


def _places(keys: Sequence[tuple[int, ...]]) -> Numbers:
    order = {key: place for place, key in enumerate(sorted(set(keys)))}
    return numbers(map(order.__getitem__, keys))
