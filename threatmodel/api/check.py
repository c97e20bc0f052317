"""A verdict that shows itself, and the files that it can be saved as."""

import datetime
import json
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import save
from threatmodel.core.masking import mask_data
from threatmodel.core.words import listed
from threatmodel.render.blocks import Block
from threatmodel.render.markdown import to_markdown
from threatmodel.render.result import Shown
from threatmodel.verdict import check as run
from threatmodel.verdict.exports.otm import check_otm
from threatmodel.verdict.exports.sarif import check_sarif
from threatmodel.verdict.saved import read_earlier
from threatmodel.verdict.view import describe
from threatmodel.workspace.departments.values import read_day
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces

File = str | os.PathLike[str]


class Check(Shown, run.Check):
    def _describe(self) -> list[Block]:
        return describe(self)

    def save(self, file: File, *, overwrite: bool = False) -> None:
        """Write the report (.html), or an export: .md, .sarif, .xlsx, .otm.json or .json.

        The last is what a later check takes as `earlier`, and may replace this one's.
        """
        write = writer_for(Path(file))
        renews = read_earlier if write is _WRITERS[".json"] else None
        save(Path(file), write(self), overwrite=overwrite, renews=renews)


def check(
    workspace: Workspace,
    traces: "Traces | None" = None,
    scope: str | None = None,
    date: datetime.date | str | None = None,
    earlier: File | None = None,
    **selection: str | None,
) -> Check:
    """`date` is today unless given. `selection` is how the traces were narrowed, for the record."""
    try:
        day = datetime.date.today() if date is None else read_day(str(date))
    except ValueError as error:
        raise InputError(f"--date {error}") from None
    result = run.check(workspace, traces, day, scope, Path(earlier) if earlier else None)
    narrowed = tuple((f"--{name}", value) for name, value in selection.items() if value)
    return Check.of(replace(result, selection=narrowed))


def writer_for(file: Path) -> Callable[[run.Check], str | bytes]:
    for ending, write in _WRITERS.items():
        if file.name.lower().endswith(ending):
            return write
    endings = listed(_WRITERS, last="or")
    raise InputError(f"the report's name must end in {endings}.", Location(str(file)))


def _html(result: run.Check) -> str:
    from threatmodel.verdict.report.page import report_html

    return report_html(result)


def _register(result: run.Check) -> bytes:
    from threatmodel.verdict.exports.register import register_bytes

    return register_bytes(result)


def _json(data: Any) -> str:
    return json.dumps(mask_data(data), indent=2) + "\n"


_WRITERS: dict[str, Callable[[run.Check], str | bytes]] = {
    ".html": _html,
    ".md": lambda result: to_markdown(describe(result)),
    ".sarif": lambda result: _json(check_sarif(result)),
    ".xlsx": _register,
    ".otm.json": lambda result: _json(check_otm(result)),
    ".json": lambda result: _json(result.to_json()),
}
