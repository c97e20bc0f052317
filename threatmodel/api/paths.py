"""Paths that draw themselves."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import save
from threatmodel.paths import model
from threatmodel.paths.picture.page import picture_page
from threatmodel.paths.picture.svg import picture_svg
from threatmodel.paths.view import describe
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.render.blocks import Block
from threatmodel.render.result import Shown
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.untranslated_names import untranslated_names


class Paths(Shown, model.Paths):
    def _describe(self) -> list[Block]:
        return describe(self)

    def save(
        self, file: str | os.PathLike[str], focus: str | None = None, *, overwrite: bool = False
    ) -> None:
        """Write the picture: as a page that works offline (.html), or for slides (.svg).

        It opens on `focus`, a department or a sink, or else on the department that is the scope.
        """
        path = Path(file)
        draw = {".html": picture_page, ".svg": picture_svg}.get(path.suffix.lower())
        if draw is None:
            raise InputError("the picture's name must end in .html or .svg.", Location(str(path)))
        if focus is None and self.scope in {each.end.department for each in self}:
            focus = self.scope
        # Only a sink's name is qualified.
        outcome, department = (focus, None) if "." in (focus or "") else (None, focus)
        save(path, draw(self, outcome, department), overwrite=overwrite)


def paths(
    workspace: Workspace, scope: str | None = None, assume: str | Iterable[str] = ()
) -> Paths:
    """What a stranger's text can cause with `scope`, or else every scope, enforced."""
    found = find_paths(workspace, scope, assume)
    return Paths.of(replace(found, warnings=(*found.warnings, *untranslated_names(workspace))))
