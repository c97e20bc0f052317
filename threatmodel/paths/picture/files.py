"""The picture as a file: a page that works offline, or an SVG for slides."""

from os import PathLike
from pathlib import Path

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import save
from threatmodel.paths.model import Paths
from threatmodel.paths.picture.page import picture_page
from threatmodel.paths.picture.svg import picture_svg


def save_picture(
    paths: Paths, file: str | PathLike[str], focus: str | None, overwrite: bool
) -> None:
    path = Path(file)
    draw = {".html": picture_page, ".svg": picture_svg}.get(path.suffix.lower())
    if draw is None:
        raise InputError("the picture's name must end in .html or .svg.", Location(str(path)))
    if focus is None and paths.scope in {each.end.department for each in paths}:
        focus = paths.scope
    # Only a sink's name is qualified.
    outcome, department = (focus, None) if "." in (focus or "") else (None, focus)
    save(path, draw(paths, outcome, department), overwrite=overwrite)
