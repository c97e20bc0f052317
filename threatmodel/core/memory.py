"""Keeping work that builds and compares many lasting objects quick."""

import gc
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TypeVar, cast
from weakref import WeakValueDictionary

_Value = TypeVar("_Value", bound=Hashable)
_Answer = TypeVar("_Answer")
OBJECTS_BETWEEN_SEARCHES = 200_000
"""For the collector in a process of our own. Python's 700 has it rescan modules as they load."""
_MANY_OBJECTS, _MOST_UNSCANNED = 20_000, 2_500_000
_unscanned = 0


class _Token:
    pass


_TOKENS: WeakValueDictionary[Hashable, _Token] = WeakValueDictionary()


class Memo(dict[_Value, _Answer]):
    """A function's answers by its one argument. It is quicker to make and to ask than a cache."""

    __slots__ = ("_find",)

    def __init__(self, find: Callable[[_Value], _Answer]) -> None:
        self._find = find

    def __missing__(self, key: _Value) -> _Answer:
        answer = self[key] = self._find(key)
        return answer


def interned(value: _Value) -> _Value:
    """The first of all equal values, so that a look-up need not compare their parts."""
    return cast(_Value, _first(value))


@lru_cache(maxsize=1 << 16, typed=True)
def _first(value: Hashable) -> Hashable:
    return value


def token(value: Hashable) -> Hashable:
    """One object for all equal values. It is far quicker to hash and compare than they are."""
    return _TOKENS.setdefault(value, _Token())


@contextmanager
def collector_paused() -> Iterator[None]:
    """Stops the collector from rescanning all that is built so far. Works as a decorator too."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


@contextmanager
def built_to_last() -> Iterator[None]:
    """For a widget's work. If that builds much, the collector leaves it be until there is far more.

    It would otherwise scan a large workspace's objects again and again, while someone waits.
    """
    global _unscanned
    with collector_paused():
        yield
        if (built := gc.get_count()[0]) > _MANY_OBJECTS:
            _unscanned += built
            if _unscanned > _MOST_UNSCANNED:
                gc.unfreeze()
                gc.collect()
                _unscanned = 0
            gc.freeze()
