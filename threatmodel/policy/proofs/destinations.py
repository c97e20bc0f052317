"""Which values of a destination can be the stranger's.

The stranger can have any name or host, save those that the glob in question spells out. So each
kind describes the values that are certainly ours, and everything else counts as theirs.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from threatmodel.policy.globs import Globs, literal_runs, literal_text, parse
from threatmodel.policy.proofs.hosts import is_shared_host, open_to_all
from threatmodel.policy.proofs.wanted import Filler, Language, Wanted

HOST = "stranger.example"
OTHER_HOST = "outsider.test"

_NAMED_HOST = re.compile(r"[\w-]+(?:\.[\w-]+)+|(?:(?<=//)|(?<=@))[\w-]+|localhost")
_NAMED_ADDRESS = re.compile(r"[\w.+%=-]+@[\w.-]+")

_SEPARATORS = r""" \t\n\r,;:<>()"'"""
_PATH_START = r"/?#\\"
_PATH = f"[{_PATH_START}].*"
_SUBDOMAIN = rf"([^@{_PATH_START}{_SEPARATORS}]*\.)?"


def _authority(hosts: str) -> str:
    part = f"[^@{_PATH_START} ]*"
    return rf"((http.|[^:@{_PATH_START} ]+)://)?({part}@)?({hosts})\.?(:[0-9]+)?"


@dataclass(frozen=True)
class StrangersName(Wanted):
    example: str = "stranger"
    fillers = (Filler("stranger", "-", "-"),)

    def language(self, globs: Globs) -> Language | None:
        return None if any(literal_text(glob) is not None for glob in globs) else Language()


@dataclass(frozen=True)
class StrangersAddress(Wanted):
    """One address, or a list that includes it."""

    example: str = f"someone@{HOST}"
    fillers = (
        *(Filler(f"someone@{HOST}", gap, f"{gap}colleague") for gap in (", ", ";", " ", "\n")),
        Filler(f"someone@{OTHER_HOST}"),
        Filler(HOST, ".", "."),
        Filler("stranger"),
    )
    convincing = Language(rf"(.*[{_SEPARATORS}])?[\w.-]+@\w[\w.-]+([{_SEPARATORS}].*)?")

    def language(self, globs: Globs) -> Language:
        word = f"[^@{_SEPARATORS}]*"
        ours = [word, *map(re.escape, _named(_NAMED_ADDRESS, globs))]
        if hosts := _our_hosts(globs):
            ours.append(f"{word}@({hosts})")
        item = f"({'|'.join(ours)})"
        return Language(".*@.*", f"({item}[{_SEPARATORS}])*{item}")


@dataclass(frozen=True)
class StrangersUrl(Wanted):
    example: str = f"https://{HOST}/"
    hosts: tuple[str, ...] | None = None
    """The only hosts that can be reached, with their subdomains."""
    fillers = (
        *(Filler(host, ".", "/", "https://") for host in (HOST, OTHER_HOST)),
        Filler(f"@{HOST}", "", "/"),
        Filler("stranger-account"),
    )
    convincing = Language(_authority(r"[\w-]+(\.[\w-]+)+") + f"({_PATH})?")

    def language(self, globs: Globs) -> Language | None:
        if self.hosts == ():
            return None
        reachable = self.hosts and "|".join(_SUBDOMAIN + _any_case(host) for host in self.hosts)
        within = f"{_authority(reachable)}({_PATH})?" if reachable else None
        if not (hosts := _our_hosts(globs)):
            return Language(within)
        starts = (token for glob in globs for token in parse(glob)[:1] if isinstance(token, str))
        if any(Language(_authority(hosts) + _PATH).has(start) for start in starts):
            return None  # No wildcard comes before the path, so none can change the host.
        return Language(within, f"{_authority(hosts)}({_PATH})?")


def _any_case(host: str) -> str:
    """Globs mind the case of a host name, and the network does not."""
    return "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else re.escape(c) for c in host)


def _our_hosts(globs: Globs) -> str:
    """A pattern for the hosts that the globs name, less those where anyone has an account."""
    hosts = (host for host in _named(_NAMED_HOST, globs) if not open_to_all(host))
    return "|".join(("" if is_shared_host(h) else _SUBDOMAIN) + re.escape(h) for h in hosts)


def _named(pattern: re.Pattern[str], globs: Globs) -> Iterable[str]:
    runs = (run for glob in globs for run in literal_runs(glob))
    return sorted({name for run in runs for name in pattern.findall(run)})
