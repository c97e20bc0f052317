"""What each runtime offers and what its hooks see, read from its file in profiles/.

A fact that a file leaves out is `unknown`.
"""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Literal, get_args

import msgspec

from threatmodel.runtimes.harness import harness

RuntimeName = Literal[
    "opencode", "claude-code", "cursor-local", "cursor-cloud", "codex", "gemini-cli"
]
RUNTIMES: tuple[RuntimeName, ...] = get_args(RuntimeName)

Known = Literal["yes", "no", "unknown"]
Failure = Literal["open", "closed", "unknown"]


class _Facts(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A misspelt key in a profile is an error, and not one more unknown."""


class Sees(_Facts, frozen=True):
    """Whether the hook is asked before a call on each route."""

    file: Known = "unknown"
    apply_patch: Known | Literal["n/a"] = "unknown"
    """`n/a` where the runtime has no such tool."""
    shell: Known = "unknown"
    web: Known = "unknown"
    mcp: Known = "unknown"
    subagent: Known = "unknown"


class Misses(_Facts, frozen=True):
    """The blind spots that paths weigh."""

    mentioned_files: bool = False
    """A file that the user mentions arrives in the prompt, with no call."""
    early_reads: bool = False
    """Reads may come before any hook runs."""
    running_shell: bool = False
    """Text can be sent, unchecked, to a command that was allowed to start."""
    tools: tuple[str, ...] = ()
    """Tools, in the harness's spelling, that a hook may not be asked about."""
    arguments_of: tuple[str, ...] = ()
    """Tools, in the rules' spelling, whose arguments do not come as rules expect them."""


NOTHING_MISSED = Misses()


class Hook(_Facts, frozen=True):
    """The hook that runs before a tool, and what becomes of the call when it gives no verdict."""

    name: str
    sees: Sees
    on_crash: Failure = "unknown"
    on_missing: Failure = "unknown"
    """When the plugin or script cannot be loaded."""
    on_timeout: Failure | Literal["waits"] = "unknown"
    on_ask: Literal["prompts", "aborts", "proceeds", "unknown"] = "unknown"
    fail_closed_switch: str = "unknown"
    blind_spots: tuple[str, ...] = ()
    misses: Misses = NOTHING_MISSED


class Cloud(_Facts, frozen=True):
    """Which configuration a cloud agent gets."""

    reaches: tuple[str, ...]
    misses: tuple[str, ...]


class Files(_Facts, frozen=True):
    """The files that configure the harness. A name that ends in `/` is a folder."""

    project: tuple[str, ...]
    user: tuple[str, ...] = ()
    managed: tuple[str, ...] = ()
    credentials: tuple[str, ...] = ()
    """Empty where their place is not known."""

    @property
    def configuration(self) -> tuple[str, ...]:
        return (*self.project, *self.user, *self.managed)


class Profile(_Facts, frozen=True):
    name: RuntimeName
    title: str
    version: str
    """The release that these facts describe."""
    evidence: Literal["observed", "documented"]
    sources: tuple[str, ...]
    hook: Hook
    files: Files
    cloud: Cloud | None = None
    """None where it is not known."""
    translated_by: str | None = None
    """The file in harnesses/ that lists its tools with opencode's names for them."""
    untranslated_tools: tuple[str, ...] = ()

    @property
    def tools(self) -> Mapping[str, str]:
        """Each built-in tool, with the name that the rules see."""
        table = harness(self.translated_by).tools if self.translated_by else {}
        translated = {name: tool.engine_name for name, tool in table.items()}
        return translated | {name: name for name in self.untranslated_tools}


@cache
def profile(name: RuntimeName) -> Profile:
    data = files("threatmodel.runtimes").joinpath("profiles", f"{name}.toml").read_text("utf-8")
    return msgspec.convert({"name": name, **tomllib.loads(data)}, Profile)
