"""The matrix of runtimes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec

from threatmodel.core.findings import Finding
from threatmodel.render.result import Result
from threatmodel.runtimes.profile import Profile

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Runtimes(Result):
    profiles: tuple[Profile, ...]
    warnings: tuple[Finding, ...] = ()

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({known.name: facts(known) for known in self.profiles})

    def to_json(self) -> list[dict[str, Any]]:
        every = [msgspec.to_builtins(p) | {"tools": dict(p.tools)} for p in self.profiles]
        internal = ("translated_by", "untranslated_tools")
        return [{key: each[key] for key in each if key not in internal} for each in every]


def facts(known: Profile) -> dict[str, str]:
    """One runtime's column of the matrix."""
    hook = known.hook
    routes = hook.sees.__struct_fields__
    return {
        "Version": known.version,
        "Evidence": known.evidence,
        **{f"Sees {route}": getattr(hook.sees, route) for route in routes},
        "Hook crashes": hook.on_crash,
        "Hook missing": hook.on_missing,
        "Hook hangs": hook.on_timeout,
        "Hook says ask": hook.on_ask,
        "Hooks in cloud": "some" if known.cloud else "unknown",
    }
