"""Whether a name says that its value is a credential, and whether a value only stands for one."""

import re
from functools import lru_cache

_PASSWORD = "passw(?:or)?d|passwort|passphrase|passcode|kennwort"
_KEY_KINDS = (
    "api|access|account|app|application|admin|auth|client|consumer|db|deploy|encryption|hmac|jwt"
    "|licen[cs]e|master|priv|private|secret|service|session|shared|signing|subscription|unseal"
)
TELLING = f"{_PASSWORD}|secret|token|credential|authorization|cookie|(?:{_KEY_KINDS})[ _-]?key"
"""Words that mean a credential wherever they stand in a name."""
_HINTS = "pass|pwd?|psk|pin|pat|otp|creds?|auth|keys?|code|sig|signature|salt|pepper|sid|sessid"
_TITLED_HINTS = "|".join(hint.capitalize() for hint in _HINTS.split("|"))
NAME_END = (
    rf"(?:(?i:{TELLING})[\w.-]*|(?:{_HINTS}|{_TITLED_HINTS})(?:[A-Z0-9_.-][\w.-]*)?"
    rf"|(?:{_HINTS.upper()})(?:(?:[0-9_.-]|[A-Z][a-z])[\w.-]*)?)"
)
"""How each name that may hold a credential ends. A hint counts only where a word ends with it."""

_NAME_END = re.compile(f"{NAME_END}\\Z", re.ASCII)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_LAST_WORD = re.compile(
    rf"(?:{TELLING}|(?<!by)(?<!com)(?<!sur)pass|pwd?|psk|(?:^|_)(?:pin|otp|auth|creds?)|_pat"
    r"|secret_id|secrets|credentials|cookies|passwords|api_?keys)"
    r"(?:_(?:value|string|text|data|base|hash|confirm|confirmation|b))?$"
)
_INNER_WORD = re.compile(rf"{TELLING}|(?:^|_)(?:pass|pwd?|psk|pat|auth|creds?)_")
_INNER_PASSWORD = re.compile(rf"^(?:{_PASSWORD})_")
_HINT = re.compile(r"(?:keys?|(?:^|_)(?:code|sig|signature|salt|pepper|pat|sid)|sessid)$")
_HARMLESS = re.compile(
    r"(?:page|next|continuation|cursor|sync|max|eos|bos|pad|per|cancellation)_?token$"
    r"|(?:^|_)(?:no|first|second|last|one|ask|with|use)_(?:pass|auth|token|password)$"
    r"|(?:public|primary|foreign|cache|sort|partition|idempotency|object|issue)_?key$"
    r"|_(?:file|path|dir|url|uri|endpoint|name|(?<!secret_)id|arn|ref|type|count|length|limit|size|ttl|env"
    r"|expiry|stdin|user|username|enabled|required|policy|method|mode|provider|helper|header)s?$"
)

# A variable, a template, a glob or a lookup says where a credential is, not what it is.
_REFERENCE = re.compile(
    r"\\?\$[({]|\\?\$(?:[A-Z_][A-Z\d_]*|\d)(?:$|[/:\\ ])|\$env:|%\w+%$|`|\{\{|\{[\w.]+\}$|<[\w -]+>"
    r"|[*?]+$|\*[a-z ./_-]*\*|\[masked|\.\.\.|~/|\.\.?/|(?:file|op|env|pass):"
    r"|/(?:home|Users|etc|run|var|tmp|opt|root|mnt|dev)\b"
    r"|(?i:true|false|null|nil|none|undefined)$"
)
_CODE = re.compile(
    r"\\?\$[A-Za-z_]+$|(?:os|process|self|this|settings|config|cfg|args|opts|options|env|secrets)\.\w"
    r"|[A-Za-z_][\w.]*[(\[](?:$|[)\]]|[a-z_]+(?:[,.)\]]|$))|(?:str|string|await|new|bool|int)$"
)
_NO_WORD = re.compile(
    r"(?=\S{6,}$)(?=.*[A-Za-z])(?:.*\d|.*[!@#%^&+$*].|.*\w!|(?>.*?[a-z][A-Z]){3})"
)
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?:[\w%+=-]{16,}$|(?=.*[a-z])(?=.*[A-Z])[^\s/.]{8,}$)")
_SHORTEST = 3
LONGEST_JUDGED = 200
"""A value is judged by this many of its characters."""


def is_secret_name(name: str) -> bool:
    """Whether whatever stands under this name is a credential, even a plain word."""
    return _needs(name[-60:]) is True


def holds_secret(name: str, value: str) -> bool:
    """The less a name says, the more its value must look like a credential."""
    needs = _needs(name[-60:])
    return needs if isinstance(needs, bool) else bool(needs.match(value[:LONGEST_JUDGED]))


def is_no_word(value: str) -> bool:
    """Whether it is more like a password than like a word or a number."""
    return bool(_NO_WORD.match(value[:LONGEST_JUDGED]))


def is_literal(value: str, *, in_code: bool = False) -> bool:
    """Whether a value in a credential's place is the credential itself.

    `in_code` is for one that a shell or a program would evaluate, such as `$token` or `read()`.
    """
    start = value[:LONGEST_JUDGED]
    return len(value) >= _SHORTEST and not (
        _REFERENCE.match(start) or (in_code and _CODE.match(start))
    )


@lru_cache(maxsize=4096)
def _needs(name: str) -> bool | re.Pattern[str]:
    """What a value must look like to be a secret under this name. True is anything."""
    words = "_".join(_WORD.findall(name)).lower()
    if not _NAME_END.search(name) or _HARMLESS.search(words):
        return False
    if _LAST_WORD.search(words):
        return True
    if _INNER_WORD.search(words):
        is_variable = name.isupper() and "tokens" not in words
        return is_variable or bool(_INNER_PASSWORD.match(words)) or _NO_WORD
    return _OPAQUE if _HINT.search(words) or (name.isupper() and "key_" in words) else False
