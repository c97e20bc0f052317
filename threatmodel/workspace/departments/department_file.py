"""One department's file, checked on its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.files import decoded, read_bytes
from threatmodel.core.words import listed
from threatmodel.workspace.departments import schema
from threatmodel.workspace.departments.document import Document
from threatmodel.workspace.departments.validation import validate
from threatmodel.workspace.departments.values import quoted
from threatmodel.workspace.departments.yaml_reader import MAX_BYTES, parse_yaml
from threatmodel.workspace.departments.yaml_writer import to_yaml

SUFFIXES = (".yaml", ".yml", ".xlsx")


@dataclass(frozen=True, eq=False)
class DepartmentFile:
    name: str
    written: schema.Department
    """As much of the file as is valid."""
    document: Document
    problems: tuple[Problem, ...] = ()
    readable: bool = True
    """False if nothing is known of its content, so that references into it cannot be checked."""


def is_workbook(path: Path) -> bool:
    """Raises `InputError` for a name that is neither a workbook's nor a YAML file's."""
    if path.suffix.lower() not in SUFFIXES:
        message = f"is not a department's file, which ends in {listed(SUFFIXES, last='or')}."
        raise InputError(message, Location(str(path)))
    return path.suffix.lower() == ".xlsx"


def read_department_file(path: Path, content: bytes | None = None) -> DepartmentFile:
    """Read the file, or `content` as if it were saved there.

    Never raises: what is wrong with it is in its `problems`.
    """
    try:
        return check_department(_document(path, content))
    except InputError as error:
        unread = Document(str(path), None)
        return DepartmentFile(path.stem, schema.Department(), unread, error.problems, False)


def _document(path: Path, content: bytes | None) -> Document:
    workbook = is_workbook(path)
    content = read_bytes(path, MAX_BYTES) if content is None else content
    if not workbook:
        return parse_yaml(decoded(content, str(path)), str(path))
    # Importing openpyxl takes longer than reading a whole workspace of YAML.
    from threatmodel.workspace.departments.workbook.reader import parse_workbook

    return parse_workbook(content, str(path))


def department_of(data: Mapping[str, Any], file: str = "department.yaml") -> schema.Department:
    """A department that a program or a form made, in the shape of the YAML file."""
    checked = check_department(parse_yaml(to_yaml(data), file))
    if checked.problems:
        raise InputError(checked.problems)
    return checked.written


def check_department(document: Document) -> DepartmentFile:
    written, problems = validate(schema.Department, document)
    name = written.department or Path(document.file).stem
    if document.data is None:
        problems.append(Problem("is empty.", document.locate()))
    if "." in name:
        message = (
            f"The department's name {quoted(name)} cannot hold a dot, "
            "which separates a department from its sources, sinks and tools."
        )
        problems.append(Problem(message, document.locate("department")))
    for section in ("sources", "sinks", "tools", "agents"):
        if "" in getattr(written, section):
            problems.append(Problem(f"{section}: A name is empty.", document.locate(section, "")))
    return DepartmentFile(name, written, document, tuple(problems))
