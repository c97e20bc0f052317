"""The hosts that a recorded call names."""

import re
from collections.abc import Iterator, Sequence

from threatmodel.core.urls import DOMAIN, URL, remote_host
from threatmodel.policy.shell.parse import ParsedCommand

_LOGIN = re.compile(rf"[\w.-]+@({DOMAIN})(?::|\Z)")
_BARE = re.compile(rf"{DOMAIN}(?:[/:?]|\Z)")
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


def hosts_in_command(text: str, parsed: ParsedCommand | None) -> set[str]:
    if parsed is None:
        addresses: Iterator[str] = iter(URL.findall(text))
    else:
        addresses = (each for command in parsed.commands for each in _addresses(*command))
    return set(filter(None, map(remote_host, addresses)))


def _addresses(program: str, arguments: Sequence[str]) -> Iterator[str]:
    if program in _TEXT_PROGRAMS:
        return
    for before, argument in zip(("", *arguments), arguments, strict=False):
        value = argument.partition("=")[2] if argument.startswith("--") else argument
        if url := URL.match(value.removeprefix("git+")):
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
