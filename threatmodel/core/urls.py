"""Finding URLs and host names in text, and taking them apart. Nothing here is ever fetched."""

import re
from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

DOMAIN = r"[\w-]+(?:\.[\w-]+)+"
"""A pattern for a host name that has a dot in it."""
EMAIL_ADDRESS = re.compile(r"[\w.+%=-]+@[\w.-]*\w")
URL = re.compile(r"\b(?:https?|ftp|wss?|ssh|git)://[^\s\"'<>`]+", re.IGNORECASE)
"""A URL of any scheme that reaches the network, up to the next space or quote."""

_WEB_URL = re.compile(r"https?://\S+")
_WEB_ADDRESS = re.compile(rf"(https?://)?({DOMAIN}(?::\d+)?)([/?#].*)?", re.DOTALL)
_LINKED_HOST = re.compile(r"(?:(?<=://)|\b(?=www\.))[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){1,8}")
_HOST_CHARACTERS = re.compile(r"[\w.:-]+")


class WebAddress(NamedTuple):
    """The parts of an address as they were written. A missing part is empty."""

    scheme: str
    """With its `://`."""
    host: str
    """With its port."""
    path: str
    """With its query and fragment."""


def web_address(text: str) -> WebAddress | None:
    """The parts of a text that is one web address, with or without its scheme."""
    parts = _WEB_ADDRESS.fullmatch(text)
    return WebAddress(*parts.groups("")) if parts else None


def web_urls(text: str) -> list[str]:
    """The http and https URLs in a sentence, without the punctuation that follows them."""
    return [url.rstrip(".,;)") for url in _WEB_URL.findall(text)]


def linked_hosts(text: str) -> list[str]:
    """The lower-case hosts that a mail or chat program would turn into links."""
    return _LINKED_HOST.findall(text)


def remote_host(address: str) -> str | None:
    """The host of a URL, which may lack its scheme. None for this machine, or for no URL."""
    try:
        host = urlsplit(address.strip() if "://" in address else f"//{address.strip()}").hostname
    except ValueError:
        return None
    host = (host or "").rstrip(".")
    return host if _HOST_CHARACTERS.fullmatch(host) and not _is_local(host) else None


@lru_cache(maxsize=4096)
def _is_local(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return f".{host}".endswith(".localhost")
    return address.is_loopback or address.is_unspecified
