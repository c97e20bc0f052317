"""Calls in the engine's names, as Claude Code would make them."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from threatmodel.policy.call import Call, Context
from threatmodel.policy.languages.claude_code.compiling import Entry
from threatmodel.policy.languages.whose_rules import in_engine_names
from threatmodel.runtimes.harness import harness

NAME = "claude-code"
_PATCHED_FILE = re.compile(r"^\*\*\* \w+ File: *(.*)$", re.MULTILINE)


@cache
def _own_tools() -> dict[str, str]:
    """Of several tools with one name in the engine, the first is the usual one."""
    tools = harness(NAME).tools
    usual = {tool.engine_name: name for name, tool in reversed(list(tools.items()))}
    return usual | {"edit": "Edit", "apply_patch": "Edit", "list": "Glob"}


def own_tool(tool: str, entries: Iterable[Entry] = ()) -> str:
    """In the engine's `server_tool`, a server that some rule names shows where its name ends."""
    if tool in _own_tools():
        return _own_tools()[tool]
    if tool.startswith("mcp__") or "_" not in tool:
        return tool
    named = (entry.tool.split("__")[1] for entry in entries if entry.tool.startswith("mcp__"))
    fitting = [server for server in named if tool.startswith(f"{server}_")]
    server = max(fitting, key=len, default=tool.partition("_")[0])
    return f"mcp__{server}__{tool[len(server) + 1 :]}"


def engine_name(tool: str) -> str:
    if known := harness(NAME).tools.get(tool):
        return known.engine_name
    return tool.removeprefix("mcp__").replace("__", "_", 1)


def own_context(context: Context) -> Context:
    """Another harness's mode means nothing here."""
    return context if context.harness in (None, NAME) else replace(context, permission_mode=None)


def own_call(call: Call, entries: Iterable[Entry]) -> Call:
    plain = in_engine_names(call)
    tool = own_tool(plain.tool, entries)
    if call.context.harness == NAME or tool == call.tool:
        return call
    context = own_context(call.context)
    known = harness(NAME).tools.get(tool)
    names = {theirs: ours for ours, theirs in known.arguments.items()} if known else {}
    args = {names.get(key, key): value for key, value in plain.args.items()}
    if plain.tool == "apply_patch":
        # Several files would be several calls, so such a patch is left without a path.
        files = _PATCHED_FILE.findall("\n".join(map(str, args.values())))
        args = {"file_path": files[0]} if len(files) == 1 else {}
    return call.with_parts(tool, args, context)
