"""One department's file, checked on its own."""

from dataclasses import dataclass
from pathlib import Path

from threatmodel.core.errors import InputError, Problem
from threatmodel.inventory import schema
from threatmodel.inventory.document import Document
from threatmodel.inventory.validation import validate
from threatmodel.inventory.values import quoted
from threatmodel.inventory.yaml_reader import read_yaml

READERS = {".yaml": read_yaml, ".yml": read_yaml}


@dataclass(frozen=True, eq=False)
class DepartmentFile:
    name: str
    written: schema.Department
    """As much of the file as is valid."""
    document: Document
    problems: tuple[Problem, ...] = ()
    readable: bool = True
    """False if nothing is known of its content, so that references into it cannot be checked."""


def read_department_file(path: Path) -> DepartmentFile:
    """Never raises: what is wrong with the file is in its `problems`."""
    try:
        return check_department(READERS[path.suffix.lower()](path))
    except InputError as error:
        unread = Document(str(path), None)
        return DepartmentFile(path.stem, schema.Department(), unread, error.problems, False)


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
