"""The hosts that a recorded call names."""

import re
from collections.abc import Iterator, Sequence
from ipaddress import ip_address
from urllib.parse import urlsplit

from threatmodel.policy.shell.parse import ParsedCommand

_URL = re.compile(r"\b(?:https?|ftp|wss?|ssh|git)://[^\s\"'<>`]+", re.IGNORECASE)
_LOGIN = re.compile(r"[\w.-]+@([\w-]+(?:\.[\w-]+)+)(?::|\Z)")
_BARE = re.compile(r"[\w-]+(?:\.[\w-]+)+(?:[/:?]|\Z)")
_HOST = re.compile(r"[\w.:-]+")
# An address in the arguments of these is text to print or to look for.
_TEXT_PROGRAMS = frozenset({"echo", "printf", "grep", "rg", "sed", "awk", "cat", "jq"})
_FETCHERS = frozenset({"curl", "wget"})
_REMOTE_LOGINS = frozenset({"ssh", "scp", "sftp", "rsync", "git"})
_FILE_OPTION = re.compile(r"-[a-zA-Z]*[oOTdbcK]|--(?:output|upload-file|data|config|cookie).*")
_DOWNLOADS = {
    "git": {"clone", "fetch", "pull", "push"},
    "docker": {"pull", "push", "build"},
    "go": {"get", "install", "mod"},
    **{name: {"install", "add", "i", "ci", "publish"} for name in ("npm", "pnpm", "yarn", "bun")},
    **{name: {"install", "add", "sync"} for name in ("pip", "pip3", "uv", "poetry", "cargo")},
    **{name: {"install", "update"} for name in ("apt", "apt-get", "brew")},
}


def host_of(address: str) -> str | None:
    """The host of a URL, which may lack its scheme. None for this machine, or for no URL."""
    try:
        host = urlsplit(address.strip() if "://" in address else f"//{address.strip()}").hostname
    except ValueError:
        return None
    host = (host or "").rstrip(".")
    return host if _HOST.fullmatch(host) and not _is_local(host) else None


def _is_local(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return f".{host}".endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def hosts_in_command(text: str, parsed: ParsedCommand | None) -> set[str]:
    if parsed is None:
        addresses: Iterator[str] = iter(_URL.findall(text))
    else:
        addresses = (each for command in parsed.commands for each in _addresses(*command))
    return set(filter(None, map(host_of, addresses)))


def _addresses(program: str, arguments: Sequence[str]) -> Iterator[str]:
    if program in _TEXT_PROGRAMS:
        return
    for before, argument in zip(("", *arguments), arguments, strict=False):
        value = argument.partition("=")[2] if argument.startswith("--") else argument
        if url := _URL.match(value.removeprefix("git+")):
            yield url[0]
        elif program in _REMOTE_LOGINS and (login := _LOGIN.match(value)):
            if program != "git" or ":" in value:
                yield login[1]
        elif program in _FETCHERS and _BARE.match(argument) and not _FILE_OPTION.fullmatch(before):
            yield argument


def downloads_unnamed(parsed: ParsedCommand | None) -> bool:
    """Whether it runs a program that takes its hosts from its own settings, as `npm ci` does."""
    commands = parsed.commands if parsed else ()
    return any(
        program == "gh" or not _DOWNLOADS.get(program, set()).isdisjoint(arguments[:3])
        for program, arguments in commands
    )
