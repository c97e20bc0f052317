"""The prompts and results in a Claude Code transcript."""

import re
from contextlib import suppress
from typing import Any

from threatmodel.core.errors import InputError
from threatmodel.traces.notes import Notes
from threatmodel.traces.source import Source
from threatmodel.traces.values import dig, text_in

_SAVED_APART = re.compile(r"\s*<persisted-output>.{0,200}?saved to: ([^\n]+)", re.DOTALL)


def typed_in(record: dict[str, Any]) -> str | None:
    """What the user typed, also while the model was at work. Claude Code writes as the user too."""
    if dig(record, "attachment", "type") == "queued_command":
        return text_in(dig(record, "attachment", "prompt"))
    if record.get("type") != "user" or record.get("isMeta") or record.get("isCompactSummary"):
        return None
    return text_in(dig(record, "message", "content"))


def result_of(block: dict[str, Any], source: Source) -> str | None:
    """A large result is in tool-results/ in its session's folder. No other folder is looked in."""
    text = source.text(block.get("content", ""))
    if not (text and (saved := _SAVED_APART.match(text))):
        return text
    name = re.split(r"[/\\]", saved[1].strip())[-1]
    folder = source.path.absolute().parent
    own = folder / source.path.name.partition(".")[0]
    above = [each.parent for each in (folder, *folder.parents) if each.name == "subagents"]
    for results in (each / "tool-results" for each in (own, *above[:1], folder)):
        with suppress(InputError, OSError, ValueError):
            file = results / name
            if file.is_file() and not (file.is_symlink() or results.is_symlink()):
                return "".join(part for _, part in Source(file, Notes()).blocks())
    return text
