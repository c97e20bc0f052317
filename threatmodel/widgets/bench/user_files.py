"""Files that the widgets write for people: their names, and where earlier ones are kept."""

import re
from pathlib import Path

from threatmodel.core.errors import InputError
from threatmodel.workspace import department_store

_LONGEST_NAME = 120
_FORBIDDEN = re.compile(r'[\\/:*?"<>|]')


def file_in(folder: Path, name: str, ending: str = "") -> Path:
    """The file of a typed or uploaded name, which cannot lead out of `folder` on any system."""
    if not name:
        raise InputError("Type a name first.")
    if len(name.encode(errors="replace")) > _LONGEST_NAME:
        raise InputError("That name is too long for a file. Choose a shorter one.")
    if name.startswith(".") or _FORBIDDEN.search(name) or not name.isprintable():
        raise InputError(
            f"'{name}' is not a plain file name. It may not start with a dot, "
            'or hold any of \\ / : * ? " < > |'
        )
    if department_store.WINDOWS_DEVICE.fullmatch(name.partition(".")[0]):
        raise InputError(f"Windows cannot open a file called '{name}'. Choose another name.")
    return folder / (name + ending)
