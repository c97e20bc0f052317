"""Credentials that can be told by where they stand: after a name, in a command or in a URL.

Each place is a pattern for what leads up to the value, and a function that reads on from there.
RE2 finds the leads, and no value is read twice, so no text is slow.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, cast

from threatmodel.core.secret_names import (
    LONGEST_JUDGED,
    NAME_END,
    TELLING,
    holds_secret,
    is_literal,
    is_no_word,
)
from threatmodel.core.secret_shapes import Span, compiled, roomy_options

if TYPE_CHECKING:
    import re2

Reader = Callable[[str, str, int], Span | None]
"""Takes the text, the name that the lead captured and where the lead ends."""

SCHEME = re.compile(r"(?:(?:bearer|basic|token|bot|api-?key|key|negotiate|ntlm) {1,9})?", re.I)
_OPENING = re.compile(r"(?:[bfru$@](?=\\*[\"']))?(\\{0,7})([\"'])")
_QUOTED = {
    '"': re.compile(r'(?:[^"\\\n]|\\.)*+'),
    "'": re.compile(r"[^'\n]*+"),
    "\\": re.compile(r"(?:[^\"'\\\n]|\\++(?![\"']))*+"),
}
_BARE = re.compile(r"(?![\[{(=])(?:[^\s\"'`&;|<>\\]|&(?=\w)(?![\w.-]{1,40}[= ])|\\[!$&#*])*+")
_LINE = re.compile(r"[^\n\"'\\]*+")
_SENTENCE = re.compile(r"[A-Za-z][a-z]{0,14},? [\w'\"(]|'[^'\n]{0,80}' (?:is|was|cannot) ")
_URL_LOGIN = re.compile(r"([^\s\"']+?)@(?:[\w-]+\.[\w.-]++|[\w.:\[\]-]++(?![^\s\"']*@))(?!@)")
_NO_PASSWORD = ("", "x", "X", "api_token", "x-oauth-basic")
_CLOSING = ",.:)}]"
_OPTION = re.compile(r"--|-[A-Za-z]{1,12}$|/(?i:user:|add$|del|domain$|active:|persistent:)")
_MIXED = re.compile(r"(?=.*[A-Z])(?=.*[a-z])(?=.*\d)[^/.:]{8,}$")
# The rest of a finding's id, or the default in `${PASSWORD:-default}`, which is read as assigned.
_NO_VALUE = re.compile(r"[0-9a-f]{12}\b|[-=]")
_PORT = re.compile(r"\d{2,5}[/?#]")
_KEY_BODY = re.compile(r"(?:(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]*|[\w+/=\s\\\",'])*+")


def _value(
    text: str, name: str, at: int, fits: Callable[[str, str], object] = lambda name, value: True
) -> Span | None:
    """The next word, or what is in the next quotes, if it is a literal that fits."""
    quote = _OPENING.match(text, at)
    body = _QUOTED["\\" if quote[1] else quote[2]] if quote else _BARE
    start = _past(SCHEME, text, quote.end() if quote else at)
    # Only the start is read at first, so that a long value which does not fit costs little.
    near = text[start : start + LONGEST_JUDGED]
    value = near[: _past(body, near, 0)]
    if quote:
        # The quote may close something, as in `grep "password=" file`.
        is_other, in_code = value.startswith(tuple(" ,)}]")), quote[2] + value[:1] == '"$'
    else:
        # A star may belong to a glob, as in `*token=*,`.
        value = value.rstrip(_CLOSING)
        is_other, in_code = bool(re.match(r"\*[,)\]/]", value)), True
    if is_other or not (is_literal(value, in_code=in_code) and fits(name, value)):
        return None
    whole = text[start : _past(body, text, start)]
    return start, start + len(whole if quote else whole.rstrip(_CLOSING))


def _argument_if(fits: Callable[[str, str], object]) -> Reader:
    """Reads a value that fits, unless it is the next option."""
    return partial(_value, fits=lambda name, value: not _OPTION.match(value) and fits(name, value))


_argument = _argument_if(lambda name, value: True)
_named = _argument_if(holds_secret)
_no_word = _argument_if(lambda name, value: is_no_word(value))
_named_no_word = _argument_if(lambda name, value: holds_secret(name, value) and is_no_word(value))
_no_port = _argument_if(lambda name, value: not re.fullmatch(r"\d{1,5}(?::\d+)?", value))
_mixed = _argument_if(lambda name, value: _MIXED.match(value))
_cookies = _argument_if(lambda name, value: "=" in value)


def _quoted(text: str, name: str, at: int) -> Span | None:
    return _value(text, name, at) if _OPENING.match(text, at) else None


def _after_colon(text: str, name: str, at: int) -> Span | None:
    """A colon also comes in messages such as `read_secret: The key is bad`, in ids and in URLs."""
    lower, is_tight = name.lower(), text.endswith(f"{name}:", 0, at)
    if lower.endswith("cookie") and not _OPENING.match(text, at):
        return (at, _past(_LINE, text, at)) if _value(text, name, at) else None
    if is_tight and (_NO_VALUE.match(text, at) or text.endswith(f"//{name}:", 0, at)):
        return None
    if _SENTENCE.match(text, at) and not re.search("password|passphrase|authorization", lower):
        return None
    is_bare_pass = lower == "pass" and not _OPENING.match(text, at)
    is_unsure = lower.endswith(("secret", "credential")) if is_tight else is_bare_pass
    return (_named_no_word if is_unsure else _named)(text, name, at)


def _in_url(text: str, name: str, at: int) -> Span | None:
    login = _URL_LOGIN.match(text, at, at + 2 * LONGEST_JUDGED)
    if not login or _PORT.match(login[1]):
        return None
    return login.span(1) if len(login[1]) < 3 or is_literal(login[1], in_code=True) else None


def _login(text: str, name: str, at: int) -> Span | None:
    """The password of `user:password`, or a key that stands as the user, as in `KEY:`."""
    quote = _OPENING.match(text, at)
    body = _QUOTED["\\" if quote[1] else quote[2]] if quote else _BARE
    start = quote.end() if quote else at
    login = text[start : start + 10 * LONGEST_JUDGED]
    login = login[: _past(body, login, 0)]
    user, *password = re.split("[:%,]", login, maxsplit=1)
    if password and password[0] not in _NO_PASSWORD:
        start, secret = start + len(user) + 1, password[0]
    else:
        secret = user if password else ""
    in_code = not quote or quote[2] == '"'
    return (start, start + len(secret)) if is_literal(secret, in_code=in_code) else None


def _before_host(text: str, name: str, at: int) -> Span | None:
    span = _argument(text, name, at)
    return span and (span[0], span[0] + len(text[slice(*span)].rsplit("@", 1)[0]))


def _key_body(text: str, name: str, at: int) -> Span | None:
    """A key may be cut short, so its body is whatever looks like one, up to the closing line."""
    body = text[at : _past(_KEY_BODY, text, at)]
    return at, at + len(body.replace("\\n", "  ").rstrip(" \t\r\n\"',\\"))


def _captured(text: str, name: str, at: int) -> Span | None:
    start = text.rfind(name, 0, at)
    return (start, start + len(name)) if is_literal(name, in_code=True) else None


def _past(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


_Q = r"""\\*["']"""
_NAME = rf"([\w.-]*{NAME_END})"
_BREAK = r"(?:\s|\\+[nr])"
# Between two words of a command, also of one that is written as a list or over several lines.
_GAP = rf"(?:[ \t]|\\\r?\n|{_Q},)+"
_WORD = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s"'|;&-][^\s|;&]*)"""
_OPTIONS = rf"(?:{_GAP}[\"']?-[\w-]+)*"
_LATER = r"""(?:[ \t"'](?:[^\n|;&]|\\\r?\n|"[^"\n]*"|'[^'\n]*')*?)?(?:[ \t]\\*["']?|\\*["'])"""
_ARGUMENTS = rf"(?:\.exe)?(?:{_Q},)?{_LATER}"
_STORE = "secrets?|secretsmanager|keyvault|vault|ssm"

# Programs, the flag of theirs that a credential follows, and how it is read.
_FLAGS: tuple[tuple[str, str, Reader], ...] = (
    (r"mysql\w*|mariadb[\w-]*", "-p", _no_word),
    (r"redis-cli|valkey-cli|keydb-cli", "-a|auth|AUTH", _argument),
    (r"ldap\w+|security", "-w", _argument),
    ("ssh-keygen", "-[NP]", _argument),
    (r"snmp\w+", "-[cAX]", _argument),
    ("openssl", "-[kK]", _argument),
    ("curl", "-[A-Za-z]*b", _cookies),
    ("https?|xh", "-a", _login),
    ("schtasks", "/(?i:r?p)", _argument),
    (_STORE, "--value|--body|-b|--data|--plaintext", _argument),
    ("nmcli", r"password|[\w.-]*psk", _argument),
)
# The same, where the credential may also be joined to the flag.
_JOINED_FLAGS: tuple[tuple[str, str, Reader], ...] = (
    (r"sshpass|mongo\w*|login|twine|cqlsh|(?i:psexec)|useradd|usermod", "-p", _no_port),
    (r"sqlcmd|bcp|osql|isql|zip|unzip|ipmitool|mosquitto_\w+", "-P", _argument),
    ("curl", "-[A-Za-z]*[uU]|--(?:proxy-)?user", _login),
    ("smbclient|rpcclient|lftp|etcdctl", "-[uU]|--user", _login),
)
# And where it must be.
_PREFIXES: tuple[tuple[str, str, Reader], ...] = (
    (r"mysql\w*|mariadb[\w-]*|7z[az]?|rar|unrar", "-p", _argument),
    ("openssl", "pass:", _argument),
    ("sqlplus|expdp|impdp|rman", r"\w+/", _before_host),
    ("xfreerdp", "/p:", _argument),
    ("secret", "-b", _quoted),
)
# Commands whose credential is the word that comes next.
_COMMANDS = (
    rf"htpasswd{_OPTIONS}{_GAP}-\w*n\w*{_OPTIONS}{_GAP}{_WORD}",
    rf"htpasswd{_OPTIONS}(?: \d+)?{_GAP}{_WORD}{_GAP}{_WORD}",
    rf"(?i:net(?:\.exe)? user)(?: /\w+)*{_GAP}{_WORD}",
    r"(?i:net use)(?: [A-Za-z*]:?)? \\\\\S+",
    r"(?i:set password(?: for \S+)?) =",
    rf"(?i:net use) [^\n|;&]*?/(?i:user):{_WORD}",
    rf"(?:rabbitmqctl (?:add_user|change_password)|wpa_passphrase){_GAP}{_WORD}",
    rf"mosquitto_passwd{_OPTIONS}{_GAP}{_WORD}{_GAP}{_WORD}",
    rf"mc alias set{_GAP}{_WORD}{_GAP}{_WORD}{_GAP}{_WORD}",
    rf"openssl passwd{_OPTIONS}",
    r"vault (?:login|operator unseal)|mysqladmin [^\n|;&]*? password|requirepass|masterauth",
    rf"secrets? (?:set|put|add){_GAP}[A-Z][A-Z\d_]*",
    r"(?i:ConvertTo-SecureString(?: -AsPlainText| -Force| -String)*)",
    r"login \S+\s+password",
    r"(?i:identified(?: with \w+)? by|(?:with|encrypted|login|(?:user|role) \S+) password)",
)
_READS_ONE = (
    r"(?:sudo -S|(?:sudo )?(?:ch)?passwd|kinit|[^\n|;&]*(?:(?:password|passphrase)-(?:stdin|fd)"
    rf"|--with-token|\b(?:{_STORE}) (?:set|put|create|add|versions)))"
)
_SECRET_FILE = r"[\w~/.-]*(?i:password|passwd|token|secret|api_?key|[._]pass)(?:\.txt)?"
_SETTERS = r"(?i:setx|(?:configure|config|config:|env) ?set|config)|setenv|set -[A-Za-z]+|ENV"

_ECHOED = rf"\b(?:echo|printf)(?: -n| {_Q}%s(?:\\+n)?{_Q})? (?:{_Q})?([^\s\"'\\|]+)(?:{_Q})? *"
_HERE_DOCUMENT = r"<<-? *[\"']?\w+[\"']?"

_PLACES: tuple[tuple[str, Reader], ...] = (
    # After a name.
    (
        rf"{_NAME}(?:{_Q})?\]?[ \t]*(?::=|:-|=>|\?=|=|: ?\w+ =)[ \t]*",
        partial(_value, fits=holds_secret),
    ),
    (rf"{_NAME}(?:{_Q})?[ \t]*:[ \t]*", _after_colon),
    (rf"{_NAME}: [|>]-?{_BREAK}+", _named),
    (rf"(?:^|[\s\"'])-{_NAME}{_GAP}", _named),
    (rf"\b(?:{_SETTERS})(?: -[\w-]+)* [^\s=]*?{_NAME}[ \t]+", _named),
    (rf"{_Q}{_NAME}{_Q}, ?", _named_no_word),
    (rf"(?i:define|env|\bset\w*|\bput\w*)\({_Q}{_NAME}{_Q}, ?", _named),
    (r"\b(?:set|with)_?(?i:password|secret|token|api_?key)\(", _quoted),
    (rf"<{_NAME}>", _named),
    (
        rf"(?i:\b(?:name|key|type))[\\\"':= ]+{_NAME}(?:{_BREAK}|[\\\"',])+"
        r"(?i:value)[\\\"']*[:=] *",
        _named,
    ),
    # In a command.
    *((rf"\b(?:{who}){_ARGUMENTS}(?:{flag})(?:{_GAP}|=)", how) for who, flag, how in _FLAGS),
    *(
        (rf"\b(?:{who}){_ARGUMENTS}(?:{flag})(?:{_GAP}|=)?", how)
        for who, flag, how in _JOINED_FLAGS
    ),
    *((rf"\b(?:{who}){_ARGUMENTS}(?:{prefix})", how) for who, prefix, how in _PREFIXES),
    *((rf"\b(?:{command}){_GAP}", _argument) for command in _COMMANDS),
    (rf"[ \"']-[uU]{_GAP}\S+{_LATER}-[pP]{_GAP}", _no_word),
    (rf"[ \"']-[pP]{_GAP}", _mixed),
    (r"--from-literal[= ][\"']?[\w.-]+=", _value),
    (r"--oauth2-bearer[= ]+", _argument),
    (rf"{_ECHOED}(?:\| *{_READS_ONE}|>+ *{_SECRET_FILE}(?:[^\w./-]|$))", _captured),
    (rf"{_READS_ONE}[^\n<]*(?:<<< *|{_HERE_DOCUMENT}{_BREAK}+)", _value),
    (rf"> *{_SECRET_FILE} *{_HERE_DOCUMENT}{_BREAK}+", _value),
    (rf"{_HERE_DOCUMENT} *> *{_SECRET_FILE}{_BREAK}+", _value),
    # In a URL or a connection string.
    (r"[?&](?:code|key|sig|(?i:[\w-]*signature))=", _no_word),
    (r"://[^\s/:\"']*:", _in_url),
    (r"://([\w-]{20,})(?::[\w-]*)?@", _captured),
    (r"\w:([^\s:@\"']+)@(?:tcp\(|[\w.-]+:\d{2})", _captured),
    (r"(?:^|[\s\"'])[\w.*-]+:\d{4}:[\w*-]+:[A-Za-z][\w-]*:", _value),
    # In code, in prose and in a key's file.
    (r"(?:\bauth ?= ?\w*|\blogin|Auth|Credentials?)\([^,()\n]+, ?", _quoted),
    (r"(?i:\bbearer) +", _no_word),
    (r"(?i:\bpass(?:word|phrase) is):? +", _quoted),
    (r"(?i:\b(?:credentials|creds|login)(?: are| is|:)?) [\w.@-]+(?::| ?/ ?)", _no_word),
    (
        rf"(?i:\b(?:{TELLING}))(?:(?: (?:for|to|of)(?: \S+){{1,3}}?)? (?:is|to):? +"
        r"|:?\*\*:? +|:? +)`?",
        _no_word,
    ),
    (
        rf"BEGIN[A-Z0-9 ]* PRIVATE KEY(?: BLOCK)? ?-+{_BREAK}*|Private-Lines: \d+{_BREAK}+",
        _key_body,
    ),
)
# Stretches in which every value is secret, whatever its name, and what leads up to each value.
_INDENTED = r":((?:\r?\n[ \t]+[^\n]*)+)"
_STORED = (
    (
        r"\b(?:vault (?:kv (?:put|patch)|write)|secrets set)((?:[^\n|;&]|\\\n|[;&|]\S)*)",
        r"[\s\"']\w[\w.-]*=",
    ),
    (rf"\b(?:stringData|secrets|passwords){_INDENTED}", r"\n[ \t]+[\w.-]+: +"),
    (rf"kind: Secret\n(?:[^\n-][^\n]*\n)*?data{_INDENTED}", r"\n[ \t]+[\w.-]+: +"),
)

_APART = r"""(?:[\s\\"',]|\\[fnrt])+"""
_WORD_CLUES = (
    rf"(?i:{TELLING.replace('[ _-]?', f'(?:[_-]|{_APART})?')}|passwd|bearer|identified)",
    rf"(?i:private(?:{_APART}|-)[kl]|securestring|net(?:\.exe)?{_APART}use)",
    rf"{NAME_END}(?:{_APART})?[\]:=>,?}}]|-[\w.-]*{NAME_END}{_APART}",
    rf"[ \"']-[pP]{_APART}[^\s/]*[A-Z0-9!@#%^&+$*]|://[^\s/]*:.*@|://[\w-]{{20}}|@tcp\(|@[\w.-]+:\d|:\d{{4}}:",
    r"rabbitmqctl|requirepass|masterauth|stringData|kinit|--from-lit",
    r"[._]pass|Auth\(|(?i:creds|login)[ :(\\\"]",
    rf"(?:mc|vault|sudo){_APART}(?:alias|kv|write|login|operator|-S)",
)
PLACE_CLUES = (
    "|".join(_WORD_CLUES),
    # These span other words, and so are slow in one pattern with the rest.
    "|".join(
        rf"(?:{who})[\s\\\"'.](?s:.*)(?:{flag})"
        for who, flag, _ in (*_FLAGS, *_JOINED_FLAGS, *_PREFIXES)
    )
    + rf"|(?:{_SETTERS.replace(' ', f'(?:{_APART})')}){_APART}[^=]*{NAME_END}{_APART}",
)
"""Text with none of these has no place. They hold for the text's JSON too, and for keys."""


def placed(text: str, plain: bytes) -> Iterator[Span]:
    """`plain` is the text with one byte for each character."""
    if not compiled("|".join(PLACE_CLUES)).search(plain):
        return
    for number in cast("list[int] | None", _leads().Match(plain)) or ():
        if number < len(_PLACES):
            lead, read = _PLACES[number]
            yield from _values(lead, read, text, plain, (0, len(plain)))
            continue
        stretch, lead = _STORED[number - len(_PLACES)]
        for found in compiled(stretch).finditer(plain):
            yield from _values(lead, _value, text, plain, found.span(1))


def _values(lead: str, read: Reader, text: str, plain: bytes, within: Span) -> Iterator[Span]:
    end = 0
    for found in compiled(lead).finditer(plain, *within):
        name = text[slice(*found.span(1))] if found.groups() else ""
        if found.end() >= end and (span := read(text, name, found.end())) and span[0] < span[1]:
            end = span[1]
            yield span


@cache
def _leads() -> "re2.Set":
    """Tells in one pass which of the places a text has."""
    import re2

    leads = re2.Set.SearchSet(roomy_options())
    for lead, _ in (*_PLACES, *_STORED):
        leads.Add(lead.encode())
    leads.Compile()
    return leads
