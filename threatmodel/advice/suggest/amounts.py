"""Limits on an amount, as globs that fit no larger number however it is spelt.

A rule sees text, and `1e9`, `5,000`, `1.000` and `-500` can all mean a lot. So the globs have no
star: they fit plain digits with at most two decimals, and every other spelling is asked about.
"""

import re
from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

from threatmodel.policy.globs import Globs

_AMOUNT_WORDS = re.compile(
    "amount|total|sum|price|cost|fee|refund|credit|discount|quantity|qty|cents|usd|eur|gbp",
    re.IGNORECASE,
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_PLAIN = re.compile(r"[0-9]{1,9}(\.[0-9]{1,2})?")
_ROUND_NUMBERS = tuple(first * 10**zeros for zeros in range(10) for first in (1, 2, 5))


def limits(calls: Sequence[Mapping[str, Any]], covering: float) -> dict[str, int]:
    """For each amount that most calls give, the first round number above this share of them.

    An amount is known by the last word of its name: `refund_total` is one, and `refund_id` is not.
    """
    found = {}
    for name in sorted({name for call in calls for name in call}):
        if _AMOUNT_WORDS.fullmatch(["", *_WORD.findall(name)][-1]):
            texts = (str(call.get(name)) for call in calls)
            amounts = sorted(float(text) for text in texts if _PLAIN.fullmatch(text))
            if 2 * len(amounts) > len(calls):
                largest = amounts[ceil(covering * len(amounts)) - 1]
                found[name] = next(limit for limit in _ROUND_NUMBERS if limit > largest)
    return found


def under(limit: int) -> Globs:
    """The plain numbers below a limit, which is one digit and then zeros."""
    first, zeros = int(str(limit)[0]), len(str(limit)) - 1
    wholes = ["[0-9]" * width for width in range(1, zeros + 1)]
    if first > 1 or not zeros:
        wholes.append(f"[0-{first - 1}]" + "[0-9]" * zeros)
    return tuple(whole + cents for whole in wholes for cents in ("", ".[0-9]", ".[0-9][0-9]"))
