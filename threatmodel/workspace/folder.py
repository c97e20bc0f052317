"""Finds a workspace's files, and reports those that are misnamed and so would not be read."""

from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.findings import Finding
from threatmodel.core.words import listed
from threatmodel.workspace.departments.department_file import SUFFIXES

_ORGANIZATION_FILES = ("organization.yaml", "organization.yml")
# What editors, spreadsheets and file managers leave beside the files that they open.
_LITTER = (".[_#~]*", "~$*", "*~", "Thumbs.db", "desktop.ini")
_NOTES = (".md", ".bak", ".orig")
# The names that are read, each with the words that people use for it. Typing slips count too.
_NAMES = {
    "organization.yaml": ("organization", "org"),
    "accepted.yaml": ("accepted", "accept", "acceptances", "accepted_risks"),
    "departments": ("departments", "depts"),
    "policies": ("policies", "policy"),
    "traces": ("traces",),
}
_MEANT_BY = {word: name for name, words in _NAMES.items() for word in words}
_DEPARTMENT_FOLDERS = ("department", "departments", "departements", "depts")
_TEXT_SUFFIXES = {"yaml", "yml", "json", "toml", "txt"}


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
        similar = near_misses(root, "organization.yaml")
        hint = f"Is it '{similar[0].name}'?" if similar else "'threatmodel init DIR' makes one."
        raise InputError(
            f"has no organization.yaml, so it is not a workspace. {hint}",
            Location(str(root.resolve())),
        )
    return found[0]


def department_paths(root: Path) -> tuple[list[Path], dict[Path, Problem], list[Finding]]:
    """The files to read, a problem for each that cannot be read, and a note for each other."""
    folder = root / "departments"
    if not folder.exists():
        rename = "is not read. Rename it to 'departments'."
        others = near_misses(root, "departments")
        exact = (path for path in others if path.name.lower() in _DEPARTMENT_FOLDERS)
        return [], {path: Problem(rename, Location(str(path))) for path in exact}, []
    paths, problems, notes = [], {}, []
    for path in _entries(folder):
        place = Location(str(path))
        is_hidden = path.name.startswith(".")
        if path.suffix.lower() in SUFFIXES and not path.is_dir() and not is_hidden:
            paths.append(path)
        elif is_hidden or path.suffix.lower() in _NOTES:
            why = "hidden" if is_hidden else "not a department"
            message = f"This file is {why}, so it was not read."
            notes.append(Finding("ignored-file", "low", message, (path.name,), location=place))
        else:
            message = (
                f"cannot be read as a department, which is one {listed(SUFFIXES, last='or')} "
                "file. Save it as one of those, or move it out of departments/."
            )
            problems[path] = Problem(message, place)
    return paths, problems, notes


def misnamed(root: Path) -> Iterator[Finding]:
    """What seems to be one of a workspace's files or folders, under a name that is not read."""
    for name in _NAMES:
        for path in near_misses(root, name):
            yield Finding(
                "misnamed-file",
                "medium",
                f"This is not read: the name must be exactly '{name}'.",
                (path.name,),
                location=Location(str(path)),
                remedy="Rename it, or move it out of the workspace.",
            )


def near_misses(root: Path, name: str) -> list[Path]:
    """The entries of `root` that were probably meant to have this one of a workspace's names."""
    read = [root / each for each in (*_NAMES, *_ORGANIZATION_FILES) if (root / each).exists()]
    return [
        path
        for path in _entries(root)
        # Where the file system ignores case, Accepted.yaml is the file that is read.
        if _meant_name(path) == name and not (path.exists() and any(map(path.samefile, read)))
    ]


def _meant_name(path: Path) -> str | None:
    stem, *suffixes = path.name.lower().strip(". ").split(".")
    for word in get_close_matches(stem, _MEANT_BY, 1, 0.82):
        is_folder = "." not in _MEANT_BY[word]
        if is_folder == path.is_dir() and _TEXT_SUFFIXES.issuperset(suffixes):
            return _MEANT_BY[word]
    return None


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not _is_litter(path))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", Location(str(folder))) from None


def _is_litter(path: Path) -> bool:
    is_hidden = path.name.startswith(".") and path.suffix.lower() not in SUFFIXES
    return is_hidden or any(map(path.match, _LITTER))
