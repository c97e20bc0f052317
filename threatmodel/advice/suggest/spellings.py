"""The ways in which another model could write a destination that one model was seen to use.

Rules see the `str()` of a value, so an address and a list with only that address differ. Each
spelling is a whole text with no wildcard, so none lets a further destination through.
"""

import json
from collections.abc import Iterator
from itertools import permutations
from typing import Any

from threatmodel.core.urls import EMAIL_ADDRESS, web_address
from threatmodel.workspace.departments.model import DestinationKind

NOBODY = ("None", "[]", "")
"""How an optional destination is left empty."""
MOST_REORDERED = 3


def spellings(value: Any, kind: DestinationKind) -> Iterator[str]:
    """The text as it was seen, and then its likely variants."""
    yield str(value)
    if kind == "url" and isinstance(value, str):
        yield from _of_url(value)
    elif kind == "email":
        addresses = EMAIL_ADDRESS.findall(str(value))
        yield from _of_group(addresses)
        yield from _of_group([address.lower() for address in addresses])
    elif isinstance(value, list) and all(isinstance(each, str) for each in value):
        yield from _of_group(value)


def places(value: Any, kind: DestinationKind) -> list[str]:
    """The destinations in a value, as a person would list them."""
    if kind == "email":
        return EMAIL_ADDRESS.findall(str(value)) or [str(value)]
    return list(map(str, value)) if isinstance(value, list) else [str(value)]


def _of_group(seen: list[str]) -> Iterator[str]:
    members = list(dict.fromkeys(seen))
    for member in members:
        yield from (member, str([member]))
    if members:
        yield from (str(members), json.dumps(members), ", ".join(members))
    for size in range(2, len(members) + 1) if len(members) <= MOST_REORDERED else ():
        yield from (str(list(order)) for order in permutations(members, size))
    if len(members) < len(seen) <= MOST_REORDERED + 1:
        yield from (str(list(order)) for order in permutations(seen))


def _of_url(url: str) -> Iterator[str]:
    """A page that was fetched over https is never offered over plain http."""
    if not (parts := web_address(url)):
        return
    scheme, host, path = parts
    schemes = ("https://",) if scheme == "https://" else ("https://", "http://", "")
    paths = ("", "/") if path in ("", "/") else (path,)
    yield from (f"{start}{host}{end}" for start in schemes for end in paths)
