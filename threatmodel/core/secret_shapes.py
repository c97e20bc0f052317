"""Credentials that can be told by their own shape, wherever they stand.

Every search is RE2's, which takes linear time on any text. The patterns also suit polars.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from re2 import _Regexp

Span = tuple[int, int]

# Shapes that the detector lacks, or knows only at one length.
_NEWER = (
    r"sk-(?:ant|proj|or|svcacct|admin)-[\w-]{16}",
    r"\bsk-[A-Za-z0-9]{20}",
    r"[rs]k_(?:live|test)_[A-Za-z0-9]{16}",
    r"github_pat_\w{20}",
    r"gh[pousr]_[A-Za-z0-9]{20}",
    r"AIza[\w-]{35}",
    r"(?:ya29\.|GOCSPX-|\bhv[sb]\.)[\w-]{20}",
    r"(?:xox[abeprs]|xapp)-\d[\w-]{10}",
    r"(?:hf|npm|gsk|whsec|shpat|do[opr]_v1|lin_api|ntn)_[A-Za-z0-9]{30}",
    r"(?:xai|pplx|AGE-SECRET-KEY)-[A-Za-z0-9]{40}",
    r"dapi[0-9a-f]{32}",
)
# An address is no credential. The others take in a whole line or only a heading, or rest on
# a name before the value; secret_places.py finds those.
_UNUSED = ("ip_public", "basic_auth", "npm", "private_key", "cloudant", "softlayer", "ibm_")

OPAQUE = r"[A-Za-z0-9]{16}|[A-Z][\w-]{15}|[\w-]{15}[A-Z]"
"""Text without this holds none of the detector's shapes, so the detector need not be imported."""
NEWER = "|".join(_NEWER)

_SHORTEST = 20
_EDGES = ' \t\r\n=:"'
_REST = re.compile(r"[\w-]*", re.ASCII)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-", re.IGNORECASE)


@cache
def compiled(pattern: str) -> "_Regexp[bytes]":
    import re2

    options = re2.Options()
    # With RE2's usual 8 MB, the states of the longest patterns are thrown away again and again.
    options.max_mem = 64 * 1024 * 1024
    return re2.compile(pattern.encode(), options)


@cache
def detector_patterns() -> tuple[str, ...]:
    """The patterns of detect-secrets. Its checks against the issuers' servers are never run."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    plugins: dict[str, type] = get_mapping_from_secret_type_to_class()
    found = [
        pattern
        for plugin in plugins.values()
        if not plugin.__module__.rpartition(".")[2].startswith(_UNUSED)
        for pattern in getattr(plugin(), "denylist", ())
    ]
    return tuple(sorted(map(_for_re2, found)))


def _for_re2(pattern: re.Pattern[str]) -> str:
    text = "".join(pattern.pattern.split()) if pattern.flags & re.VERBOSE else pattern.pattern
    # RE2 cannot look ahead or count past 1,000. A match is carried on to its word's end anyway.
    text = re.sub(r"(?:,\d+(\}))?\(\?!\\w\)", r"\1", text)
    return f"(?i:{text})" if pattern.flags & re.IGNORECASE else f"(?:{text})"


@cache
def detector_pattern() -> str:
    return "|".join(detector_patterns())


def shaped(text: str, plain: bytes) -> Iterator[Span]:
    """`plain` is the text with one byte for each character."""
    yield from _matches(NEWER, text, plain)
    if compiled(OPAQUE).search(plain) and compiled(detector_pattern()).search(plain):
        for pattern in detector_patterns():
            for start, end in _matches(pattern, text, plain):
                # Shorter ones are words in capitals, and a time before a UUID is no bot's token.
                if end - start >= _SHORTEST and not _UUID.search(text, start, end):
                    yield start, end


def _matches(pattern: str, text: str, plain: bytes) -> Iterator[Span]:
    end = 0
    for found in compiled(pattern).finditer(plain):
        # Some patterns match a name too, and capture the credential alone.
        start, stop = found.span(1) if len(found.groups()) == 1 else (0, 0)
        if stop - start < _SHORTEST:
            start, stop = found.span()
        if stop > end:
            matched = text[start:stop]
            start += len(matched) - len(matched.lstrip(_EDGES))
            rest = _REST.match(text, start + len(matched.strip(_EDGES)))
            end = rest.end() if rest else stop
            yield start, end
