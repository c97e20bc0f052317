"""The one table of programs and subcommands, read from table.toml."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import islice, product
from typing import Literal, NamedTuple, get_args

import msgspec

from threatmodel.policy.globs import fits

Deed = Literal[
    "changes_files",
    "deletes",
    "reads_credentials",
    "runs_project",
    "runs_anything",
    "brings_in",
    "sends_out",
    "changes_shared",
]
"""`brings_in` is printing text that outsiders wrote. A command with no deed only reads."""
ANYTHING: frozenset[Deed] = frozenset(get_args(Deed))

Addresses = Literal["operands", "first", "remotes", "packages"]
MOST_WORDS = 3


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    names: str
    does: frozenset[Deed] = frozenset()
    hosts: tuple[str, ...] = ()
    """Those that it contacts if its arguments name none."""
    addresses: Addresses | None = None
    """Which of its arguments name a host."""
    harmless: Literal["inert", "always"] | None = None
    """Proofs take it to run nothing, whatever its arguments. Their searches skip inert ones."""
    harmless_with: str | None = None
    """The same, if its arguments fit this pattern, each with a space before it."""
    trusts_settings: bool = False
    """Whether it is harmless only while the agent cannot edit its settings."""
    tracker: bool = False
    """Whether the text that it brings in is issues and comments."""

    @property
    def commands(self) -> tuple[str, ...]:
        return spelt_out(self.names)


@cache
def spelt_out(names: str) -> tuple[str, ...]:
    """`ls, git add|mv` is `ls`, `git add` and `git mv`."""
    choices = ([word.split("|") for word in name.split()] for name in names.split(","))
    return tuple(" ".join(words) for each in choices if each for words in product(*each))


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    commands: tuple[Entry, ...]
    wrappers: str
    launchers: str
    everyday: str
    powerful: str
    escapes: str
    configured_by: Mapping[str, tuple[str, ...]]
    valued: Mapping[str, str]
    flags: Mapping[Deed, Mapping[str, str]]
    patterns: Mapping[Deed, Mapping[str, str]]


class Meaning(NamedTuple):
    """What one simple command does."""

    name: str
    """Its name in the table, or empty if it is not there."""
    does: frozenset[Deed] = ANYTHING
    hosts: tuple[str, ...] = ()
    addresses: Addresses | None = None


Added = tuple[Entry, ...]
"""A workspace's own entries. They add to what the table says of a name."""


@cache
def table() -> Table:
    text = files(__package__).joinpath("table.toml").read_text("utf-8")
    return msgspec.convert(tomllib.loads(text), Table)


@cache
def wrappers() -> tuple[str, ...]:
    return tuple(each.strip() for each in f"{table().wrappers},{table().launchers}".split(","))


@cache
def meanings(added: Added = ()) -> Mapping[str, Meaning]:
    """Each name, with what it does under any options."""
    found: dict[str, Meaning] = {}
    for number, entry in enumerate((*table().commands, *added)):
        for name in entry.commands:
            before = found.get(name)
            # A workspace that says more of `make deploy` does not stop it from being `make`.
            if not before and number >= len(table().commands):
                before = meaning_of(name.split())
                before = before if before.name else None
            _, does, hosts, addresses = before or Meaning(name, frozenset())
            found[name] = Meaning(
                name, does | entry.does, entry.hosts or hosts, entry.addresses or addresses
            )
    return found


def names_that(deeds: Collection[str], added: Added = ()) -> Iterator[str]:
    """The names that do one of these deeds, at least with some option."""
    yield from (name for name, each in meanings(added).items() if not each.does.isdisjoint(deeds))
    yield from (name for name, own in _options().items() if any(d in deeds for d, _ in own))


def meaning_of(words: Sequence[str], added: Added = ()) -> Meaning:
    """`words` are a program's base name and its arguments."""
    return _meaning_of(tuple(words), added)


# Several questions are asked of one command in a row, and many commands recur.
@lru_cache(maxsize=1024)
def _meaning_of(words: tuple[str, ...], added: Added) -> Meaning:
    program, *arguments = words
    known = meanings(added)
    names = names_of(words)
    found = next((known[name] for name in names if name in known), None) or _by_glob(program)
    if found is None:
        return Meaning("")
    more = {
        deed
        for name in (*names, "*")
        for deed, pattern in _options().get(name, ())
        if any(map(pattern.search, arguments))
    }
    return found._replace(does=found.does | more) if more else found


def names_of(words: Sequence[str]) -> list[str]:
    """The names that a command could have, the longest first: `gh pr view`, `gh pr`, `gh`."""
    lead = [words[0], *islice(operands(words[0], words[1:]), MOST_WORDS - 1)]
    return [" ".join(lead[:count]) for count in range(len(lead), 0, -1)]


def operands(program: str, arguments: Sequence[str]) -> Iterator[str]:
    """The arguments that are neither options nor their values."""
    rest = iter(arguments)
    for word in rest:
        if not word.startswith("-"):
            yield word
        elif takes_value(program, word):
            next(rest, None)


@lru_cache(maxsize=4096)
def takes_value(program: str, option: str) -> bool:
    valued = table().valued.get(program, "").split()
    if option.startswith("--"):
        return option in valued
    # In `-sSo file` the last letter takes the word, and in `-ofile` the first has its value.
    first = next((at for at, letter in enumerate(option) if f"-{letter}" in valued), None)
    return first == len(option) - 1


@cache
def _options() -> Mapping[str, list[tuple[Deed, re.Pattern[str]]]]:
    """For each name, the arguments that add a deed."""
    found = defaultdict(list)
    for deed, by_name in table().flags.items():
        for name, flags in by_name.items():
            forms = (f"-[A-Za-z]*{f[1]}" if len(f) == 2 else f"{f}(=|$)" for f in flags.split())
            found[name].append((deed, re.compile(f"^({'|'.join(forms)})")))
    for deed, by_name in table().patterns.items():
        for name, pattern in by_name.items():
            found[name].append((deed, re.compile(pattern)))
    return found


@lru_cache(maxsize=4096)
def _by_glob(program: str) -> Meaning | None:
    return next((each for each in _globs() if fits((each.name,), program)), None)


@cache
def _globs() -> list[Meaning]:
    return [each for name, each in meanings().items() if "*" in name]
