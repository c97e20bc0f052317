"""The parts of a call to any tool but the shell."""

import json
import re
from typing import Any
from urllib.parse import urlsplit

from threatmodel.policy.languages.claude_code.compiling import ALIASES, EDITORS, READERS, SUBJECTS
from threatmodel.policy.languages.claude_code.known import known
from threatmodel.policy.languages.claude_code.parts import Parts
from threatmodel.policy.languages.claude_code.paths import is_protected

_PATH_ARGUMENTS = ("file_path", "notebook_path", "path", "filePath")


def add_tool(parts: Parts) -> None:
    tool, args = ALIASES.get(parts.call.tool, parts.call.tool), parts.call.args
    if tool in READERS or tool in EDITORS:
        _add_file(parts, tool)
    elif tool == "WebFetch":
        _add_fetch(parts)
    elif tool.startswith("mcp__"):
        parts.add(tool, (), "plan mode" if parts.mode == "plan" else None)
    elif tool in SUBJECTS:
        name = args.get(SUBJECTS[tool]) or ("general-purpose" if tool == "Agent" else "")
        if tool != "Agent":
            parts.doubt("whether a skill asks depends on its own file")
        parts.add(tool, (("name", str(name).removeprefix("/")),), "needs no permission")
    elif tool in known("free_tools"):
        parts.add(tool, (), "needs no permission")
    else:
        if tool not in known("asking_tools"):
            parts.doubt("it is not known whether Claude Code asks about this tool")
        parts.add(tool, ())


def add_parameters(parts: Parts) -> None:
    """For the rules of the form `Tool(name:value)`."""
    call = parts.call
    if named := tuple(
        (k, _text(v)) for k, v in call.args.items() if k in parts.settings.parameters
    ):
        parts.add(f"{ALIASES.get(call.tool, call.tool)} parameters", named, "no objection")


def host_of(url: str) -> str:
    try:
        return (urlsplit(url.strip().replace("\\", "/")).hostname or "").rstrip(".")
    except ValueError:
        return ""


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _add_file(parts: Parts, tool: str) -> None:
    args, settings = parts.call.args, parts.settings
    given = next(map(str, filter(None, map(args.get, _PATH_ARGUMENTS))), None)
    if tool == "Glob" and (pattern := str(args.get("pattern"))).startswith("/"):
        given = re.split(r"[*?[{]", pattern)[0]
    if given is None and tool not in ("Grep", "Glob"):
        parts.doubt("the file's path is not recorded")
    path = parts.resolve(given or ".")
    blocks = settings.blocks_reads if tool in READERS else settings.blocks_writes
    blocked = (
        "outside the project" if blocks and not settings.is_inside(path, parts.place) else None
    )
    if tool in READERS:
        parts.add_file(tool, path, "in the project", blocked)
        return
    free = "accepted edit" if parts.accepts_edits else None
    protected = "protected path" if is_protected(path) and not parts.lifted else None
    parts.add_file(
        tool, path, free, blocked, protected, "plan mode" if parts.mode == "plan" else None
    )


def _add_fetch(parts: Parts) -> None:
    host = host_of(str(parts.call.args.get("url") or ""))
    if not host:
        parts.doubt("the address is not recorded, or has no host")
    free = "documentation host" if host in known("documentation_hosts") else None
    texts = ("domain", host), ("dots", str(host.count("."))), ("stem", host.rpartition(".")[0])
    parts.add("WebFetch", texts, free)
