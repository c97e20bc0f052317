"""Which calls of a tool are harmful."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from threatmodel.policy.conditions import ArgumentFits, Condition, HasCommand
from threatmodel.policy.globs import Globs, escape
from threatmodel.policy.proofs.destinations import StrangersAddress, StrangersName, StrangersUrl
from threatmodel.policy.proofs.programs import StrangersCommand
from threatmodel.policy.proofs.wanted import Wanted


@dataclass(frozen=True)
class Demand:
    """The calls that meet all of `yes` and none of `no`, with a wanted value in one argument."""

    yes: tuple[Condition, ...] = ()
    no: tuple[Condition, ...] = ()
    argument: tuple[str, Wanted] | None = None


class Harm(NamedTuple):
    """By default, every call."""

    when: tuple[tuple[str, Globs], ...] = ()
    """Globs for the harmful arguments, read as a rule's `args` are."""
    destination: tuple[tuple[str, ...], str] | None = None
    """The arguments that say where the effect goes, and their kind: email, url or name."""
    shell: bool = False
    hosts: tuple[str, ...] | None = None
    """If a URL can reach only some hosts, those on which the stranger can receive it."""

    def cases(self) -> Iterator[Demand]:
        """The ways in which a call can be harmful, the most telling first."""
        when = tuple(ArgumentFits(key, globs) for key, globs in self.when)
        if self.shell:
            # Their own program can do whatever `when` and `destination` describe.
            yield Demand((HasCommand(),), argument=("command", StrangersCommand()))
        if self.destination:
            names, kind = self.destination
            yield from (Demand(when, argument=(name, self._strangers(kind))) for name in names)
            if not self.shell:
                yield Demand(when, tuple(ArgumentFits(escape(name), ("*",)) for name in names))
        elif when or not self.shell:
            yield Demand(when)

    def _strangers(self, kind: str) -> Wanted:
        if kind != "url":
            return StrangersAddress() if kind == "email" else StrangersName()
        if self.hosts:
            return StrangersUrl(f"https://{self.hosts[0]}/stranger-account", self.hosts)
        return StrangersUrl(hosts=self.hosts)


EVERY_CALL = Harm()
