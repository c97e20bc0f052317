"""Every change to departments/: checked against the whole workspace first, and never a loss."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from pathlib import Path

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.files import create, replace_file
from threatmodel.core.locks import locked
from threatmodel.workspace.assembly import Assembly, OrganizationFile, assemble
from threatmodel.workspace.departments.department_file import (
    SUFFIXES,
    DepartmentFile,
    is_workbook,
    read_department_file,
)
from threatmodel.workspace.departments.saving import revised
from threatmodel.workspace.departments.validation import in_file_order
from threatmodel.workspace.departments.values import loosely, quoted
from threatmodel.workspace.folder import department_paths, organization_file
from threatmodel.workspace.load import load_workspace

REPLACED = ".replaced"
_NOT_IN_A_FILE_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*~#.]+')
WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)
_HINT = re.compile(r" (Did you mean|Expected one of|If its row was|There is no department ').*")


class NeedsName(InputError):
    """The file does not say which department it describes."""


class NeedsConsent(InputError):
    """The file is sound, and keeping it would replace another."""


@dataclass(frozen=True)
class Earlier:
    """A department's file that was replaced or deleted."""

    copy: Path
    set_aside: datetime

    @property
    def file_name(self) -> str:
        return self.copy.name.partition("-")[2]


@dataclass(frozen=True)
class DepartmentStore:
    root: Path

    @property
    def folder(self) -> Path:
        return self.root / "departments"

    def files(self) -> list[DepartmentFile]:
        return [read_department_file(path) for path in department_paths(self.root)[0]]

    def free_path(self, name: str, suffix: str, reusable: Collection[Path] = ()) -> Path:
        stem = file_stem(name)
        taken = {path.stem.casefold() for path in self.folder.glob("*") if path not in reusable}
        stems = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return self.folder / (next(s for s in stems if s.casefold() not in taken) + suffix)

    def problems(
        self, new: Sequence[DepartmentFile], without: Collection[Path] = ()
    ) -> list[Problem]:
        """All that is wrong with the `new` files, and all that they would break in others.

        Each takes the place of the file at its path, and those in `without` are gone.
        """
        own = {file.document.file for file in new}
        today = [file for file in self.files() if file.readable]
        kept = [f for f in today if path_of(f) not in (*without, *map(path_of, new))]
        before, after = self._assembled(today), self._assembled([*kept, *new])
        old = set(map(_cause, _all_problems(before)))
        if old:
            # A file that loads today is not blamed for its links into a broken one.
            broken = {str(each.file) for each in load_workspace(self.root, lenient=True).broken}
            old = {cause for cause in old if cause[0] not in own & broken}
        found = [each for each in _all_problems(after) if _cause(each) not in old]
        if new:
            found += _lost_links(before, after, own)
        return in_file_order(
            each if _cause(each)[0] in own else _in_another(each) for each in found
        )

    def add(
        self, file_name: str, content: bytes, *, name: str = "", may_replace: bool = False
    ) -> str:
        """Keep an uploaded file, and return its department's name. An error changes nothing."""
        file, content = _named(Path(Path(file_name).name), content, name.strip())
        with locked(self.folder / "any"):
            alike = [f for f in self.files() if loosely(f.name) == loosely(file.name)]
            earlier = [path_of(each) for each in alike]
            target = self.free_path(file.name, Path(file_name).suffix.lower(), earlier)
            problems = [
                Problem(
                    f"There is a department named {quoted(each.name)} already. To replace it, "
                    "spell the name the same way. If this is another, give it another name.",
                    file.document.locate("department"),
                )
                for each in alike
                if each.readable and each.name != file.name
            ]
            trial = read_department_file(target, content)
            if problems:
                problems += file.problems
            else:
                problems = [_at(p, target, file_name) for p in self.problems([trial], earlier)]
            if problems:
                raise InputError(problems)
            if trial.name != file.name:
                raise NeedsName(f"{file_name} does not say which department it describes.")
            if earlier and not may_replace:
                raise NeedsConsent(f"The department {quoted(file.name)} is here already.")
            for path in earlier:
                set_aside(self.root, path)
            replace_file(target, content)
            for path in earlier:
                if not path.samefile(target):
                    path.unlink()
        return file.name

    def delete(self, path: Path) -> None:
        with locked(path):
            if not path.is_file():
                raise InputError(f"{path.name} is no longer there, or is not a file.")
            if problems := self.problems([], [path]):
                raise InputError(problems)
            set_aside(self.root, path)
            path.unlink()

    def earlier(self) -> list[Earlier]:
        """The newest first."""
        copies = (p for p in (self.root / REPLACED).glob("*-*") if p.suffix.lower() in SUFFIXES)
        found = (Earlier(path, datetime.fromtimestamp(path.stat().st_mtime)) for path in copies)
        return sorted(found, key=lambda each: each.set_aside, reverse=True)

    def restore(self, earlier: Earlier) -> str:
        """Whatever it replaces is set aside in its turn."""
        content = earlier.copy.read_bytes()
        name = read_department_file(Path(earlier.file_name), content).name
        return self.add(earlier.file_name, content, name=name, may_replace=True)

    def _assembled(self, files: Sequence[DepartmentFile]) -> Assembly:
        return assemble(self.root, OrganizationFile.read(organization_file(self.root)), files, ())


