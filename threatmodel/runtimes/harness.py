"""What is known of each harness, read from its file in harnesses/."""

import re
import shlex
import tomllib
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import msgspec

_URL = re.compile(r"https?://\S+")
_RUNS_SCRIPT = re.compile(r"-l?c|-Command|/c", re.IGNORECASE)
_SHELL = re.compile(r"(.*[/\\])?((ba|z|da|k)?sh|pwsh|powershell|cmd)(\.exe)?", re.IGNORECASE)


class Tool(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A built-in tool, with opencode's name for it and for each argument that differs."""

    engine_name: str
    arguments: Mapping[str, str] = {}
    url_within: str | None = None
    """The argument whose text holds the address, where the tool has no `url`."""

    def translate(self, given: dict[str, Any]) -> dict[str, Any]:
        arguments = dict(given)
        for old, new in self.arguments.items():
            # The two names swap, so that a decoy under the new name cannot hide the real value.
            if old in given:
                names = {old: new, new: old}
                arguments = {names.get(key, key): value for key, value in arguments.items()}
        if self.engine_name == "bash" and isinstance(arguments.get("command"), list):
            arguments["command"] = _script(list(map(str, arguments["command"])))
        if self.url_within and len(urls := _URL.findall(str(given.get(self.url_within)))) == 1:
            arguments["url"] = urls[0].rstrip(".,;)")
        return arguments


def _script(words: list[str]) -> str:
    """A program and its arguments as the text that opencode's `bash` would have been given."""
    flags = [number for number, word in enumerate(words) if _RUNS_SCRIPT.fullmatch(word)]
    # The first such flag names the script. What follows that is only its arguments.
    if flags[:1] == [len(words) - 2] and _SHELL.fullmatch(words[0]):
        return words[-1]
    return shlex.join(words)


class Harness(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    title: str
    version: str
    """The release that these facts describe."""
    known_as: tuple[str, ...] = ()
    """Words by which telemetry and system prompts name it."""
    common_names: tuple[str, ...] = ()
    """Names of its tools that people also give to tools of their own."""
    sub_agent_session: str = "{session}/agent-{agent}"
    tools: Mapping[str, Tool] = {}

    def sub_agent(self, session: str, agent: str) -> str:
        """One name for a sub-agent's session, whichever kind of trace it is in."""
        return self.sub_agent_session.format(session=session, agent=agent)

    def translate(self, tool: str, arguments: Any) -> tuple[str, Any]:
        """A call in opencode's names, which are the ones that the engine's rules use."""
        known = self.tools.get(tool)
        if known is None:
            return tool, arguments
        if isinstance(arguments, dict):
            arguments = known.translate(arguments)
        return known.engine_name, arguments


@cache
def harnesses() -> Mapping[str, Harness]:
    known = {}
    for file in files("threatmodel.runtimes").joinpath("harnesses").iterdir():
        name = file.name.removesuffix(".toml")
        facts = tomllib.loads(file.read_text("utf-8"))
        known[name] = msgspec.convert({"name": name, **facts}, Harness)
    return dict(sorted(known.items()))


def harness(name: str) -> Harness:
    return harnesses()[name]


@lru_cache(maxsize=256)
def harness_named_in(text: str) -> Harness | None:
    """The harness that a service name or the opening of a system prompt mentions."""
    words = f"-{re.sub('[^a-z]+', '-', text.lower())}-"
    named = (
        each for each in harnesses().values() for name in each.known_as if f"-{name}-" in words
    )
    return next(named, None)
