"""The commands that an inventory names: `gh issue view`, or a deed such as `brings_in`."""

from collections.abc import Mapping, Sequence
from functools import cache

from threatmodel.policy.commands.contacts import part_contacts
from threatmodel.policy.commands.parts import Words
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
