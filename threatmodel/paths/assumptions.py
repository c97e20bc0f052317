"""The ways in which a control can let you down."""

from collections.abc import Iterable
from typing import Literal

from threatmodel.core.errors import InputError, did_you_mean

Assumption = Literal[
    "engine-unreachable",
    "plugin-removed",
    "arguments-unseen",
    "taint-missed",
    "asks-approved",
    "destination-hijacked",
]

ASSUMPTIONS: dict[Assumption, str] = {
    "engine-unreachable": "the engine cannot be reached",
    "plugin-removed": "the plugin is removed",
    "arguments-unseen": "the engine does not see the arguments",
    "taint-missed": "outside text is not marked",
    "asks-approved": "every ask is approved",
    "destination-hijacked": "an allowed destination is the stranger's",
}
"""Each assumption, with the words for it in a sentence."""

WITHOUT_ENGINE: tuple[Assumption, ...] = ("asks-approved", "destination-hijacked")
"""Those that bear on a harness's own rules too."""


def read_assumptions(names: str | Iterable[str]) -> frozenset[Assumption]:
    """Assumptions as users type them: in any case, with `_` or spaces, or joined by commas."""
    known: dict[str, Assumption] = {name: name for name in ASSUMPTIONS}
    typed = (names if isinstance(names, str) else ",".join(names)).split(",")
    found = set()
    for name in filter(None, map(str.strip, typed)):
        plain = "-".join(name.lower().replace("_", " ").split())
        if plain not in known:
            raise InputError(f"'{name}' is not an assumption.{did_you_mean(plain, known)}")
        found.add(known[plain])
    return frozenset(found)
