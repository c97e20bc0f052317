"""What is known of each harness, read from its file in harnesses/."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files

import msgspec


class Tool(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A built-in tool, with opencode's name for it and for each argument that differs."""

    engine_name: str
    arguments: Mapping[str, str] = {}
    url_within: str | None = None
    """The argument whose text holds the address, where the tool has no `url`."""
    nested: bool = False
    """Its paths or command lie deeper in the arguments, where the rules do not look."""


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
