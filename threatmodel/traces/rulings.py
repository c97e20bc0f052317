"""What a harness recorded of its own decision about a call."""

import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from threatmodel.traces.batches import Call


class Ruling(NamedTuple):
    effect: str | None = None
    refused_by_user: bool = False

    def record_on(self, call: Call) -> None:
        if self.effect:
            call.recorded_effect, call.refused_by_user = self


UNRECORDED = Ruling()
ALLOWED = Ruling("allow")
ASKED = Ruling("ask")
REFUSED_BY_USER = Ruling("ask", refused_by_user=True)
DENIED = Ruling("deny")


def ruling_in(error: str, wordings: Mapping[str, Ruling]) -> Ruling:
    """The ruling of the first wording that the error begins with."""
    found = _any_of(tuple(wordings)).match(error)
    return list(wordings.values())[int(str(found.lastgroup)[1:])] if found else UNRECORDED


@cache
def _any_of(starts: tuple[str, ...]) -> re.Pattern[str]:
    """Each is a group, named for its number."""
    return re.compile("|".join(f"(?P<_{n}>{start})" for n, start in enumerate(starts)), re.DOTALL)
