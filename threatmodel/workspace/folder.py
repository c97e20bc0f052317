"""Finds a workspace's files, and lets none that looks meant for it go unnoticed."""

from pathlib import Path

from threatmodel.core.errors import InputError, Location, Problem, nearest
from threatmodel.core.findings import Finding
from threatmodel.core.words import listed
from threatmodel.inventory.department_file import SUFFIXES

_ORGANIZATION_FILES = ("organization.yaml", "organization.yml")
# What editors, spreadsheets and file managers leave beside the files that they open.
_LITTER = (".*", "~$*", "*~", "Thumbs.db", "desktop.ini")
_NOTES = (".md", ".bak", ".orig")


def is_workspace(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _ORGANIZATION_FILES)


def organization_file(root: Path) -> Path:
    if not root.is_dir():
        cause = "is a file" if root.exists() else "does not exist"
        raise InputError(f"{cause}. A workspace is a folder.", Location(str(root)))
    found = [root / name for name in _ORGANIZATION_FILES if (root / name).is_file()]
    if len(found) > 1:
        raise InputError(f"is also in {found[0]}. Keep one of the two.", Location(str(found[1])))
    if not found:
        similar = nearest("organization.yaml", (path.name for path in _entries(root)))
        hint = f"Is it '{similar}'?" if similar else "'threatmodel init DIR' makes one."
        raise InputError(
            f"has no organization.yaml, so it is not a workspace. {hint}",
            Location(str(root.resolve())),
        )
    return found[0]


def department_paths(root: Path) -> tuple[list[Path], dict[Path, Problem], list[Finding]]:
    """The files to read, a problem for each that cannot be read, and a note for each other."""
    folder = root / "departments"
    if not folder.exists():
        return [], _misnamed_folder(root), []
    paths, problems, notes = [], {}, []
    for path in _entries(folder):
        place = Location(str(path))
        if path.suffix.lower() in SUFFIXES and not path.is_dir():
            paths.append(path)
        elif path.suffix.lower() in _NOTES:
            message = "This file is not a department, so it was not read."
            notes.append(Finding("ignored-file", "low", message, (path.name,), location=place))
        else:
            message = (
                f"cannot be read as a department, which is one {listed(SUFFIXES, last='or')} "
                "file. Save it as one of those, or move it out of departments/."
            )
            problems[path] = Problem(message, place)
    return paths, problems, notes


def _misnamed_folder(root: Path) -> dict[Path, Problem]:
    return {
        path: Problem("is not read. Rename it to 'departments'.", Location(str(path)))
        for path in _entries(root)
        if path.name.lower() in ("department", "departments", "departements", "depts")
    }


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not any(map(path.match, _LITTER)))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", Location(str(folder))) from None
