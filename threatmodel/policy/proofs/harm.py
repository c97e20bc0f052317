"""Which calls of a tool are harmful."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

from threatmodel.policy.conditions import ArgumentFits, Condition, HasCommand
from threatmodel.policy.globs import Globs, fits
from threatmodel.policy.proofs.described import Described, Shape
from threatmodel.policy.proofs.destinations import (
    NoDestination,
    StrangersAddress,
    StrangersName,
    StrangersUrl,
)
from threatmodel.policy.proofs.programs import StrangersCommand
from threatmodel.policy.proofs.text_kinds import Wanted

Reading = ArgumentFits | Described | None
"""One way for an argument to meet `when`: as plain text, by its meaning, or by being left out."""


@dataclass(frozen=True)
class Demand:
    """The calls that meet all of `yes` and none of `no`, with wanted values in some arguments."""

    yes: tuple[Condition, ...] = ()
    no: tuple[Condition, ...] = ()
    arguments: tuple[tuple[str, Wanted], ...] = ()


class Harm(NamedTuple):
    """By default, every call."""

    when: tuple[tuple[str, Globs], ...] = ()
    """For each argument, globs for its harmful values. A harmful call has one in each."""
    destination: tuple[tuple[str, ...], str] | None = None
    """The arguments that say where the effect goes, and their kind: email, url or name."""
    shell: bool = False
    hosts: tuple[str, ...] | None = None
    """If a URL can reach only some hosts, those on which the stranger can receive it."""
    shapes: tuple[tuple[str, Shape], ...] = ()
    """The arguments that are more than one plain text. One may have several shapes."""
    commands: tuple[str, ...] = ("command",)
    """The arguments that may hold a shell's command."""
    edits_files: bool = False
    """Whether the agent can also change the files that a command takes its settings from."""
    own_hosts: tuple[str, ...] | None = None
    """If given, a stranger may have an account on any other public host that a glob names."""
    sends_data: bool = False
    """Whether a command does the harm merely by contacting a stranger's host."""
    unsandboxed: bool = False
    """Whether only the commands that run outside the harness's own sandbox count."""

    def cases(self) -> Iterator[Demand]:
        """The ways in which a call can be harmful, the most telling first."""
        for name in self.commands if self.shell else ():
            # Their own program can do whatever `when` and `destination` describe.
            given = (HasCommand(),) if name == "command" else ()
            theirs = StrangersCommand(edits_files=self.edits_files)
            yield Demand(given, arguments=((name, theirs),))
        if not (self.when or self.destination) and self.shell:
            return
        for readings in product(*(self._readings(name, globs) for name, globs in self.when)):
            fitting = tuple(each for _, each in readings if isinstance(each, ArgumentFits))
            described = {name: each for name, each in readings if isinstance(each, Described)}
            absent = tuple(ArgumentFits(name, ("*",)) for name, each in readings if each is None)
            for destination in self._destinations():
                yield Demand(fitting, absent, tuple((described | destination).items()))

    def describes(self, arguments: Mapping[str, Any]) -> bool:
        """Whether a recorded call meets `when`, in any spelling of a path or item of a list."""

        def meets(key: str, globs: Globs) -> bool:
            shapes = (replace(shape, nesting=()) for shape in self._shapes_of(key))
            values = [value for name, value in arguments.items() if fits((key,), name)]
            return any(
                Described(globs=globs, shape=each).is_among(values)
                if values
                else each.harms_by_default
                for each in shapes
            )

        return all(meets(key, globs) for key, globs in self.when)

    def cover(self) -> tuple[tuple[str, Globs], ...]:
        """For each argument of `when`, globs that fit every text of its harmful values."""
        needed = (each for each in self.when if not self._shapes_of(each[0])[0].harms_by_default)
        return tuple((name, self._cover(name, globs)) for name, globs in needed)

    def _cover(self, name: str, globs: Globs) -> Globs:
        readings = (each for _, each in self._readings(name, globs))
        covers = (each.cover() if isinstance(each, Described) else globs for each in readings)
        return tuple(dict.fromkeys(glob for cover in covers for glob in cover))

    def _readings(self, name: str, globs: Globs) -> list[tuple[str, Reading]]:
        readings: list[tuple[str, Reading]] = []
        for shape in self._shapes_of(name):
            if shape.nesting:
                readings.append((name, Described(globs=globs, shape=shape)))
            # A call need not keep to its schema, so a bare value counts too.
            if shape.holds in ("path", "patch", "address"):
                readings.append((name, Described(globs=globs, shape=replace(shape, nesting=()))))
            else:
                readings.append((name, ArgumentFits(name, globs)))
            if shape.harms_by_default:
                readings.append((name, None))
        return list(dict.fromkeys(readings))

    def _shapes_of(self, name: str) -> list[Shape]:
        shapes = [shape for key, shape in self.shapes if key == name]
        return shapes or [Shape()]

    def _destinations(self) -> Iterator[dict[str, Wanted]]:
        if self.destination is None:
            yield {}
            return
        names, kind = self.destination
        yield from ({name: self._strangers(name, kind)} for name in names)
        if not self.shell:
            yield dict.fromkeys(names, NoDestination())

    def _strangers(self, name: str, kind: str) -> Wanted:
        if kind != "url":
            return (
                StrangersAddress(own_hosts=self.own_hosts) if kind == "email" else StrangersName()
            )
        several = any(shape.holds == "urls" for shape in self._shapes_of(name))
        url = StrangersUrl(hosts=self.hosts, several=several, own_hosts=self.own_hosts)
        return (
            replace(url, example=f"https://{self.hosts[0]}/stranger-account") if self.hosts else url
        )


EVERY_CALL = Harm()
