"""The hosts that a command contacts, and whether it prints what outsiders wrote."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from threatmodel.core.urls import DOMAIN, URL, remote_host
from threatmodel.policy.commands.parts import Words, parts_of
from threatmodel.policy.commands.table import (
    Added,
    Meaning,
    meaning_of,
    meanings,
    names_that,
    operands,
)

_REMOTE = re.compile(rf"(?:[\w.-]+@)?({DOMAIN}):|[\w.-]+@([\w-]+):")
_BARE = re.compile(rf"(?:{DOMAIN}|localhost)(?:[/:?]|\Z)")
_HOST = re.compile(r"[\w:]([\w.:-]*\w)?")
_INDEX_OPTIONS = ("--registry", "--index-url", "-i", "--default-index", "--source")


class Contacts(NamedTuple):
    named: frozenset[str] = frozenset()
    usual: frozenset[str] = frozenset()
    """Where its programs go when they are given no host."""
    unnamed: bool = False
    """Whether a part uses the network, and does not name its host."""
    brings_in: tuple[str, ...] = ()
    """The names, in the table, of the parts that print outsiders' text."""

    @property
    def is_online(self) -> bool:
        return bool(self.named) or self.unnamed


_NONE = Contacts()


def contacts(line: str, added: Added = ()) -> Contacts:
    parts = [each for words in parts_of(line) if any(each := part_contacts(words, added))]
    if len(parts) == 1:
        return parts[0]
    return Contacts(
        frozenset(host for each in parts for host in each.named),
        frozenset(host for each in parts for host in each.usual),
        any(each.unnamed for each in parts),
        tuple(name for each in parts for name in each.brings_in),
    )


def contacts_of_each(lines: Iterable[str], added: Added = ()) -> list[Contacts]:
    return [contacts(line, added) for line in lines]


def online_names(added: Added = ()) -> list[str]:
    """Any other command contacts a host only if it is given a URL."""
    with_hosts = (name for name, each in meanings(added).items() if each.hosts or each.addresses)
    return sorted({*names_that(("sends_out",), added), *with_hosts})


@lru_cache(maxsize=1024)
def part_contacts(words: Words, added: Added = ()) -> Contacts:
    if "--help" in words[1:4] or words[1:] == ("--version",):
        return _NONE
    meaning = meaning_of(words, added)
    addresses = list(_addresses(words, meaning))
    is_online = bool(meaning.hosts or (meaning.name and "sends_out" in meaning.does))
    if not (addresses or is_online or (meaning.name and "brings_in" in meaning.does)):
        return _NONE
    hosts = {host for host in map(remote_host, addresses) if host and _HOST.fullmatch(host)}
    # A package that is given by its address still has dependencies.
    has_own = meaning.addresses != "packages" or any(
        word.partition("=")[0] in _INDEX_OPTIONS for word in words
    )
    is_usual = is_online and not (addresses and has_own)
    is_local = bool(addresses) and not hosts and not any("$" in a[:9] for a in addresses)
    brings_in = bool(meaning.name) and "brings_in" in meaning.does and not is_local
    return Contacts(
        frozenset(hosts),
        frozenset(meaning.hosts if is_usual else ()),
        is_usual or (bool(addresses) and not hosts and not is_local),
        (meaning.name,) * brings_in,
    )


def _addresses(words: Words, meaning: Meaning) -> Iterator[str]:
    program, *arguments = words
    given = list(operands(program, arguments)) if meaning.addresses else []
    if meaning.addresses == "first":
        yield from given[:1]
    elif meaning.addresses == "operands":
        given += (each.removeprefix("--url=") for each in arguments if each.startswith("--url="))
        yield from (each for each in given if URL.match(each) or _BARE.match(each))
    elif meaning.addresses == "remotes":
        # git takes a remote first. What follows it, such as `v1.2:main`, is a branch.
        place = len(meaning.name.split()) - 1
        for each in given[place : place + 1] if program == "git" else given:
            if URL.match(each):
                yield each
            elif remote := _REMOTE.match(each):
                yield remote[1] or remote[2]
            elif each.startswith(("/", ".", "file:")) and program == "git":
                yield "localhost"
    elif meaning.addresses == "packages" or _may_fetch(meaning):
        values = (each.partition("=")[2] if each.startswith("--") else each for each in arguments)
        urls = (each.removeprefix("git+") for each in values if "://" in each)
        yield from filter(URL.fullmatch, urls)


def _may_fetch(meaning: Meaning) -> bool:
    """A script or an unknown program may do anything with an address. To git it is a message."""
    runs = not meaning.does.isdisjoint(("runs_project", "runs_anything"))
    return runs and meaning.name.partition(" ")[0] not in ("git", "gh", "sed", "awk", "find")
