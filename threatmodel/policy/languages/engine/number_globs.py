"""Globs that fit exactly the numbers in an interval, in every way that Python prints them.

Python prints 5, 5.0, 0.25 and -5, but 1.5e-07 below 0.0001 and 1.5e+16 from 10**16 on.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import groupby

_DIGIT = "[0-9]"
_INFINITY = Decimal("Infinity")
# All the numbers that are printed with an exponent lie beyond these two.
_TINY, _HUGE = Decimal("0.00009"), Decimal(10**16)


@dataclass(frozen=True)
class Interval:
    low: Decimal = -_INFINITY
    high: Decimal = _INFINITY
    has_low: bool = True
    has_high: bool = True

    def __contains__(self, number: Decimal) -> bool:
        above = number > self.low or (self.has_low and number == self.low)
        return above and (number < self.high or (self.has_high and number == self.high))


def number_globs(intervals: Iterable[Interval]) -> list[str] | None:
    """None if a bound would be printed with an exponent, or has many decimals."""
    globs: list[str] = []
    for each in intervals:
        bounds = (abs(bound) for bound in (each.low, each.high) if bound and bound.is_finite())
        if not all(
            Decimal("0.0001") <= bound < _HUGE and bound == round(bound, 10) for bound in bounds
        ):
            return None
        mirrored = Interval(-each.high, -each.low, each.has_high, each.has_low)
        globs += _unsigned(each)
        if Decimal(0) in mirrored and _INFINITY in mirrored:
            globs.append("-*")
        else:
            globs += (f"-{glob}" for glob in _unsigned(mirrored) if glob != "0")
    starts = {glob[:-1] for glob in globs if glob.endswith("*")}
    return [
        glob
        for glob in dict.fromkeys(globs)
        if not any(glob.startswith(start) and glob != f"{start}*" for start in starts)
    ]


def _unsigned(interval: Interval) -> Iterator[str]:
    """For the part of the interval from zero up."""
    if interval.high < 0 or interval.high < interval.low:
        return
    if interval.low < 0:
        interval = replace(interval, low=Decimal(0), has_low=True)
    shortest = len(str(int(interval.low)))
    longest = shortest + 1 if _INFINITY in interval else len(str(int(interval.high)))
    for width in range(shortest, longest + 1):
        yield from _Digits(interval, width).after("")
    if _TINY in interval:
        yield "[1-9]*e-*"
    if _HUGE in interval:
        yield from ("[1-9]*e+*", "inf")


@dataclass(frozen=True)
class _Digits:
    """Walks, digit by digit, through the numbers that have `width` digits before the point."""

    interval: Interval
    width: int

    def after(self, start: str) -> Iterator[str]:
        """For the numbers that begin with `start`, of which only some are in the interval."""
        if len(start) >= self.width:
            first, end = self._span(start)
            if first in self.interval:
                yield from [start, f"{start}.0"] if len(start) == self.width else [start]
            elif first == self.interval.low and end <= self.interval.high:
                yield from self._just_above(start)
                return
            if first == self.interval.high:
                return
        stem = f"{start}." if len(start) == self.width else start
        digits = "123456789" if not start and self.width > 1 else "0123456789"
        for is_whole, run in groupby(digits, lambda digit: self._is_whole(stem + digit)):
            some = "".join(run)
            if is_whole:
                yield from self._all(stem, some)
                continue
            for digit in some:
                first, end = self._span(stem + digit)
                if first in self.interval or first <= self.interval.low < end:
                    yield from self.after(stem + digit)

    def _span(self, start: str) -> tuple[Decimal, Decimal]:
        """The first number that begins so, and the first beyond those that do."""
        digits = start.replace(".", "")
        step = Decimal(10) ** (self.width - len(digits))
        return int(digits) * step, (int(digits) + 1) * step

    def _is_whole(self, start: str) -> bool:
        first, end = self._span(start)
        return first in self.interval and end <= self.interval.high

    def _all(self, stem: str, digits: str) -> list[str]:
        """For every number that begins with `stem` and then one of these digits."""
        start = stem + (digits if len(digits) == 1 else f"[{digits[0]}-{digits[-1]}]")
        plain = self._must_exclude_exponents(start)
        if "." in stem:
            return _plain_endings(start, 0) if plain else [f"{start}*"]
        start += _DIGIT * (self.width - len(stem) - 1)
        if plain:
            return [start, *_plain_endings(f"{start}.", 1)]
        return [f"{start}*"] if _INFINITY in self.interval else [start, f"{start}.*"]

    def _just_above(self, start: str) -> list[str]:
        """For the numbers that begin with `start`, except for that number itself."""
        stem = start if "." in start else f"{start}."
        if self._must_exclude_exponents(start):
            return [f"{stem}[1-9]", *_plain_endings(stem, 2)]
        return [f"{stem}*[1-9]*"]

    def _must_exclude_exponents(self, start: str) -> bool:
        """A star after `1.5` would also take in 1.5e-07 and 1.5e+16."""
        has_both = _TINY in self.interval and _HUGE in self.interval
        return self.width == 1 and not start.startswith("0") and not has_both


def _plain_endings(start: str, fewest: int) -> list[str]:
    """At least `fewest` more digits, and no exponent, which never has as many as four digits."""
    return [*(start + _DIGIT * more for more in range(fewest, 4)), f"{start}*{_DIGIT * 4}"]
