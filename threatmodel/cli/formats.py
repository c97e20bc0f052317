"""Each `--format` besides text, for the results that offer it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from threatmodel.api import Workspace


def encode(result: Any, output_format: str, workspace: "Workspace | None") -> Iterable[bytes]:
    """The result in pieces, so that a large one is never held whole."""
    if output_format in ("csv", "jsonl"):
        from threatmodel.replays.row_formats import as_csv, as_jsonl

        return (as_csv if output_format == "csv" else as_jsonl)(result)
    # By name, so that a command which prints another result does not import the paths.
    if output_format == "json" and type(result).__name__ == "Paths":
        from threatmodel.paths.json_stream import as_json_text

        return map(str.encode, as_json_text(result))
    return [_text(result, output_format, workspace).encode(errors="backslashreplace")]


def json_text(data: Any) -> str:
    from threatmodel.core.json_text import masked_json

    return masked_json(data, indent=True) + "\n"


def _text(result: Any, output_format: str, workspace: "Workspace | None") -> str:
    match output_format:
        case "markdown":
            from threatmodel.render.markdown import to_markdown

            return to_markdown(result.blocks())
        case "sarif":
            return json_text(_sarif(result, workspace))
        case "junit":
            return str(result.to_junit())
        case "yaml":
            return str(result.text)
        case _:
            return json_text(result.to_json())


def _sarif(result: Any, workspace: "Workspace | None") -> Any:
    """A check knows its workspace. Lint needs it for the findings that have no place."""
    from threatmodel.verdict.exports.sarif import check_sarif, findings_sarif
    from threatmodel.workspace.scopes import TOP

    if workspace is None:
        return check_sarif(result)
    return findings_sarif(result.findings, workspace.model.layers[TOP].location)
