"""What a text is wanted for, beyond fitting globs: to be a stranger's address, say."""

import re
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from threatmodel.policy.globs import Globs


class TooHard(Exception):
    """A fixed limit of work was passed. The answer is unknown."""


class Language(NamedTuple):
    """The texts that match `within` and not `outside`, where those are given.

    Both `re` and automata-lib read these patterns, so they keep to what the two read alike: groups,
    `|*+?.`, escaped punctuation, and sets with no bracket in them and no range but `0-9`.
    """

    within: str | None = None
    outside: str | None = None

    def has(self, text: str) -> bool:
        if self.within and not re.fullmatch(self.within, text, re.DOTALL):
            return False
        return not (self.outside and re.fullmatch(self.outside, text, re.DOTALL))


class Filler(NamedTuple):
    """What to try in place of a star. The ends set it off from the text around the star."""

    core: str
    before: str = ""
    after: str = ""
    start: str = ""
    """What goes first where the star begins the text."""


@dataclass(frozen=True)
class Wanted:
    """Any text. Only `language` counts in a proof. The rest is there to make witnesses readable."""

    example: str = "example"
    fillers: ClassVar[tuple[Filler, ...]] = ()
    convincing: ClassVar[Language] = Language()
    """What a guess must look like."""

    def language(self, globs: Globs) -> Language | None:
        """The texts that will do, of those that fit every one of `globs`. None if none will."""
        return Language()


ANY_TEXT = Wanted()
