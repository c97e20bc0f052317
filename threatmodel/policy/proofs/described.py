"""The values of an argument that an inventory's `when` describes as harmful.

`when` speaks of what a value means: a file, or one item of a list. Rules see only its text.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal

from threatmodel.policy.globs import Globs, fits, parse
from threatmodel.policy.proofs.spellings import FileGlob, as_pattern, normalised
from threatmodel.policy.proofs.text_kinds import Filler, Language, Wanted, decoded
from threatmodel.policy.proofs.texts import filled

LIST = None
"""In `Shape.nesting`, a list. Any text there is the key of an object."""

Holds = Literal["text", "path", "patch", "address", "urls"]
"""An `address` is a URL, a host or a mailbox. `urls` is one text with any number of URLs in it."""

_SCHEME_AND_HOST = re.compile(r"^[^/]*//([^/:]*)[^/]*")
_FILE_IN_PATCH = re.compile(r"^\*\*\* [\w ]+:(.*)$", re.MULTILINE)
_RELATIVE = r"[^/\\~][^:]*"
_DEEPEST_CLIMB = 6


@dataclass(frozen=True)
class Shape:
    """What an argument holds."""

    holds: Holds = "text"
    nesting: tuple[str | None, ...] = ()
    """The lists and objects around each value, from the outside in."""
    case_sensitive: bool = False
    works_inside: bool = False
    """Whether the agent works in a folder of the files described, so that any name may be one."""
    harms_by_default: bool = False
    """Whether the value that the tool takes when the argument is left out is a harmful one."""


@dataclass(frozen=True)
class Described(Wanted):
    globs: Globs = ()
    shape: Shape = Shape()

    def cover(self) -> Globs:
        """Globs that fit every such value, for a rule that is to stop them all."""
        return tuple(dict.fromkeys(cover for cover, _ in self._parts))

    def languages(self, yes: Globs, no: Globs) -> Sequence[Language]:
        return [Language(pattern) for cover, pattern in self._parts if cover not in no]

    def will_do(self, text: str, languages: Sequence[Language]) -> bool:
        return self.is_witness(text)

    def is_witness(self, text: str) -> bool:
        value = self.value(text)
        if self.shape.nesting and not isinstance(value, list | dict):
            return False
        return any(map(self._is_described, _leaves(value)))

    def is_among(self, values: list[Any]) -> bool:
        """Whether one of these values is described, or has an item that is."""
        return any(map(self._is_described, (*map(str, values), *_leaves(values))))

    def examples(self) -> Iterable[str]:
        values = list(map(self._as_value, self._items))
        yield from (str(self._nested([value])) for value in values)
        if LIST in self.shape.nesting:
            for value in values:
                yield str(self._nested([value, "example"]))
                yield str(self._nested(["example", value]))

    def fillers(self) -> Sequence[Filler]:
        plain = list(dict.fromkeys(self._items))
        cores = list(map(self._as_value, plain))
        if self.shape.holds == "path":
            names = [file.lstrip("/") for file in plain if not file.startswith(tuple("~$%"))]
            climbs = [up * depth for up in ("../", "..\\") for depth in range(_DEEPEST_CLIMB + 1)]
            cores = [up + name for up in climbs for name in names]
        gap = {"path": "/", "patch": "\n"}.get(self.shape.holds, "")
        fillers = [Filler(core, gap, gap) for core in cores]
        if self.shape.nesting == (LIST,):
            ends = ("]", ", 'example")
            fillers += [Filler(f"example', {item!r}{end}") for item in plain for end in ends]
        return fillers

    def value(self, text: str) -> Any:
        return decoded(text) if self.shape.nesting else text

    @cached_property
    def _files(self) -> list[FileGlob]:
        if self.shape.holds == "address":
            # As a file, but also by another scheme, with a port, or among other addresses.
            hosts = (_SCHEME_AND_HOST.sub(r"\1*", glob).removesuffix("/*") for glob in self.globs)
            return [FileGlob(f"*{each}*", case_sensitive=False) for each in hosts]
        names_files = self.shape.holds in ("path", "patch")
        return [FileGlob(glob, self.shape.case_sensitive) for glob in self.globs if names_files]

    @cached_property
    def _parts(self) -> list[tuple[str, str]]:
        """For each glob: a glob that covers its values' texts, and a closer pattern for them."""
        if self._files:
            parts = [(file.cover, file.pattern) for file in self._files]
            parts += [("*", _RELATIVE)] * self.shape.works_inside
        else:
            # Python prints these characters of an item in another way.
            printed = (re.sub(r"""[\\'"\n\r\t]""", "*", glob) for glob in self.globs)
            parts = [(f"*[[ '\"]{g}[]}},'\"]*", as_pattern(parse(g))) for g in printed]
        if self.shape.holds == "patch":
            parts = [(cover, rf"(.*[: \t])?{each}([: \t\r\n].*)?") for cover, each in parts]
        if self.shape.nesting:
            opening, closing = r"""(\[|.*(\[| |'|"))""", r"""(\]|\}|,|'|").*"""
            parts = [(cover, f"{opening}({each}){closing}") for cover, each in parts]
        return parts

    @cached_property
    def _items(self) -> list[str]:
        if self.shape.holds == "address":
            plain = list(map(filled, self.globs))
            louder = [_SCHEME_AND_HOST.sub(lambda host: host[0].upper(), each) for each in plain]
            return [*plain, *louder, *map(str.upper, plain)]
        if self._files:
            return [example for file in self._files for example in file.examples()]
        return list(map(filled, self.globs))

    def _is_described(self, text: str) -> bool:
        if not self._files:
            return fits(self.globs, text)
        patterns = [file.pattern for file in self._files] + [_RELATIVE] * self.shape.works_inside
        paths = _FILE_IN_PATCH.findall(text) if self.shape.holds == "patch" else []
        names = [normalised(path.strip()) for path in paths] or [normalised(text)]
        return fits(self.globs, text) or any(_matches(p, n) for p in patterns for n in names)

    def _as_value(self, item: str) -> str:
        if self.shape.holds != "patch":
            return item
        return f"*** Begin Patch\n*** Add File: {item}\n+example\n*** End Patch"

    def _nested(self, values: list[Any]) -> Any:
        for key in reversed(self.shape.nesting):
            values = [values] if key is LIST else [{key: value} for value in values]
        return values[0]


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield str(value)


def _matches(pattern: str, text: str) -> bool:
    """These patterns hold users' stars, on which `re` could backtrack for very long."""
    return _compiled(pattern).fullmatch(text.encode(errors="replace")) is not None


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> Any:
    import re2

    return re2.compile(f"(?s){pattern}".encode(errors="replace"))
