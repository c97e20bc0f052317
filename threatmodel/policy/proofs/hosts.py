"""Whose a host is: one where anyone has an account, the organization's own, or not known."""

import ipaddress
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

# The public suffix list adds the hosts that give each customer a name of their own. Neither is
# complete, so a host that is on no list is not known to be safe: see `is_own_host`.
_CODE_AND_PACKAGES = """
    github.com githubusercontent.com gitlab.com bitbucket.org codeberg.org sourceforge.net
    npmjs.com npmjs.org yarnpkg.com pypi.org pythonhosted.org crates.io rubygems.org nuget.org
    docker.io docker.com ghcr.io quay.io huggingface.co jsdelivr.net unpkg.com replit.com
    raw.githubusercontent.com gist.githubusercontent.com objects.githubusercontent.com
    camo.githubusercontent.com user-images.githubusercontent.com sentry.io
    dev.azure.com visualstudio.com stackoverflow.com stackexchange.com gitee.com codepen.io
    codesandbox.io proxy.golang.org packagist.org anaconda.org
    api.openai.com api.anthropic.com generativelanguage.googleapis.com
"""
_DOCUMENTS_AND_CHAT = """
    docs.google.com drive.google.com sites.google.com script.google.com groups.google.com forms.gle
    storage.googleapis.com www.googleapis.com googleusercontent.com s3.amazonaws.com
    blob.core.windows.net dropbox.com box.com live.com office.com 1drv.ms notion.so airtable.com
    trello.com typeform.com jotform.com medium.com wordpress.com substack.com reddit.com
    slack.com discord.com discordapp.com telegram.org t.me x.com twitter.com facebook.com
    linkedin.com youtube.com pastebin.com webhook.site zapier.com bit.ly tinyurl.com t.co
    calendar.google.com translate.google.com chat.googleapis.com sheets.googleapis.com
    docs.googleapis.com gmail.googleapis.com google-analytics.com graph.microsoft.com
    api.notion.com dropboxapi.com pipedream.net requestcatcher.com
"""
_MAIL = """
    gmail.com googlemail.com googlegroups.com outlook.com hotmail.com hotmail.co.uk msn.com
    yahoo.com yahoo.co.uk yahoo.co.jp ymail.com aol.com icloud.com me.com proton.me protonmail.com
    pm.me tuta.com tutanota.com fastmail.com zoho.com zohomail.com mail.com gmx.com gmx.de gmx.net
    web.de t-online.de orange.fr free.fr libero.it yandex.com yandex.ru mail.ru qq.com 163.com
    126.com naver.com mailinator.com
"""
SHARED_HOSTS = frozenset((_CODE_AND_PACKAGES + _DOCUMENTS_AND_CHAT + _MAIL).split())
# Anyone can have a name under these, but each such name is its owner's alone.
_TENANT_HOSTS = frozenset({"atlassian.net", "sharepoint.com", "zendesk.com", "onmicrosoft.com"})

# Names that nobody can register, so that no stranger has one.
_RESERVED = (
    *("example", "test", "invalid", "localhost", "local", "internal", "home.arpa"),
    *("corp", "lan", "home", "intranet", "example.com", "example.net", "example.org"),
)
# People paste URLs and ports. An address keeps its `/8`, which makes it a range.
_ENTRY = re.compile(r"(?:\w+://)?(?:\*\.)?([\d.]+/\d+|[^/]*?)(?::\d+)?(?:/|\Z)")


def is_own_host(host: str, own_hosts: Iterable[str]) -> bool:
    """Whether a host is under a name that the organization calls its own, or is not public."""
    host = host.lower().strip(".")
    if allows((*own_hosts, *_RESERVED), host):
        return True
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host and not is_shared_host(host)


def open_to_all(host: str) -> bool:
    """Whether a stranger can receive data at exactly this host."""
    host = host.lower().strip(".")
    if "." in host and _is_public_suffix(host):
        return True
    above = (shared for shared in SHARED_HOSTS if f".{host}".endswith(f".{shared}"))
    return any(shared == host or not _is_public_suffix(shared) for shared in above)


@lru_cache(maxsize=4096)
def is_shared_host(host: str) -> bool:
    """Whether a stranger can receive data at this host or at one of its subdomains."""
    host = host.lower().strip(".")
    below = any(f".{shared}".endswith(f".{host}") for shared in SHARED_HOSTS | _TENANT_HOSTS)
    return below or open_to_all(host) or (host != "localhost" and _is_public_suffix(f"x.{host}", 1))


def _is_public_suffix(host: str, labels_added: int = 0) -> bool:
    """With a label added, it also sees the list's wildcard entries, such as `*.compute.example`."""
    suffix: str = _suffixes().publicsuffix(host) or ""
    return suffix.count(".") >= host.count(".") - labels_added


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


def allowlist(entries: Iterable[str]) -> tuple[str, ...]:
    """The hosts in an allowlist. As the proxy does, this ignores case, comments and `*.`."""
    hosts = (_ENTRY.match(each.partition("#")[0].strip().lower()) for each in entries)
    return tuple(dict.fromkeys(filter(None, (host and host[1].strip(".") for host in hosts))))


def allows(hosts: Iterable[str], host: str) -> bool:
    """An entry covers its host and every subdomain."""
    return any(f".{host}".endswith(f".{entry}") for entry in hosts)
