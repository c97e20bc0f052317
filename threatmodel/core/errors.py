"""Bad input: where it is, what is wrong with it, and what was probably meant."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from threatmodel.core.masking import one_line
from threatmodel.core.notebook_steps import for_notebook


@dataclass(frozen=True)
class Location:
    """A place in a user's file. `cell` is a workbook's sheet and cell, as in `Sources!B7`."""

    file: str
    line: int | None = None
    cell: str | None = None

    def __str__(self) -> str:
        within = self.cell or self.line
        return f"{self.file}:{within}" if within else self.file


@dataclass(frozen=True)
class Problem:
    message: str
    location: Location | None = None

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message

    def __repr__(self) -> str:
        return f"Problem({one_line(str(self))!r})"


class InputError(ValueError):
    """Input that cannot be used. It carries every problem found, not only the first."""

    def __init__(self, problems: str | Iterable[Problem], location: Location | None = None) -> None:
        self.problems = (
            (Problem(problems, location),) if isinstance(problems, str) else tuple(problems)
        )
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(one_line(str(problem)) for problem in self.problems)

    def __repr__(self) -> str:
        return f"InputError({str(self)!r})"

    def _render_traceback_(self) -> list[str]:
        """Jupyter shows this in place of a traceback, which would only hide the message."""
        return for_notebook(str(self)).splitlines()


def nearest(name: str, valid: Iterable[str]) -> str | None:
    """The valid name that `name` most resembles, whatever its case."""
    by_folded = {choice.casefold(): choice for choice in valid}
    close = get_close_matches(name.casefold(), by_folded, n=1)
    return by_folded[close[0]] if close else None


def did_you_mean(name: str, valid: Iterable[str]) -> str:
    """A sentence to append to a message: the nearest name, or else all of a short list."""
    choices = sorted(valid)
    if guess := nearest(name, choices):
        return f" Did you mean '{guess}'?"
    return f" Expected one of: {', '.join(choices)}." if 0 < len(choices) <= 12 else ""
