"""What a harness recorded of its own decision about a call."""

import re
from collections.abc import Mapping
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
    fitting = (ruling for start, ruling in wordings.items() if re.match(start, error, re.DOTALL))
    return next(fitting, UNRECORDED)
