"""The matrix of runtimes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec

from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.render.blocks import Block
from threatmodel.render.result import Result
from threatmodel.runtimes.profile import RUNTIMES, Profile, profile
from threatmodel.runtimes.view import describe, facts
from threatmodel.workspace.departments.runtime import profile_of

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Runtimes(Result):
    profiles: tuple[Profile, ...]

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({known.name: facts(known) for known in self.profiles})

    def to_json(self) -> list[dict[str, Any]]:
        every = [msgspec.to_builtins(p) | {"tools": dict(p.tools)} for p in self.profiles]
        internal = ("translated_by", "untranslated_tools")
        return [{key: each[key] for key in each if key not in internal} for each in every]

    def blocks(self) -> list[Block]:
        return describe(self.profiles)


def runtime_matrix(name: str | None = None) -> Runtimes:
    """What each runtime's hook sees and how it fails, or all that is known of the named one."""
    if name is None:
        return Runtimes(tuple(map(profile, RUNTIMES)))
    if known := profile_of(name):
        return Runtimes((known,))
    raise InputError(f"There is no profile for '{name}'.{did_you_mean(name[:100], RUNTIMES)}")
