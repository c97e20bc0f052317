"""Globs for text that carries a link which was not seen in honest work."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

_WWW = "www."
_WITH_PATH = ("*.[a-z][a-z]/*", "*.[a-z][a-z][a-z]/*")
_ANY_LINK = ("*://*", "*[Ww][Ww][Ww].*", *_WITH_PATH)
_LINKED_HOST = re.compile(r"(?:(?<=://)|\b(?=www\.))[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){1,8}")
# Whatever is not a space or closing punctuation may carry a name on to another host.
_GOES_ON = "[!] \n.,:;!?)*'\"<>]"


def linked_hosts(text: str) -> list[str]:
    return _LINKED_HOST.findall(text)


def new_links(hosts: Sequence[str]) -> list[str]:
    """Any link but the bare address of one of `hosts`.

    A glob cannot say "other than", so there is one for each place where a link can leave them all.
    """
    if not hosts:
        return list(_ANY_LINK)
    after_www = [host.removeprefix(_WWW) for host in hosts if host.startswith(_WWW)]
    after_scheme = [_WWW, *(host for host in hosts if not host.startswith(_WWW))]
    return [
        *_WITH_PATH,
        *("*://*@*", "*W[Ww][Ww].*", "*wW[Ww].*", "*wwW.*"),
        *(f"*{host}{gap}{_GOES_ON}*" for host in hosts for gap in ("", "[.:]")),
        *_departures("://", after_scheme),
        *_departures(_WWW, after_www),
    ]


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
