"""See what enforcing an AI agent policy would protect, and what it would break.

import threatmodel as tm

workspace = tm.load("my-org")
workspace.inventory()
workspace.replay()
workspace.paths()
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from threatmodel.api.replay import replay
    from threatmodel.api.workspace import Workspace, load
    from threatmodel.canary.result import read_receipt, run_canary
    from threatmodel.core.errors import InputError
    from threatmodel.policy.languages.lookup import read_policy
    from threatmodel.render.result import excerpt
    from threatmodel.replays.overview.result import read_traces
    from threatmodel.runtimes.matrix import runtime_matrix

__all__ = [
    "InputError",
    "Workspace",
    "excerpt",
    "load",
    "read_policy",
    "read_receipt",
    "read_traces",
    "replay",
    "run_canary",
    "runtime_matrix",
]

# Each name is imported on first use, so that the command line starts without them.
_HOMES = {
    "InputError": "core.errors",
    "Workspace": "api.workspace",
    "excerpt": "render.result",
    "load": "api.workspace",
    "read_policy": "policy.languages.lookup",
    "read_receipt": "canary.result",
    "read_traces": "replays.overview.result",
    "replay": "api.replay",
    "run_canary": "canary.result",
    "runtime_matrix": "runtimes.matrix",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
