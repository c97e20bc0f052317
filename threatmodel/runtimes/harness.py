"""What is known of each harness, read from its file in harnesses/."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec


class Tool(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A built-in tool, with opencode's name for it and for each argument that differs."""

    engine_name: str
    arguments: Mapping[str, str] = {}


class Harness(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    title: str
    version: str
    """The release that these facts describe."""
    tools: Mapping[str, Tool] = {}

    def translate(self, tool: str, arguments: Any) -> tuple[str, Any]:
        """A call in opencode's names, which are the ones that the engine's rules use."""
        known = self.tools.get(tool)
        if known is None:
            return tool, arguments
        if known.arguments and isinstance(arguments, dict):
            # The two names swap, so that a decoy under the new name cannot hide the real value.
            used = {old: new for old, new in known.arguments.items() if old in arguments}
            names = {new: old for old, new in used.items()} | used
            arguments = {names.get(key, key): value for key, value in arguments.items()}
        return known.engine_name, arguments


@cache
def harness(name: str) -> Harness:
    data = files("threatmodel.runtimes").joinpath("harnesses", f"{name}.toml").read_text("utf-8")
    return msgspec.convert({"name": name, **tomllib.loads(data)}, Harness)
