"""The replies of MCP servers to `tools/list`."""

import json
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import read_text
from threatmodel.core.masking import mask, mask_data
from threatmodel.core.words import shortened
from threatmodel.workspace.schema_files import MAX_DEPTH, is_too_deep

MAX_BYTES = 4 * 1024 * 1024
_CLAUDE_PREFIX = re.compile(r"mcp__.+__")


@dataclass(frozen=True)
class ListedTool:
    """The defaults are the protocol's own: a tool that says nothing is the worst kind."""

    name: str
    description: str = ""
    input_schema: dict[str, Any] | None = field(default=None, hash=False)
    read_only: bool | None = None
    """None if it has no annotations at all, which leaves only its name to go by."""
    destructive: bool = True
    open_world: bool = True


@dataclass(frozen=True)
class Server:
    name: str
    named: bool
    """Whether the user named it. Otherwise the name is its file's."""
    tools: tuple[ListedTool, ...]
    place: Location
    has_more: bool

    def prefix(self, known: Collection[str], harnesses: Collection[str]) -> str:
        """What the harness puts before these tools' names, going by the names already `known`."""
        own = re.sub(r"[^A-Za-z0-9_-]", "_", self.name)
        by_harness = {"claude-code": f"mcp__{own}__", "codex": f"mcp__{own.replace('-', '_')}__"}
        by_harness["gemini-cli"] = f"mcp_{own}_"
        usual = ("", f"{own}_", *by_harness.values())
        seen = Counter(
            name.removesuffix(tool.name)
            for name in sorted(known)
            for tool in self.tools
            if name.endswith(tool.name)
        )
        for prefix, _ in seen.most_common():
            if prefix in usual or (not self.named and _CLAUDE_PREFIX.fullmatch(prefix)):
                return prefix
        fitting = (by_harness[each] for each in sorted(harnesses) if each in by_harness)
        return next(fitting, f"{own}_" if self.named or harnesses else "")


def is_tool_list(path: Path) -> bool:
    """Whether a file that was given among traces is such a reply."""
    try:
        listed = _listed(path)[0] if path.is_file() else []
    except InputError:
        return False
    return any(isinstance(tool, dict) and "inputSchema" in tool for tool in listed)


def read_server(path: Path, name: str | None = None) -> Server:
    place = Location(str(path))
    listed, has_more = _listed(path)
    if not listed:
        raise InputError("lists no tools.", place)
    if is_too_deep(listed):
        raise InputError(f"is nested more than {MAX_DEPTH} deep.", place)
    tools = tuple(_tool(each, number, place) for number, each in enumerate(listed, 1))
    return Server(name or path.stem, name is not None, tools, place, has_more)


def _listed(path: Path) -> tuple[list[Any], bool]:
    """The tools of a whole JSON-RPC reply, of its result, or of a bare array."""
    place = Location(str(path))
    text = read_text(path, MAX_BYTES)
    try:
        reply = json.loads(_reply_in(text))
    except json.JSONDecodeError as error:
        raise InputError(f"is not JSON: {error.msg}.", Location(str(path), error.lineno)) from None
    except (RecursionError, ValueError):
        raise InputError("is nested too deep, or holds too long a number.", place) from None
    result = reply.get("result", reply) if isinstance(reply, dict) else {"tools": reply}
    if not isinstance(result, dict) or not isinstance(result.get("tools"), list):
        raise InputError("is not a reply to tools/list: it has no list of tools.", place)
    return result["tools"], result.get("nextCursor") is not None


def _reply_in(text: str) -> str:
    """An HTTP server may answer with a stream of events, among which is the reply."""
    events = re.split(r"\n\n+", text.replace("\r\n", "\n"))
    data = ("\n".join(re.findall(r"(?m)^data: ?(.*)", event)) for event in events)
    return next((each for each in data if re.search(r'"tools"\s*:\s*\[', each)), text)


def _tool(listed: Any, number: int, place: Location) -> ListedTool:
    name = listed.get("name") if isinstance(listed, dict) else None
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise InputError(f"tool {number} has no name that can be used.", place)
    hints = listed.get("annotations")
    hints = hints if isinstance(hints, dict) else {}
    schema = listed.get("inputSchema")
    first_sentence = re.split(r"\.\s|\n", str(listed.get("description") or "").strip())[0]
    return ListedTool(
        name.strip(),
        shortened(mask(first_sentence), 90),
        mask_data(schema) if isinstance(schema, dict) else None,
        read_only=hints.get("readOnlyHint") is True if hints else None,
        destructive=hints.get("destructiveHint") is not False,
        open_world=hints.get("openWorldHint") is not False,
    )