def file_stem(name: str) -> str:
    """For a department of any name, a file's name that every system can hold."""
    stem = _NOT_IN_A_FILE_NAME.sub("-", name)[:50].strip("- ") or "department"
    return stem + "-department" * bool(WINDOWS_DEVICE.fullmatch(stem))


def path_of(file: DepartmentFile) -> Path:
    return Path(file.document.file)


def set_aside(root: Path, path: Path, folder: str = REPLACED) -> str:
    """Copy a file that is about to be replaced, and say where under `root` the copy is."""
    copies = (root / folder / f"{number}-{path.name}" for number in count(1))
    create(copy := next(each for each in copies if not each.exists()), path.read_bytes())
    copy.chmod(path.stat().st_mode)
    return f"{folder}/{copy.name}"


def _named(path: Path, content: bytes, name: str) -> tuple[DepartmentFile, bytes]:
    """The upload, with `name` written into it if it has none. YAML may go by its file's name."""
    file = read_department_file(path, content)
    if not file.readable:
        raise InputError(file.problems)
    by_file_name = not (name or is_workbook(path) or path.stem.casefold().startswith("blank"))
    if file.written.department or by_file_name:
        return file, content
    # The file's name is not to be the department's, so a dot in it is no mistake.
    unnamed = Path(f"unnamed{path.suffix}")
    if read_department_file(unnamed, content).problems:
        return replace(file, name=unnamed.stem), content
    if not name:
        raise NeedsName(f"{path.name} does not say which department it describes.")
    if "." in name:
        raise NeedsName("A department's name cannot hold a dot.")
    content = revised(unnamed, content, file.written.model_copy(update={"department": name}), {})
    return read_department_file(path, content), content


def _all_problems(assembly: Assembly) -> list[Problem]:
    return [*assembly.problems, *(each for found in assembly.faults.values() for each in found)]


def _cause(problem: Problem) -> tuple[str, str]:
    """What stays the same when lines move, or another name becomes the nearest."""
    return problem.location.file if problem.location else "", _HINT.sub("", problem.message)


def _lost_links(before: Assembly, after: Assembly, own: Collection[str]) -> Iterator[Problem]:
    """A department that changes its name must not cut the links that others have to it."""
    earlier = before.workspace.inventory.sinks
    for name, sink in after.workspace.inventory.sinks.items():
        if sink.location.file not in own and name in earlier:
            for link in sorted({*sink.awaits} - {*earlier[name].awaits}):
                yield Problem(f"There is no source or sink named {quoted(link)}.", sink.location)


def _in_another(problem: Problem) -> Problem:
    """With no guess at a typo: that file was right, and this change takes away what it names."""
    file, message = _cause(problem)
    if missing := re.search(r"There is no [a-z ]+ named ('.*')\.", message):
        message = f"It still needs {missing[1]}. Keep that, or change that file first."
    place = problem.location and replace(problem.location, file=Path(file).name)
    return Problem(f"This would break {place}. {message}")


def _at(problem: Problem, target: Path, file_name: str) -> Problem:
    """Named as the file's owner knows it."""
    place: Location | None = problem.location
    if place and place.file == str(target):
        return replace(problem, location=replace(place, file=file_name))
    return problem
