"""The lists that are built into Claude Code, read from known.toml."""

import tomllib
from functools import cache
from importlib.resources import files

import msgspec


class Reader(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A command that is read-only with these options. Each list is words with spaces between."""

    switches: str = ""
    valued: str = ""
    operands: str = "(?s).*"
    """A pattern for its other arguments, each with a space before it."""


@cache
def _facts() -> dict[str, dict[str, object]]:
    return tomllib.loads(files(__package__).joinpath("known.toml").read_text("utf-8"))


@cache
def known(name: str) -> frozenset[str]:
    """One of the `lists`."""
    listed = _facts()["lists"][name]
    return frozenset(listed if isinstance(listed, list) else str(listed).split())


@cache
def readers() -> dict[str, Reader]:
    return msgspec.convert(_facts()["readers"], dict[str, Reader])
