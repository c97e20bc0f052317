"""The registry of finding ids: what each means, its remedy, and its effect on the verdict."""

import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Literal, get_args

Bearing = Literal["not_ready", "not_enough_evidence", "caveat", "none"]
Half = Literal["protection", "honest_work"]

_FILE = Path(__file__).with_suffix(".toml")


@dataclass(frozen=True)
class FindingKind:
    """One entry of finding_kinds.toml, which explains the fields."""

    effect: Bearing
    meaning: str
    remedy: str
    half: Half | None = None
    acceptable: bool = False

    def __post_init__(self) -> None:
        # A misspelt effect must not turn a reason into something that does not block.
        if self.effect not in get_args(Bearing) or self.blocks != (self.half in get_args(Half)):
            raise ValueError(f"{_FILE.name} has a wrong effect or half for: {self.meaning}")

    @property
    def blocks(self) -> bool:
        return self.effect not in ("caveat", "none")


@cache
def kinds() -> Mapping[str, FindingKind]:
    found: dict[str, FindingKind] = {}
    for name, entry in tomllib.loads(_FILE.read_text(encoding="utf-8")).items():
        names = [name, *entry.pop("also", ())]
        found |= dict.fromkeys(names, FindingKind(**entry))
    return found


def described() -> dict[str, dict[str, object]]:
    """The registry as JSON data, by id."""
    return {name: asdict(kind) for name, kind in kinds().items()}
