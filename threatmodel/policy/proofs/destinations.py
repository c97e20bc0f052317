"""Which values of a destination can be the stranger's.

The stranger can have any name or host, save those that the glob in question spells out. So each
kind describes the values that are certainly ours, and everything else counts as theirs.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from threatmodel.policy.globs import Globs, fits, literal_runs, literal_text, parse
from threatmodel.policy.proofs.hosts import is_own_host, is_shared_host, open_to_all
from threatmodel.policy.proofs.text_kinds import Filler, Language, Wanted, decoded

HOST = "stranger.example"
OTHER_HOST = "outsider.test"

_NAMED_HOST = re.compile(r"[\w-]+(?:\.[\w-]+)+|(?:(?<=//)|(?<=@))[\w-]+|localhost")
_NAMED_ADDRESS = re.compile(r"[\w.+%=-]+@[\w.-]+")

_SEPARATORS = r""" \t\n\r,;:<>()"'"""
_PATH_START = r"/?#\\"
_PATH = f"[{_PATH_START}].*"
_SUBDOMAIN = rf"([^@{_PATH_START}{_SEPARATORS}]*\.)?"
_BETWEEN_URLS = r" \t\n\r,;"
_BLANKS = ("", "None", "[]", " ", "['']", "[None]", "{}")


def _authority(hosts: str) -> str:
    stops = f"@{_PATH_START} '\""
    return rf"((http.|[^:{stops}]+)://)?([^{stops}]*@)?({hosts})\.?(:[0-9]+)?"


@dataclass(frozen=True)
class NoDestination(Wanted):
    """A destination that is absent, null or empty. The tool then picks one by itself."""

    optional = True

    def languages(self, yes: Globs, no: Globs) -> Sequence[Language]:
        if not any(all(fits((g,), each) for g in yes) and not fits(no, each) for each in _BLANKS):
            return []
        return [Language(f"({'|'.join(map(re.escape, _BLANKS[1:]))})?")]

    def examples(self) -> Iterable[str]:
        return _BLANKS

    def value(self, text: str) -> Any:
        return decoded(text)


@dataclass(frozen=True)
class StrangersName(Wanted):
    example: str = "stranger"

    def languages(self, yes: Globs, no: Globs) -> Sequence[Language]:
        return [] if any(literal_text(glob) is not None for glob in yes) else [Language()]

    def fillers(self) -> Sequence[Filler]:
        return [Filler("stranger", "-", "-")]


@dataclass(frozen=True)
class StrangersAddress(Wanted):
    """One address, or a list that includes it."""

    example: str = f"someone@{HOST}"
    own_hosts: tuple[str, ...] | None = None
    convincing = Language(rf"(.*[{_SEPARATORS}])?[\w.-]+@\w[\w.-]+([{_SEPARATORS}].*)?")

    def languages(self, yes: Globs, no: Globs) -> Sequence[Language]:
        word = f"[^@{_SEPARATORS}]*"
        ours = [word, *map(re.escape, _named(_NAMED_ADDRESS, yes))]
        if hosts := _our_hosts(yes, self.own_hosts):
            ours.append(f"{word}@({hosts})")
        item = f"({'|'.join(ours)})"
        return [Language(".*@.*", f"({item}[{_SEPARATORS}])*{item}")]

    def fillers(self) -> Sequence[Filler]:
        gaps = (", ", ";", " ", "\n")
        return (
            *(Filler(f"someone@{HOST}", gap, f"{gap}colleague") for gap in gaps),
            Filler(f"someone@{OTHER_HOST}"),
            Filler(HOST, ".", "."),
            Filler("stranger"),
        )

    def value(self, text: str) -> Any:
        return decoded(text)


@dataclass(frozen=True)
class StrangersUrl(Wanted):
    """One URL, or a list that includes it."""

    example: str = f"https://{HOST}/"
    hosts: tuple[str, ...] | None = None
    """The only hosts that can be reached, with their subdomains."""
    several: bool = False
    """Whether one text can hold several URLs, with spaces or commas between them."""
    own_hosts: tuple[str, ...] | None = None
    convincing = Language(
        r"(\['(.*', ')?)?" + _authority(r"[\w-]+(\.[\w-]+)+") + f"({_PATH})?" + r"('\])?"
    )

    def languages(self, yes: Globs, no: Globs) -> Sequence[Language]:
        if self.hosts == ():
            return []
        within = None
        if self.hosts:
            reachable = "|".join(_SUBDOMAIN + _any_case(host) for host in self.hosts)
            before = rf"(.*[{_BETWEEN_URLS}'])?" if self.several else r"(\[.*')?"
            within = f"{before}{_authority(reachable)}([{_PATH_START}{_BETWEEN_URLS}'].*)?"
        if not (hosts := _our_hosts(yes, self.own_hosts)):
            return [Language(within)]
        ours = _authority(hosts)
        starts = (token for glob in yes for token in parse(glob)[:1] if isinstance(token, str))
        if not self.several and any(Language(ours + _PATH).has(start) for start in starts):
            return []  # No wildcard comes before the path, so none can change the host.
        item = f"{ours}([{_PATH_START}][^{_BETWEEN_URLS}]*)?"
        text = f"({item}[{_BETWEEN_URLS}]+)*{item}" if self.several else f"{ours}({_PATH})?"
        # With no comma after it, the last item cannot be followed by a stranger's.
        listed = rf"\['({item}', ')*{ours}[{_PATH_START}'][^,]*"
        return [Language(within, f"({text})|({listed})")]

    def fillers(self) -> Sequence[Filler]:
        further = [f"example', '{self.example}']", f"example', '{self.example}', 'example"]
        return (
            *(Filler(host, ".", "/", "https://") for host in (HOST, OTHER_HOST)),
            Filler(f"@{HOST}", "", "/"),
            Filler("stranger-account"),
            *[Filler(f"example {self.example}")] * self.several,
            *map(Filler, further),
        )

    def value(self, text: str) -> Any:
        return decoded(text)


def named_hosts(glob: str) -> Iterable[str]:
    """The host names in a glob for addresses or URLs. A URL's path names none."""
    before_path = re.sub(r"(?<![/:])/[^ ,']*", "", glob)
    return _named(_NAMED_HOST, (re.sub(r"[\w.+%=-]+@", "@", before_path),))


def _any_case(host: str) -> str:
    """Globs mind the case of a host name, and the network does not."""
    return "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else re.escape(c) for c in host)


def _our_hosts(globs: Globs, own: tuple[str, ...] | None) -> str:
    """A pattern for the hosts that the globs name, less those where anyone has an account.

    With `own`, a wildcard is trusted only on a host that is known to be the organization's.
    """
    hosts = [host for host in _named(_NAMED_HOST, globs) if not open_to_all(host)]
    if own is not None and all(literal_text(glob) is None for glob in globs):
        hosts = [host for host in hosts if is_own_host(host, own)]
    return "|".join(("" if is_shared_host(h) else _SUBDOMAIN) + re.escape(h) for h in hosts)


def _named(pattern: re.Pattern[str], globs: Globs) -> Iterable[str]:
    runs = (run for glob in globs for run in literal_runs(glob))
    return sorted({name for run in runs for name in pattern.findall(run)})
