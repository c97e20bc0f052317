"""Reads what the author of a glob such as `>100` or `10..20` meant. To the engine it is text."""

import re
from dataclasses import replace
from decimal import Decimal

from threatmodel.policy.languages.engine.number_globs import Interval

_SIGNS = {
    ">=": (">=", "=>", "≥", "gte", "ge", "at least"),
    "<=": ("<=", "=<", "≤", "lte", "le", "at most", "up to"),
    "!=": ("!=", "!==", "<>", "≠", "ne", "not"),
    ">": (">", "gt", "over", "above", "more than", "greater than"),
    "<": ("<", "lt", "under", "below", "less than"),
    "=": ("=", "==", "eq"),
}
_SIGN_OF = {spelling: sign for sign, spellings in _SIGNS.items() for spelling in spellings}
_NUMBER = (
    r"[$€£]?([-+]?(?:[1-9]\d{0,2}(?:[,_]\d{3})+|\d+|(?=\.\d))(?:\.\d+)?(?:e[-+]?\d{1,3}|k)?)"
    r"(?: ?(?:[$€£%]|usd|eur|gbp))?"
)
# A word needs a space after it, or the name `ge0` would be a comparison.
_SIGN = "|".join(re.escape(each) + ("(?= )" if each[-1].isalpha() else "") for each in _SIGN_OF)
_TEST = rf"({_SIGN}) *{_NUMBER}"
_ONE = re.compile(_TEST)
_TWO = re.compile(rf"{_TEST} *(,|&&?|and|\|\|?|or|) *{_TEST}")
_RANGE = re.compile(
    rf"(?:between |from )?[\[{{]?{_NUMBER} *(\.\.\.?|-|\u2013|to|and) *{_NUMBER}[\]}}]?"
)
_OR_MORE = re.compile(rf"{_NUMBER}\+")
_SET_OF_DIGITS = re.compile(r"\[\d*\d-\d\]|\[\d-\d\d*-\d\]")
_QUANTITY = re.compile(r"amount|price|total|cost|sum$|count$|quantity|qty|limit|size|cents")
_LONGEST = 80


def meant_numbers(name: str, glob: str) -> list[Interval] | None:
    """The numbers that the glob describes for the argument `name`, if it reads as a comparison."""
    text = glob.strip().lower()
    if len(text) > _LONGEST or _SET_OF_DIGITS.fullmatch(text):
        return None
    if found := _ONE.fullmatch(text):
        return _compared(*found.groups())
    if found := _TWO.fullmatch(text):
        first, second = _compared(*found.group(1, 2)), _compared(*found.group(4, 5))
        if found[3] in ("|", "||", "or"):
            return first + second
        return [_common(one, other) for one in first for other in second]
    # `10-20` and `18+` may as well be a part number and a rating.
    is_quantity = _QUANTITY.search(name.lower())
    if (found := _RANGE.fullmatch(text)) and (found[2] != "-" or text[0] == "[" or is_quantity):
        low, high = _number(found[1]), _number(found[3])
        return [Interval(low, high)] if low < high else None
    if is_quantity and (found := _OR_MORE.fullmatch(text)):
        return _compared(">=", found[1])
    return None


def _number(text: str) -> Decimal:
    return Decimal(text.replace(",", "").replace("k", "e3"))


def _compared(sign: str, written: str) -> list[Interval]:
    number = _number(written)
    above, below = Interval(low=number, has_low=False), Interval(high=number, has_high=False)
    return {
        ">": [above],
        "<": [below],
        ">=": [replace(above, has_low=True)],
        "<=": [replace(below, has_high=True)],
        "!=": [below, above],
        "=": [Interval(number, number)],
    }[_SIGN_OF[sign]]


def _common(one: Interval, other: Interval) -> Interval:
    low, high = max(one.low, other.low), min(one.high, other.high)
    return Interval(low, high, low in one and low in other, high in one and high in other)
