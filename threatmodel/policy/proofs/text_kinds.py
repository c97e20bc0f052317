"""What a text is wanted for, beyond fitting globs: to be a stranger's address, say."""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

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
    """Any text.

    A proof rests on `languages` alone, which may hold more texts than will really do. A witness
    must also pass `will_do`. The rest is there to make witnesses readable.
    """

    example: str = "example"
    optional: ClassVar[bool] = False
    """Whether leaving the argument out will do as well."""
    convincing: ClassVar[Language] = Language()
    """What a guess must look like."""

    def languages(self, yes: Globs, no: Globs) -> Sequence[Language]:
        """Between them, these hold every wanted text that fits all of `yes` and none of `no`."""
        return [Language()]

    def will_do(self, text: str, languages: Sequence[Language]) -> bool:
        return any(language.has(text) for language in languages)

    def is_witness(self, text: str) -> bool:
        """Whether a text of `languages` is really wanted."""
        return True

    def examples(self) -> Iterable[str]:
        return [self.example]

    def fillers(self) -> Sequence[Filler]:
        return ()

    def value(self, text: str) -> Any:
        """The argument that rules see as `text`."""
        return text


ANY_TEXT = Wanted()


def decoded(text: str) -> Any:
    """The list, object or null that Python prints as `text`, or else the text itself."""
    if text != "None" and not text.startswith(("[", "{")):
        return text
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return text
    return value if str(value) == text and not isinstance(value, set | tuple) else text
