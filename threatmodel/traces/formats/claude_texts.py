"""The prompts and results in a Claude Code transcript."""

import re
from contextlib import suppress

from threatmodel.core.errors import InputError
from threatmodel.traces.formats.claude_records import Block, Entry, blocks_of
from threatmodel.traces.notes import Notes
from threatmodel.traces.shapes import value_of
from threatmodel.traces.source import Source
from threatmodel.traces.values import text_in

_SAVED_APART = re.compile(r"\s*<persisted-output>.{0,200}?saved to: ([^\n]+)", re.DOTALL)


def typed_in(entry: Entry) -> str | None:
    """What the user typed, also while the model was at work. Claude Code writes as the user too."""
    if entry.attachment and entry.attachment.type == "queued_command":
        return text_in(value_of(entry.attachment.prompt))
    if entry.type != "user" or entry.is_meta or entry.is_compact_summary or not entry.message:
        return None
    if isinstance(entry.message.content, str):
        return entry.message.content
    return "".join(str(value_of(block.text) or "") for block in blocks_of(entry.message))


def result_of(block: Block, source: Source) -> str | None:
    """A large result is in tool-results/ in its session's folder. No other folder is looked in."""
    text = source.text(value_of(block.content))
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
