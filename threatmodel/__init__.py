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
    from threatmodel.api import *  # noqa: F403

__all__ = [  # noqa: F405
    "InputError",
    "Workspace",
    "convert",
    "create_coding_team",
    "create_from",
    "create_workspace",
    "excerpt",
    "from_policies",
    "json_schema",
    "load",
    "read_policy",
    "read_receipt",
    "read_traces",
    "replay",
    "run_canary",
    "runtime_matrix",
]


def __getattr__(name: str) -> Any:
    """api.py is imported on first use, so that `--help` does not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("threatmodel.api"), name)


def __dir__() -> list[str]:
    return __all__
