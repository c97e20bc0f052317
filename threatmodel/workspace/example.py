"""A new workspace: the example company with its synthetic traces and notebooks, or an empty one."""

import os
import re
from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import Path

from threatmodel.core.bundled import bundled
from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.files import create
from threatmodel.workspace.folder import is_workspace

BLANK = "blank.yaml"

_DAY = re.compile(rb'(?<="time":")\d{4}-\d\d-\d\d')
_OLDEST_SAMPLES = timedelta(days=60)
"""Well inside `max_age_days`, so that a new example stays ready for a month at least."""


def example_files() -> dict[Path, Path]:
    """Each file of the example workspace, with the bundled file that it is a copy of."""
    templates = bundled("department_templates")
    company = templates / "company"
    folders = [
        ("departments", templates, "*.yaml"),
        ("templates", templates, "*.xlsx"),
        ("incidents", templates / "incidents", "**/*.yaml"),
        ("policies", company / "policies", "*.md"),
        ("candidates", company / "candidates", "*.yaml"),
        ("tests", company / "tests", "*.yaml"),
        ("receipts", company / "receipts", "*.json"),
        ("traces", bundled("sample_traces"), "*.jsonl"),
        ("notebooks", bundled("notebooks"), "*.ipynb"),
    ]
    files = {
        Path(name, original.relative_to(folder)): original
        for name, folder, pattern in folders
        for original in sorted(folder.glob(pattern))
    }
    # The blank one is there to be copied. In departments/ it would count as a department.
    files[Path("templates", BLANK)] = files.pop(Path("departments", BLANK))
    # This file makes a folder a workspace. It comes last, so that a copy cut short is not one.
    return files | {Path("organization.yaml"): company / "organization.yaml"}


def create_example(folder: Path, today: date | None = None) -> list[Path]:
    """Copy the example into `folder` and list its files. If one is in the way, write nothing."""
    files = _read(example_files())
    traces = {name: text for name, text in files.items() if name.parts[0] == "traces"}
    return create_files(folder, files | _up_to_date(traces, today or date.today()))


def _up_to_date(traces: dict[Path, bytes], today: date) -> dict[Path, bytes]:
    """Moves the synthetic traces forward by whole weeks, since `check` rejects old traces."""
    last = max(day for text in traces.values() for day in _DAY.findall(text))
    age = today - date.fromisoformat(last.decode())
    shift = timedelta(weeks=age.days // 7 if age > _OLDEST_SAMPLES else 0)

    def moved(day: re.Match[bytes]) -> bytes:
        return str(date.fromisoformat(day[0].decode()) + shift).encode()

    return {name: _DAY.sub(moved, text) for name, text in traces.items()}


def create_empty(folder: Path) -> list[Path]:
    """The same with the templates, but none of the example's departments, settings or traces."""
    empty = bundled("department_templates") / "empty"
    files = {
        name: original
        for name, original in example_files().items()
        if name.parts[0] == "templates" or name.name == "my-workspace.ipynb"
    }
    files[Path("policies", "company.md")] = empty / "company.md"
    files[Path("organization.yaml")] = empty / "organization.yaml"
    return create_files(folder, _read(files), "departments", "traces")


def _read(originals: dict[Path, Path]) -> dict[Path, bytes]:
    return {name: original.read_bytes() for name, original in originals.items()}


def create_files(
    folder: Path, contents: dict[Path, bytes], *bare_folders: str, links: Mapping[Path, Path] = {}
) -> list[Path]:
    """Write a new workspace, and list its files. If one is in the way, write nothing."""
    linked = {folder / name: original for name, original in links.items()}
    files = {folder / name: content for name, content in contents.items()}
    # Git keeps no empty folder, and the readers pass over hidden files.
    markers = [folder / name / ".gitkeep" for name in bare_folders if not (folder / name).is_dir()]
    if problems := _obstacles(folder, [*markers, *linked, *files]):
        raise InputError(problems)
    for marker in markers:
        create(marker, b"")
    for link, original in linked.items():
        try:
            link.symlink_to(original, original.is_dir())
        except OSError as error:
            raise InputError(f"cannot be linked: {error.strerror}.", Location(str(link))) from None
    for target, content in files.items():
        create(target, content)
    return [*markers, *linked, *files]


def _obstacles(folder: Path, targets: list[Path]) -> list[Problem]:
    if is_workspace(folder):
        return [Problem("is a workspace already. Name a new folder.", Location(str(folder)))]
    not_folders = [
        Problem("is not a folder. Name a new folder.", Location(str(parent)))
        for parent in sorted({target.parent for target in targets})
        if os.path.lexists(parent) and not parent.is_dir()
    ]
    return not_folders + [
        Problem("exists already and is left as it is. Name a new folder.", Location(str(target)))
        for target in targets
        if os.path.lexists(target)
    ]
