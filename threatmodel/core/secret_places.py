"""Credentials that can be told by where they stand: after a name, in a flag, a URL or a key file.

RE2 finds what introduces one. Its value is then read once from there, so no text is slow.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from threatmodel.core.secret_shapes import Span, compiled

_KEYS = "api|access|account|app|auth|client|db|encryption|license|master|priv|private|secret"
_WORDS = (
    "password|passwd|passwort|passphrase|passcode|pwd|secret|token|credential|authorization|cookie|"
    f"(?:{_KEYS}|service|session|shared|signing|subscription)[_-]?key|api key|"
    "secret_key_base|(?:[_.-]|db|store|key)pass|[_-]auth|_pw|_pat|secret-string"
)
_ENDING = r"(?:[_-]?(?:value|hash|prod|production|staging|dev|confirm|confirmation|\d))?"
_NAME = rf"[\w.-]*(?:{_WORDS}){_ENDING}"
_SECRET_NAME = re.compile(
    rf"(?:{_WORDS}|^pass|^auth|^pin|secrets|credentials|cookies"
    rf"|passwords|api[_-]?keys){_ENDING}$",
    re.IGNORECASE,
)
_HARMLESS_NAME = re.compile(
    r"(?:page|next|continuation|cursor|sync|max|eos|bos|pad|per|cancellation)[_-]?token$"
    r"|(?:^|[_-])(?:no|first|second|last|one|ask|with|use)[_-](?:pass|auth|token|password)$",
    re.IGNORECASE,
)

# A variable, a template, a glob, a call or a lookup says where a credential is, not what it is.
_STANDS_FOR_ONE = re.compile(
    r"\$[({]|\$[A-Za-z_]{1,60}(?![\w$!@#])|\$[A-Z][A-Z\d_]{1,60}(?![\w$!@#])|\$env:|%\w{1,60}%"
    r"|`|\{\{|\{\w{1,60}\}|<[\w -]{1,60}>|\*[^\w]|\*[\w.-]{0,60}\*|\*\Z|\[ma|\.\.\.|~/|\./"
    r"|/(?:home|Users|etc|run|var|tmp|opt|root|mnt)\b|(?:os|process|self|settings|config)\.[a-z]"
    r"|[a-z_][\w.]{0,60}[(\[](?:[\"')]|[a-z_]{1,30}[,.)])"
    r"|(?i:true|false|null|none|undefined|str|string|await|new)(?![^\s,;)}\]\"'\\])"
)
_SCHEME = re.compile(r"(?:bearer|basic|token|bot|apikey|negotiate|ntlm) {1,9}", re.IGNORECASE)
_QUOTE = re.compile(r"(\\{0,7})([\"'])")
_QUOTED = {
    '"': re.compile(r'(?:[^"\\\n]|\\.)*+'),
    "'": re.compile(r"[^'\n]*+"),
    "\\": re.compile(r"(?:[^\"'\\\n]|\\++(?![\"']))*+"),
}
_BARE = re.compile(r"(?![\[{(=])(?:[^\s\"'`&;|<>\\]|&(?=\w)(?![\w.-]{1,40}[= ]))*+")
_LINE = re.compile(r"[^\n\"'\\]*+")
_SENTENCE = re.compile(r"[A-Za-z][a-z]{0,14},? [\w'\"(]|'[^'\n]{0,80}' (?:is|was|cannot) ")
_SHORTEST = 3

_ASSIGNED = rf"""(?i)({_NAME}|\bpass)\\*["']?\]?[ \t]*(:=|=>|=|:)[ \t]*"""
_SAME_COMMAND = r"\b[^\n|;&]*?[ \t]"
_Q = r"""\\*["']"""
_SETTERS = "(?i:setx|(?:configure|config) set)|setenv|set -[A-Za-z]+|ENV"
# Programs, and the flag of theirs that takes a credential.
_FLAGS = {
    r"(?:mysql|mariadb)\w*|7za?": "-p",
    r"sshpass|mongo(?:sh|dump|restore)?|(?:docker|podman|az|oc) login": r"-p[ \t]*",
    "redis-cli": r"-a[ \t]+",
    "sqlcmd|bcp|zip|unzip": "-P +",
    "ldap(?:search|add|modify|delete)": "-w +",
    "gh secret set": "(?:-b|--body)[ =]+",
    "openssl": "pass:",
    "smbclient": r"-U ?[^\s%]+%",
}
_BEFORE_VALUE = "|".join(
    (
        rf"(?i:(?:^|[\s\"'])-{_NAME}[ \t]+)",
        *(rf"\b(?:{programs}){_SAME_COMMAND}{flag}" for programs, flag in _FLAGS.items()),
        rf"\b(?:{_SETTERS}) \S*(?i:{_WORDS})[ \t]+",
        r"(?i:\bConvertTo-SecureString(?: -String)? +)|\bvault login +",
        r"\blogin \S+\s+password[ \t]+",
        r"(?i:\b(?:identified by|(?:with|encrypted|login) password)[ \t]+)",
        rf"""(?i:\b(?:name|key)[\\"': ]+{_NAME}(?:[\s"',]|\\+[nr"])+value[\\"']*: *)""",
    )
)
_MARKED = (
    r"://[^\s/:@\"']*:([^\s/\"'?]{2,})@",
    r"://[\w.-]+:(\d*[A-Za-z+][A-Za-z0-9+/=]+)@",
    r"://([A-Za-z0-9_-]{20,})(?::[\w-]*)?@",
    r"\b[Bb]earer[ \t]+([\w.~+/-]{16,}=*)",
    r"(?i:[?&](?:key|sig|(?:x-amz-|x-goog-)?signature)=)([\w%+/=-]{20,})",
    r"\b[A-Z][A-Z\d_]*_KEY ?= ?\\?[\"']?([A-Za-z0-9+/=_-]{20,})",
    r"\"auth\\?\": ?\\?\"([A-Za-z0-9+/=]{12,})",
    r"/api/webhooks/\d+/([\w-]{20,})",
    rf"(?i:<{_NAME}>)([^<\s]+)</",
    r"Private-Lines: \d+((?:(?:\s|\\+[nr])+[A-Za-z0-9+/=]{16,})+)",
)
_IN_CODE = (
    rf"\bcurl{_SAME_COMMAND}(?:-[A-Za-z]*u|--(?:proxy-)?user)[ =]*\\?[\"']?[^\s:]*:([^\s\"'\\]+)",
    rf"(?i:{_NAME}(?:: ?\w+ = [bfru]?| ?= ?[bfru])){_Q}([^\s\"'\\]{{3,}})",
    rf"(?i:\b(?:set|put)\w*\({_Q}{_NAME}{_Q}, ?){_Q}([^\"'\\\n]{{3,}})",
    rf"\bauth ?= ?\w*\([^,()\n]+, ?{_Q}([^\"'\\\n]{{3,}})",
    rf"(?i:{_NAME}): [|>]-?(?:\s|\\+[nr])+([^\s\\]+)",
    r"\b(?:echo|printf)(?: -n)? [\\\"']*([^\s\"'\\|]+)[\\\"']* *\| *"
    r"(?:sudo -S|(?:sudo )?chpasswd|gh secret set|[^\n|;&]*--(?:password-stdin|with-token))",
)
# A key may be cut short, so its body is whatever looks like one, up to the closing line.
_KEY_BODY = (
    r"BEGIN[A-Z0-9 ]* PRIVATE KEY(?: BLOCK)? ?-+(?:\s|\\+[nr])*"
    r"((?:(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]*|[A-Za-z0-9+/=\s\\\",'])*)"
)
# In prose a plain word may follow, as in "the password is wrong". See _NO_PLAIN_WORD.
_TOLD = (
    r"(?i:(?:password|passphrase|passcode|api[ _-]?key|token|secret)"
    r"(?:(?: (?:for|to) \S+)? is:? +|:?\*\*:? +|: `))[\\\"'`]*([^\s\"'`\\]*[^\s\"'`\\.,;)])"
)
_NO_PLAIN_WORD = re.compile(r"(?=.{6})(?:.*\d|.*[a-z][A-Z]|.*[!@#%^&+].)")
_ALL_CAPTURED = (*_MARKED, *_IN_CODE, _KEY_BODY, _TOLD)

PLACES = "|".join(f"(?:{each})" for each in (_ASSIGNED, _BEFORE_VALUE, *_ALL_CAPTURED))
"""Text without this has nothing for `placed` to find."""
CLUES = "|".join(
    (
        rf"""(?i:(?:{_WORDS}|pass|"auth|"pin)s?{_ENDING}\\*["']?\]?[ \t]*[:=>",\\*])""",
        rf"(?i:-{_NAME}[ \t]|(?:{_WORDS}) (?:is|for|to)[: ]|password|bearer|PRIVATE KEY)",
        r"(?i:(?:login|config|configure|identified)[ \\]|SecureString)",
        r"curl.*-(?:[A-Za-z]*u|user)|auth ?=|sudo -S|chpasswd|with-token|[A-Z]_KEY",
        r"\\/|\\u00[2-7]",
        *(rf"(?:^|[^A-Za-z]|\\[nrt])(?:{programs})[ \\]" for programs in (*_FLAGS, _SETTERS)),
        *_MARKED,
    )
)
"""The same for JSON text, where names are keys. It is looser, which keeps it quick on columns."""


@lru_cache(maxsize=4096)
def _is_secret_end(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _HARMLESS_NAME.search(name)


def is_secret_name(name: str) -> bool:
    return _is_secret_end(name[-60:])


def secret_part(value: str) -> Span | None:
    """What to hide of a whole value that stands under a secret's name."""
    start = _past(_SCHEME, value, 0)
    if len(value) - start < _SHORTEST or _STANDS_FOR_ONE.match(value, start):
        return None
    return start, len(value)


def placed(text: str, plain: bytes) -> Iterator[Span]:
    """`plain` is the text with one byte for each character."""
    if not compiled(PLACES).search(plain):
        return
    yield from _values(_ASSIGNED, text, plain, _assigned_value)
    yield from _values(_BEFORE_VALUE, text, plain, _flag_value)
    for pattern in _ALL_CAPTURED:
        for found in compiled(pattern).finditer(plain):
            start, end = found.span(1)
            if pattern == _KEY_BODY:
                end = start + len(text[start:end].replace("\\n", "  ").rstrip(" \t\r\n\"',\\"))
            if pattern == _TOLD and not _NO_PLAIN_WORD.match(text, start, end):
                continue
            if start < end and not _STANDS_FOR_ONE.match(text, start, end):
                yield start, end


def _values(
    pattern: str, text: str, plain: bytes, read: Callable[[str, int, int], Span | None]
) -> Iterator[Span]:
    end = 0
    for found in compiled(pattern).finditer(plain):
        if found.end() >= end and (span := read(text, *found.span())):
            end = span[1]
            if end - span[0] >= _SHORTEST:
                yield span


def _assigned_value(text: str, start: int, at: int) -> Span | None:
    lead = text[start:at]
    name = lead.rstrip(" \t:=>]\"'\\").lower()
    if not is_secret_name(name) or text.endswith("://", 0, start):
        return None
    if name == "pass" and not lead.rstrip().endswith("="):
        return None
    if lead.rstrip()[len(name) :] == ":":
        if name.endswith(("cookie", "authorization")) and not _QUOTE.match(text, at):
            return _value(text, at, _LINE if name.endswith("cookie") else _BARE)
        # `read_secret: The key is unknown` is a message, and `secret:name` part of an id.
        is_message = _SENTENCE.match(text, at) and name not in ("password", "passphrase")
        if is_message or (lead.endswith(":") and name.endswith(("secret", "credential"))):
            return None
    return _value(text, at, _BARE)


def _flag_value(text: str, start: int, at: int) -> Span | None:
    if text.startswith("-", at) or _HARMLESS_NAME.search(text[start:at].rstrip()[-60:]):
        return None
    return _value(text, at, _BARE)


def _value(text: str, at: int, body: re.Pattern[str]) -> Span | None:
    if quote := _QUOTE.match(text, at):
        at, body = quote.end(), _QUOTED["\\" if quote[1] else quote[2]]
        # The quote closes something, as in `grep "password=" file`.
        if text.startswith((" ", ",", ")", "}", "]"), at):
            return None
    at = _past(_SCHEME, text, at)
    if _STANDS_FOR_ONE.match(text, at):
        return None
    end = _past(body, text, at)
    return at, end if quote else at + len(text[at:end].rstrip(",.)}]"))


def _past(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at
