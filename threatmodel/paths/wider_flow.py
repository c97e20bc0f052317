"""A flow that only adds links to another, as when agents lose their rules one after another."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from threatmodel.paths.flow import Flow


class WiderFlow(Flow):
    """Whatever was reached still is, so only what the new links bring is passed on."""

    def __init__(self, narrower: Flow, changed: Mapping[int, Sequence[int]]) -> None:
        """`changed` has each node with a new link, and all the nodes that now follow it."""
        onward = list(narrower.onward)
        for node, following in changed.items():
            onward[node] = following
        super().__init__(onward, narrower.sources)
        self._narrower, self._changed = narrower, changed

    @cached_property
    def sources_at(self) -> list[int]:
        return _spread(list(self._narrower.sources_at), self._changed, self.onward)

    @cached_property
    def backward(self) -> Sequence[Sequence[int]]:
        backward = list(self._narrower.backward)
        for node, following in self._changed.items():
            for each in set(following).difference(self._narrower.onward[node]):
                backward[each] = [*backward[each], node]
        return backward

    def leading_to(self, goals: Mapping[int, int]) -> list[int]:
        earlier, found = self._narrower.last_asked
        if not found or any(bits & ~goals.get(node, 0) for node, bits in earlier.items()):
            return super().leading_to(goals)
        found, grown = list(found), [node for node, bits in goals.items() if bits & ~found[node]]
        for node in grown:
            found[node] |= goals[node]
        starts = (*grown, *(each for following in self._changed.values() for each in following))
        self.last_asked = goals, _spread(found, starts, self.backward)
        return found


def _spread(bits: list[int], starts: Iterable[int], onward: Sequence[Sequence[int]]) -> list[int]:
    """Pass the bits of `starts` along the links, for as long as some node gains any."""
    waiting = set(starts)
    while waiting:
        nodes, waiting = waiting, set()
        for node in nodes:
            held = bits[node]
            for following in onward[node]:
                if (both := bits[following] | held) != bits[following]:
                    bits[following] = both
                    waiting.add(following)
    return bits
