"""From a search's sets of sources to columns of pairs, in the order of `Path.rank`."""

from collections.abc import Mapping, Sequence

import numpy as np

from threatmodel.paths.analysis import Analysis
from threatmodel.paths.columns import Columns, Numbers, numbers, unpacked
from threatmodel.paths.gate_order import GATES
from threatmodel.paths.model import urgency
from threatmodel.paths.search import Search
from threatmodel.paths.seen import RecordedUse


def ranked_columns(analysis: Analysis, use: RecordedUse, chosen: Mapping[str, int]) -> Columns:
    """`chosen` has the bits of the wanted sources for each sink."""
    graph, search = analysis.graph, analysis.enforced
    sources, sinks = sorted(graph.sources), sorted(search.reached.keys() & chosen.keys())
    bits = numbers(map(graph.sources.__getitem__, sources))
    wanted = (search.reached[name][-1] & chosen[name] for name in sinks)
    sink, source = np.nonzero(unpacked(wanted, len(bits))[:, bits])

    def gates(found: Search) -> Numbers:
        """A pair's strength is the number of gates that it does not get past."""
        reached = (found.reached.get(name, [0] * len(GATES)) for name in sinks)
        past = unpacked((each for by_gate in reached for each in by_gate), len(bits))
        counts = past.reshape(len(sinks), len(GATES), len(bits)).sum(axis=1, dtype=np.uint8)
        return np.asarray(len(GATES) - counts[sink, bits[source]], np.intp)

    ends = tuple(map(graph.inventory.sinks.__getitem__, sinks))
    starts = tuple(map(graph.inventory.sources.__getitem__, sources))
    by_name = Columns(starts, source, ends, sink, gates(search), lambda: gates(analysis.today))
    urgencies = _places([urgency(end, gate) for end in ends for gate in GATES])
    keys = [urgencies[sink * len(GATES) + by_name.gate], *(_use_keys(use, by_name) if use else ())]
    # Keys of 16 bits are sorted by counting, which is several times as fast.
    narrow = (key.astype(np.min_scalar_type(-1 - abs(key).max(initial=0))) for key in keys[::-1])
    return by_name.only(np.lexsort(tuple(narrow)))


def _use_keys(use: RecordedUse, pairs: Columns) -> tuple[Numbers, ...]:
    """`Seen.rank` of each pair."""
    in_order = np.zeros(len(pairs.gate) + 1, np.intp)
    own = [(*key[:2], count) for key, count in use.in_order.items() if key[2] is None]
    source = numbers(pairs.source_numbers.get(name, -1) for name, _, _ in own)
    sink = numbers(pairs.sink_numbers.get(name, -1) for _, name, _ in own)
    in_order[pairs.rows_of(source, sink)] = [count for _, _, count in own]
    reads = numbers(use.reads.get(each.name, 0) for each in pairs.sources)[pairs.source]
    writes = numbers(use.writes.get((each.name, None), 0) for each in pairs.sinks)[pairs.sink]
    return -in_order[:-1], -np.minimum(reads, writes), -writes, -reads


def _places(keys: Sequence[tuple[int, ...]]) -> Numbers:
    order = {key: place for place, key in enumerate(sorted(set(keys)))}
    return numbers(map(order.__getitem__, keys))
