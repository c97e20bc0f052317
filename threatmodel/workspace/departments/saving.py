"""Saves a department in the format that its file's name asks for."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.files import create, read_bytes, replace_file, save
from threatmodel.core.locks import locked
from threatmodel.workspace.departments import schema
from threatmodel.workspace.departments.comments import comments_of
from threatmodel.workspace.departments.department_file import (
    DepartmentFile,
    is_workbook,
    read_department_file,
)
from threatmodel.workspace.departments.document import Comment, Renamed
from threatmodel.workspace.departments.unbound import still_unbound
from threatmodel.workspace.departments.validation import in_file_order
from threatmodel.workspace.departments.yaml_reader import MAX_BYTES
from threatmodel.workspace.departments.yaml_writer import department_text, plain


def department_bytes(
    department: schema.Department, path: Path, comments: Iterable[Comment] = ()
) -> bytes:
    """The content of a file at `path`: a workbook or YAML, by its ending."""
    if not is_workbook(path):
        return department_text(department, comments).encode()
    from threatmodel.workspace.departments.workbook.writer import workbook_bytes

    return workbook_bytes(department, comments)


def save_department(
    department: schema.Department,
    path: Path,
    *,
    overwrite: bool = False,
    based_on: Path | None = None,
) -> None:
    """Write it in one step, keeping the comments and formatting of a file that it replaces.

    A new file takes those from `based_on`, if that is of the same format.
    """
    with locked(path):
        if overwrite and path.exists():
            replace_file(path, revised(path, read_bytes(path, MAX_BYTES), department, {}))
        elif based_on and based_on.exists() and is_workbook(based_on) == is_workbook(path):
            create(path, revised(based_on, read_bytes(based_on, MAX_BYTES), department, {}))
        else:
            create(path, department_bytes(department, path))


def convert(source: Path, target: Path, *, overwrite: bool = False) -> DepartmentFile:
    """Write the department in `source` to `target`, and return it as it was read."""
    file = read_whole(source)
    content = department_bytes(file.written, target, comments_of(file.document))
    save(target, content, overwrite=overwrite)
    return file


def read_whole(path: Path, content: bytes | None = None) -> DepartmentFile:
    """Raises `InputError` on any problem, since saving would lose what could not be read."""
    file = read_department_file(path, content)
    if file.problems:
        raise InputError(in_file_order(file.problems))
    return file


def revised(path: Path, content: bytes, department: schema.Department, renamed: Renamed) -> bytes:
    """A file's `content`, changed to hold `department`. Its comments and formatting stay."""
    before = read_whole(path, content)
    department = still_unbound(before.written, department)
    if not is_workbook(path):
        comments = [_following(each, renamed) for each in comments_of(before.document)]
        return department_text(department, comments, content.decode(errors="replace")).encode()
    from threatmodel.workspace.departments.workbook.editor import edited_workbook

    message = "was not saved: its cells cannot be changed safely. Make the change in the workbook."
    refusal = Problem(message, Location(str(path)))
    try:
        content = edited_workbook(content, str(path), before.written, department, renamed)
    except (LookupError, ExpatError):
        # A part of the archive that only editing needs is missing or damaged.
        raise InputError([refusal]) from None
    after = read_department_file(path, content)
    if after.problems or _meaning(after.written) != _meaning(department):
        raise InputError([refusal, *after.problems])
    return content


def _following(comment: Comment, renamed: Renamed) -> Comment:
    for (section, old), new in renamed.items():
        if comment.about[:2] == (section, old):
            return comment._replace(about=(section, new, *comment.about[2:]))
    return comment


def _meaning(department: schema.Department) -> dict[str, Any]:
    """What must survive saving. A workbook decides `unbound` and the order of writes itself."""
    data = plain(department)
    for entry in (*data.get("sources", {}).values(), *data.get("sinks", {}).values()):
        entry.pop("unbound", None)
    for tool in data.get("tools", {}).values():
        tool.get("writes", []).sort(key=repr)
    return data
