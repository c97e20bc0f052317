"""Globs for text that carries a link which was not seen in honest work."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

_WWW = "www."
_WITH_PATH = ("*.[a-z][a-z]/*", "*.[a-z][a-z][a-z]/*")
_ANY_LINK = ("*://*", "*[Ww][Ww][Ww].*", *_WITH_PATH)
# After a known host, anything but a space or closing punctuation may make it another host.
_GOES_ON = "[!] \n.,:;!?)*'\"<>]"


def new_links(hosts: Sequence[str]) -> tuple[str, ...]:
    """Any link but the bare address of one of `hosts`.

    A glob cannot say "other than", so there is one for each letter at which a link can differ.
    """
    if not hosts:
        return _ANY_LINK
    after_www = [host.removeprefix(_WWW) for host in hosts if host.startswith(_WWW)]
    after_scheme = [_WWW, *(host for host in hosts if not host.startswith(_WWW))]
    return (
        *_WITH_PATH,
        *("*://*@*", "*W[Ww][Ww].*", "*wW[Ww].*", "*wwW.*"),
        *(f"*{host}{gap}{_GOES_ON}*" for host in hosts for gap in ("", "[.:]")),
        *_departures("://", after_scheme),
        *_departures(_WWW, after_www),
    )


def _departures(start: str, words: Sequence[str]) -> Iterator[str]:
    """Text in which `start` is followed by none of `words`."""
    following: dict[str, set[str]] = defaultdict(set)
    for word in words:
        for size, character in enumerate(word):
            following[word[:size]].add(character)
    if not words:
        yield f"*{start}*"
    for prefix, characters in following.items():
        # A hyphen stands for itself only at the end of a set.
        yield f"*{start}{prefix}[!{''.join(sorted(characters, reverse=True))}]*"
        if re.search(r"\.\w\w+$", prefix):
            yield f"*{start}{prefix}"
