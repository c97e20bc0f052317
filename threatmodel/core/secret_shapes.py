"""Credentials that can be told by their own look, wherever they stand.

A token that looks random is one, unless it is plainly a hash, a UUID, a path, an id or an address.
Searches of a whole text are RE2's, which take linear time. They also suit polars.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise, starmap
from string import ascii_lowercase
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from re2 import Options, _Regexp

Span = tuple[int, int]

# For each letter, those that often follow it in words and in programmers' abbreviations.
_USUALLY_NEXT = dict(
    entry.split(":")
    for entry in (  # noqa: SIM905
        "a:bcdfgiklmnprstuvwxy b:aeijlorsuy c:acehiklmorstuy d:abdeilorstuy "
        "e:abcdefgilmnopqrstvwxy f:aefilorstuy g:aeghilnorsu h:aeiortu i:abcdefgklmnoprstvxz "
        "j:aeosu k:aeis l:adefilopstuvy m:abdeilmopsuy n:acdefgiklnopstuvy "
        "o:abcdfgiklmnoprstuvwx p:aehiloprstuy q:lu r:acdefgiklmnoprstuvy s:acehiklopqstuwy "
        "t:acdefhilmoprstuwy u:abcdefgilmnprst v:aeio w:aehinors x:aceipt y:emnopst z:aeio"
    ).split()
)
_SYMBOLS = "!#$%&*?@^"
_RANDOM = 6.5
"""A stretch of a token looks random from this score. Random text earns about 0.7 a character."""

# Keys of these issuers are masked even in a path or as an id, however little random they look.
_ISSUED = (
    r"(?:[rs]k_(?:live|test)_|gh[pousr]_|AKC)[A-Za-z0-9]{16}|A[KS]IA[A-Z0-9]{16}"
    r"|(?:sk-(?:ant-[a-z]+\d|proj-)|github_pat_|glpat-|pypi-Ag|xox[a-z]-\d|AIza|ya29\.|eyJ[\w-]{8,}\."
    r"|SG\.[\w-]{22}\.|\d{8}:[A-Z][A-Za-z])[\w.-]{15}"
)
_MIXED_PAIR = "[a-z][A-Z]{2}|[A-Z][a-z][A-Z]|[A-Za-z][0-9]|[0-9][A-Za-z]"
_RARE_PAIR = "|".join(
    f"{letter}[{''.join(sorted(set(ascii_lowercase) - set(usual)))}]"
    for letter, usual in _USUALLY_NEXT.items()
)
_ODD_PAIR = f"(?:{_MIXED_PAIR}|(?i:{_RARE_PAIR}))"
_JUMBLE = rf"(?:{_ODD_PAIR}[A-Za-z0-9+{_SYMBOLS}-]*(?:[_/.][A-Za-z0-9]{{0,2}})?){{3}}{_ODD_PAIR}"
SHAPE_CLUES = (_ISSUED, _JUMBLE)
"""Text with none of these has nothing for `shaped` to find."""

_TOKEN = re.compile(
    r"(?=[\w+/~.:-]{12})"  # Rules out most places at once.
    r"(?:\b\d{8,10}:(?=[A-Z][\w-]{34})|//[\w.-]{1,80}:(?=\d))?"  # a bot's number, or a host's port
    r"[\w+/~.-]{12,}(?:%[23][BDFbdf][\w+/~.-]*)*(?:==?(?![\w$=]))?"
)
# Most paths and names are short lower-case words, which need no closer look.
_MORE_THAN_WORDS = re.compile(r"[A-Z0-9]|[a-z]{14}")
_PASSWORD = re.compile(rf"(?<![^\s\"'`=:(])[\w{_SYMBOLS}+-]{{10,64}}(?![^\s\"'`,.;)\\]|\.\w)")
_CASES_AND_SYMBOL = re.compile(rf"(?=.*[a-z])(?=.*[A-Z])(?!.*%[23][0-9A-F]).+[{_SYMBOLS}]")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HEX = re.compile(r"(?<![A-Za-z0-9])(?:0x)?(?:[0-9a-f]{6,}|[0-9A-F]{6,})(?![A-Za-z0-9])")
_LONG_HEX = re.compile(r"[0-9a-f]{24,}|[0-9A-F]{24,}")
_UNBROKEN = re.compile(r"[A-Za-z0-9]{14,}")
_LICENCE = re.compile(r"(?=.*[A-Z]\d)[A-Z\d]{5}(?:-[A-Z\d]{5}){3,}")
_TIME = re.compile(r"\d\dT\d\d|\dZ\b")
_HASH_LENGTHS = (24, 32, 40, 56, 64, 96, 128)
_ID_WORDS = (
    "(?:srv|mcp)?toolu|tooluse|call|fc(?=_)|ses|sess(?=_)|session|msg|prt|req|resp|run|step|thread|conv"
    "|chatcmpl|asst|agent|task|trace|span|evt|file|org|proj|user|acct|cus|sub|ch|pi|id|commit"
    r"|sha\d*|md5|GHSA|mcp(?=__)"
)
_ID = re.compile(
    rf"(?:{_ID_WORDS})[_-](?!.*secret)"
    r"|(?:[A-Z]{1,5}_)?kw[DH][AO]"  # GitHub's ids
    r"|0[0-7][0-9A-HJKMNP-TV-Z]{24}$"  # a ULID
    r"|[A-Z]{2}\d\d[A-Z\d]{0,5}\d{5}[A-Z\d]{1,24}$|[A-Z]{2}\d\d[A-Z]{4}[A-Z\d]{7,23}$"  # an IBAN
    r"|(?:0x[0-9a-fA-F]{40}|bc1[a-z\d]{39,59}|[13][1-9A-HJ-NP-Za-km-z]{33})$"  # a coin address
)
_CALLED_AN_ID = re.compile(
    r"(?:(?:\b|_)(?i:id|uuid|sha\d*|md5|hash|digest|commit|checksum|etag|h1|iban|wallet)"
    r"|[a-z]Id|\b[Ss]ession(?!=))[\\\"']*[ :=]+[\\\"']*\Z"
)
_HASH_OR_UUID = re.compile(rf"{_LONG_HEX.pattern}|{_UUID.pattern}", re.IGNORECASE)
# Many services issue keys that look like a hash or a UUID. Only what comes before tells.
_LEADS_TO_A_KEY = re.compile(
    r"""(?:(?i:login|auth\w*|licen[cs]e|app_?id|api\w*)[\\"']*[ :=]+(?:[A-Z]\w+ )?"""
    r"""|\b(?!UUID|\w*Id\()[A-Z]\w+\(| -[tk] )[\\"']*\Z"""
)
_FILE_OR_HOST = re.compile(r"\.(?:[a-z]{2,7}|[a-z]{1,4}\d)$")
_FOLDER = re.compile(r"^(?:~|\.\.?)/|(?:^|/)\.?[A-Za-z][a-z]{2}[a-z._-]*+/")
_COMMIT_RANGE = re.compile(r"\.\.+|~\d*$|~\d+(?=\.)")
_DOCUMENT_FOLDERS = ("d", "folders", "file", "commit", "blob", "tree")


@cache
def compiled(pattern: str) -> "_Regexp[bytes]":
    import re2

    return re2.compile(pattern.encode(), roomy_options())


def roomy_options() -> "Options":
    """With RE2's usual 8 MB, the states of a large pattern are thrown away again and again."""
    import re2

    options = re2.Options()
    options.max_mem = 64 * 1024 * 1024
    return options


def shaped(plain: bytes) -> Iterator[Span]:
    """`plain` is a text with one ASCII byte for each character."""
    if not compiled("|".join(SHAPE_CLUES)).search(plain):
        return
    text = plain.decode()
    for found in _TOKEN.finditer(text):
        start, token = found.start(), found[0].rstrip(".")
        if not _MORE_THAN_WORDS.search(token):
            continue
        if text.endswith("\\", 0, start) and token.startswith(("n", "r", "t")):
            start, token = start + 1, token[1:]  # The letter belongs to an escape.
        before, after = text[max(start - 40, 0) : start], text[found.end() : found.end() + 1]
        for first, last in _secret_parts(token, before, after):
            yield start + first, start + last
    for found in _PASSWORD.finditer(text) if any(map(text.__contains__, _SYMBOLS)) else ():
        if _CASES_AND_SYMBOL.match(found[0]) and _is_jumbled(found[0]):
            yield found.span()


def is_issued(token: str) -> bool:
    return bool(compiled(_ISSUED).search(token.encode(errors="replace")))


def _secret_parts(token: str, before: str, after: str) -> Iterator[Span]:
    """The whole token, or in a URL or a path the steps that are secret."""
    is_url = token.startswith("//") and before.endswith(":")
    is_url = is_url or bool(_FILE_OR_HOST.search(token.partition("/")[0]))
    is_path = before.endswith("\\") or (_FOLDER.search(token) and not re.search("[+=]", token))
    if not (is_url or is_path or _FILE_OR_HOST.search(token)):
        is_mailbox = after == "@" and not before.replace("mailto:", " ").endswith(":")
        is_named = is_mailbox or _CALLED_AN_ID.search(before)
        in_keys_place = _HASH_OR_UUID.fullmatch(token) and _LEADS_TO_A_KEY.search(before)
        is_key = in_keys_place or any(map(_is_random, _COMMIT_RANGE.split(token)))
        if is_issued(token) or (is_key and not is_named):
            yield 0, len(token)
        return
    start, folder = 0, ""
    for step in token.split("/"):
        if len(step) >= 20 and (is_issued(step) or (is_url and _opens_url(step, folder))):
            yield start, start + len(step)
        start, folder = start + len(step) + 1, step


def _opens_url(step: str, folder: str) -> bool:
    """Whether a step of a URL is a key, as a webhook's last one is, and not a document's name."""
    if folder in _DOCUMENT_FOLDERS or _FILE_OR_HOST.search(step):
        return False
    if _HEX.fullmatch(step) or _UUID.fullmatch(step):
        return bool(re.fullmatch(r"v\d|(?:web)?hooks?", folder))
    return _is_random(step)


@lru_cache(maxsize=16_384)
def _is_random(token: str) -> bool:
    if _LICENCE.fullmatch(token):
        return True
    if _ID.match(token) or token.isdigit():
        return False
    rest = _UUID.sub("", token)
    if digits := _LONG_HEX.search(rest):
        # A hash stands alone. A key has a prefix, or a length that no hash has.
        return digits[0] != rest or len(rest) not in _HASH_LENGTHS
    rest = _TIME.sub("", _HEX.sub("", rest))
    return _is_jumbled(rest) or any(map(_is_wordless, _UNBROKEN.findall(rest)))


def _is_wordless(run: str) -> bool:
    """Names in code score below zero as a whole, and serial numbers are mostly digits."""
    is_serial = sum(map(str.isdigit, run)) * 2 >= len(run)
    return not is_serial and sum(starmap(_oddness, pairwise(run))) >= len(run) / 6


def _is_jumbled(token: str) -> bool:
    """Whether some stretch of it is much less like words than like chance."""
    score = 0.0
    for oddness in map(_oddness, token, token[1:]):
        if (score := score + oddness) >= _RANDOM:
            return True
        if score < 0:
            score = 0
    return False


@cache
def _oddness(first: str, second: str) -> float:
    if first in _SYMBOLS or second in _SYMBOLS:
        return 0.7
    if not (first.isalnum() and second.isalnum()):
        return -0.6
    if first.isdigit() or second.isdigit():
        return float(first.isdigit() != second.isdigit())
    if first == second:
        return -0.4
    if first.islower() and second.isupper():
        return 1
    if second.lower() not in _USUALLY_NEXT.get(first.lower(), ""):
        return 1.4
    return -1 if first.islower() else -0.4
