"""Tools' input schemas, kept in schemas/DEPARTMENT.json so that the department stays readable."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import read_text
from threatmodel.workspace.departments.model import Inventory

Schemas = dict[str, dict[str, Any]]
"""By the name of the tool."""

MAX_DEPTH = 50
_MAX_BYTES = 16 * 1024 * 1024


def schema_file(department_file: Path) -> Path:
    folder = department_file.parent
    top = folder / ".." if folder == Path() else folder.parent
    root = top if folder.resolve().name == "departments" else folder
    return root / "schemas" / f"{department_file.stem}.json"


def read_schemas(path: Path) -> Schemas:
    if not path.exists():
        return {}
    try:
        schemas = msgspec.json.decode(read_text(path, _MAX_BYTES), type=Schemas)
    except (msgspec.DecodeError, RecursionError) as error:
        message = f"is not an input schema for each tool: {error}."
        raise InputError(message, Location(str(path))) from None
    if is_too_deep([schemas]):
        raise InputError(f"is nested more than {MAX_DEPTH} deep.", Location(str(path)))
    return schemas


def is_too_deep(level: list[Any]) -> bool:
    for _ in range(MAX_DEPTH):
        level = [
            part
            for each in level
            if isinstance(each, dict | list)
            for part in (each.values() if isinstance(each, dict) else each)
        ]
    return bool(level)


def with_schemas(inventory: Inventory, by_department: Mapping[str, Schemas]) -> Inventory:
    """A schema that the department's own file states comes first."""
    filled = {
        name: replace(tool, input_schema=schema)
        for name, tool in inventory.tools.items()
        if tool.input_schema is None
        and (schema := by_department.get(tool.department, {}).get(tool.short_name))
    }
    return replace(inventory, tools={**inventory.tools, **filled}) if filled else inventory
