"""The commands that an inventory names: `gh issue view`, or a deed such as `brings_in`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache

from threatmodel.policy.commands.contacts import part_contacts
from threatmodel.policy.commands.parts import Words, parts_of
from threatmodel.policy.commands.table import (
    ANYTHING,
    Added,
    Meaning,
    meaning_of,
    names_of,
    spelt_out,
)

Named = tuple[str, ...]
"""Deeds, and names that stand for their subcommands too. Empty is every command."""
Naming = tuple[tuple[str, Named], ...]
"""A shell's outside sources that name their commands."""


@cache
def commands_in(named: Named) -> frozenset[str]:
    return frozenset(name for each in named if each not in ANYTHING for name in spelt_out(each))


def read_by(words: Words, sources: Mapping[str, Named], added: Added = ()) -> list[str]:
    """The sources that name this command, or else those that name one of its deeds."""
    if not _may_bring_in(words, added):
        return []
    names = names_of(words)
    by_name = [key for key, named in sources.items() if not commands_in(named).isdisjoint(names)]
    does = _known_deeds(meaning_of(words, added))
    return by_name or [key for key, named in sources.items() if not does.isdisjoint(named)]


def brought_by_each(
    lines: Iterable[tuple[int, str, Naming]], added: Added
) -> list[tuple[int, str | None, str]]:
    """For numbered lines: each source that one reads, with its number and the command's name.

    None stands for any outside text.
    """
    return [(at, *each) for at, line, naming in lines for each in _brought(line, naming, added)]


@lru_cache(maxsize=4096)
def _brought(line: str, naming: Naming, added: Added) -> list[tuple[str | None, str]]:
    found: list[tuple[str | None, str]] = []
    for words in parts_of(line):
        sources = read_by(words, dict(naming), added)
        if sources or part_contacts(words, added).brings_in:
            name = meaning_of(words, added).name or words[0]
            found += [(each, name) for each in (*sources, None)]
    return found


def _may_bring_in(words: Words, added: Added = ()) -> bool:
    """False of a command such as `curl` that asks for its help, or for a page of this machine."""
    fetches = "brings_in" in _known_deeds(meaning_of(words, added))
    return not fetches or bool(part_contacts(words, added).brings_in)


def writes(words: Words, named: Named, added: Added = ()) -> bool:
    """`gh pr` names `gh pr merge`, and not `gh pr view`, which the table knows only to look."""
    meaning = meaning_of(words, added)
    looks = meaning.does <= {"brings_in"}
    names = (name for name in names_of(words) if not (looks and len(name) < len(meaning.name)))
    return not (commands_in(named).isdisjoint(names) and _known_deeds(meaning).isdisjoint(named))


def may_write(parts: Sequence[Words], named: Named, added: Added = ()) -> bool:
    return not named or any(
        runs_code(words, added) or writes(words, named, added) for words in parts
    )


def runs_code(words: Words, added: Added = ()) -> bool:
    """Such a command can do what any named one does, and so can one that the table lacks."""
    return not meaning_of(words, added).does.isdisjoint(("runs_anything", "runs_project"))


def _known_deeds(meaning: Meaning) -> frozenset[str]:
    return meaning.does if meaning.name else frozenset()
