"""Saves a department in the format that its file's name asks for."""

from collections.abc import Iterable
from pathlib import Path

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import save
from threatmodel.core.words import listed
from threatmodel.inventory import schema
from threatmodel.inventory.comments import comments_of
from threatmodel.inventory.department_file import DepartmentFile, is_workbook, read_department_file
from threatmodel.inventory.document import Comment
from threatmodel.inventory.validation import in_file_order
from threatmodel.inventory.yaml_writer import department_text


def department_bytes(
    department: schema.Department, path: Path, comments: Iterable[Comment] = ()
) -> bytes:
    """The content of a file at `path`: a workbook or YAML, by its ending."""
    if not is_workbook(path):
        return department_text(department, comments).encode()
    from threatmodel.inventory.workbook.writer import workbook_bytes

    return workbook_bytes(department, comments)


def revised(path: Path, department: schema.Department) -> bytes:
    """What the file at `path` would hold with this content, and with the comments that it has."""
    if not path.exists():
        return department_bytes(department, path)
    before = read_department_file(path)
    # What could not be read would be missing from the new file.
    if before.problems:
        raise InputError(in_file_order(before.problems))
    if own := [note.subject[0] for note in before.document.notes if note.check == "ignored-sheet"]:
        raise InputError(
            f"has sheets of its own ({listed(own)}), which saving would lose. "
            "Move them to another file first.",
            Location(str(path)),
        )
    return department_bytes(department, path, comments_of(before.document))


def save_department(department: schema.Department, path: Path, *, overwrite: bool = False) -> None:
    """Write it in one step. The comments of a file that it replaces are kept."""
    content = revised(path, department) if overwrite else department_bytes(department, path)
    save(path, content, overwrite=overwrite)


def convert(source: Path, target: Path, *, overwrite: bool = False) -> DepartmentFile:
    """Write the department in `source` to `target`, and return it as it was read."""
    file = read_department_file(source)
    if file.problems:
        raise InputError(in_file_order(file.problems))
    content = department_bytes(file.written, target, comments_of(file.document))
    save(target, content, overwrite=overwrite)
    return file
