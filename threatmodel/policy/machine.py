"""The usual places on a developer's machine that a sandbox must guard, read from machine.toml."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

import msgspec

from threatmodel.core.terms import HarmKind

HOME = re.compile(
    r"\A(?:~|\$HOME|\$\{HOME\}|%USERPROFILE%|/root|/(?:home|Users)/(?!linuxbrew)[^/*]+)(?=/|\Z)"
)
"""Anyone's home folder, at the start of a path."""


class Service(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Something that a developer is logged in to, and where its credentials are kept."""

    serves: tuple[HarmKind, ...] = ()
    hosts: tuple[str, ...] = ()
    """Each with its subdomains."""
    files: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()


class Build(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Some programs, and the folders outside the project that they must write."""

    programs: tuple[str, ...]
    folders: tuple[str, ...]


class Machine(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    run_outside: tuple[str, ...]
    """What is written here comes to run outside any sandbox, with nobody asked."""
    caches: tuple[str, ...]
    """Folders that builds must write."""
    download_hosts: tuple[str, ...]
    """Exact hosts through which nothing of the team's can be changed."""
    services: tuple[Service, ...]
    builds: tuple[Build, ...]

    def folders_of(self, program: str, on_mac: bool) -> list[str]:
        """A Mac has its own place for some caches."""
        own = [f for each in self.builds if program in each.programs for f in each.folders]
        on_macs = [each for each in own if each.startswith("~/Library/")]
        others = ("~/.cache/", "~/.local/") if on_mac and on_macs else ("~/Library/",)
        return [each for each in own if not each.startswith(others)]

    def credential_files(self, kind: HarmKind = "credentials") -> tuple[str, ...]:
        """Those with which this harm can be done. By default, all."""
        return tuple(file for each in self._serving(kind) for file in each.files)

    def credential_variables(self, kind: HarmKind = "credentials") -> tuple[str, ...]:
        return tuple(name for each in self._serving(kind) for name in each.variables)

    def hosts(self, kind: HarmKind = "credentials") -> tuple[str, ...]:
        return tuple(host for each in self._serving(kind) for host in each.hosts)

    def harmful_files(self, kind: HarmKind | None) -> tuple[str, ...]:
        """Globs for the files whose change does this harm. Empty if that is not known."""
        by_kind = {"machine": self.run_outside, "credentials": self.credential_files()}
        return globs_of(by_kind.get(kind or "", ()))

    def _serving(self, kind: HarmKind) -> list[Service]:
        return [each for each in self.services if kind in (*each.serves, "credentials")]


def globs_of(places: Iterable[str]) -> tuple[str, ...]:
    """Globs for the files in these places, as an inventory's `when` has them."""
    forms = ((p[3:], f"./*{p[2:]}") if p.startswith("**/") else (p,) for p in places)
    return tuple(glob + "*" * glob.endswith("/") for each in forms for glob in each)


@cache
def machine() -> Machine:
    text = files(__package__).joinpath("machine.toml").read_text("utf-8")
    return msgspec.convert(tomllib.loads(text), Machine)
