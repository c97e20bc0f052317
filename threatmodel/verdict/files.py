"""The files that a verdict can be saved as."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from threatmodel.core import files
from threatmodel.core.errors import InputError, Location
from threatmodel.core.json_text import masked_json
from threatmodel.core.words import listed
from threatmodel.render.markdown import to_markdown
from threatmodel.verdict.check import Check
from threatmodel.verdict.exports.otm import check_otm
from threatmodel.verdict.exports.sarif import check_sarif
from threatmodel.verdict.saved import read_earlier


def save(check: Check, file: Path, overwrite: bool) -> None:
    write = writer_for(file)
    renews = read_earlier if write is _WRITERS[".json"] else None
    files.save(file, write(check), overwrite=overwrite, renews=renews)


def writer_for(file: Path) -> Callable[[Check], str | bytes]:
    for ending, write in _WRITERS.items():
        if file.name.lower().endswith(ending):
            return write
    endings = listed(_WRITERS, last="or")
    raise InputError(f"the report's name must end in {endings}.", Location(str(file)))


def _html(result: Check) -> str:
    from threatmodel.verdict.report.page import report_html

    return report_html(result)


def _register(result: Check) -> bytes:
    from threatmodel.verdict.exports.register import register_bytes

    return register_bytes(result)


def _json(data: Any) -> str:
    return masked_json(data, indent=True) + "\n"


_WRITERS: dict[str, Callable[[Check], str | bytes]] = {
    ".html": _html,
    ".md": lambda result: to_markdown(result.blocks()),
    ".sarif": lambda result: _json(check_sarif(result)),
    ".xlsx": _register,
    ".otm.json": lambda result: _json(check_otm(result)),
    ".json": lambda result: _json(result.to_json()),
}
