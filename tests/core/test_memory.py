import gc
import weakref

import pytest

from threatmodel.core import memory
from threatmodel.core.memory import built_to_last, collector_paused


def test_the_collector_runs_again_only_after_the_outermost_pause_even_on_an_error():
    with collector_paused():
        with collector_paused():
            pass
        assert not gc.isenabled()
    with pytest.raises(KeyError), collector_paused():
        raise KeyError
    assert gc.isenabled()


def test_what_was_built_to_last_is_still_freed_in_the_end(monkeypatch):
    class Ring:
        def __init__(self):
            self.itself = self

    def build():
        with built_to_last():
            rings = [Ring() for _ in range(30_000)]
        return weakref.ref(rings[0])

    monkeypatch.setattr(memory, "_unscanned", 0)
    monkeypatch.setattr(memory, "_MOST_UNSCANNED", 45_000)
    gc.collect()  # Or what other tests left would count as built.
    first = build()
    gc.collect()
    assert first() is not None
    build()
    assert first() is None
