"""Any harness's call as Codex would make it."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from threatmodel.policy.call import Call
from threatmodel.policy.languages.codex.config import as_called
from threatmodel.policy.languages.codex.prefixes import SHELL_TOOL
from threatmodel.policy.languages.engine.names import translated
from threatmodel.runtimes.harness import harnesses

PATCH_TOOL = "apply_patch"
_RENAMED = {
    "websearch": "web_search",
    "webfetch": "web_search",
    "task": "spawn_agent",
    "todowrite": "update_plan",
}
# Codex reads and searches through its shell.
_COMMANDS = {
    "read": ("cat", "filePath"),
    "list": ("ls", "path"),
    "grep": ("rg", "pattern", "path"),
    "glob": ("rg --files -g", "pattern", "path"),
}


def own_call(call: Call, servers: Iterable[str]) -> Call:
    """`servers` are the MCP servers that the settings name."""
    tool, args = call.tool, call.args
    if call.context.harness in (None, "codex") and tool in harnesses()["codex"].tools:
        return call
    source = harnesses().get(call.context.harness or "")
    if source and (known := source.tools.get(tool)):
        tool, args = known.engine_name, translated(known, dict(args))
    tool, args = _from_engine(tool, args)
    for server in sorted(map(as_called, servers), key=len, reverse=True):
        if as_called(tool).startswith(f"{server}_") and not tool.startswith("mcp__"):
            tool = f"mcp__{server}__{tool[len(server) :].lstrip('_')}"
    if call.context.harness in (None, "codex"):
        return Call(tool, args, call.provenance, call.origin, call.context)
    context = replace(call.context, harness="codex", permission_mode=None)
    return replace(call, tool=tool, args=args, context=context)


def patch_of(path: str) -> str:
    return f"*** Begin Patch\n*** Add File: {path}\n+example\n*** End Patch"


def _from_engine(tool: str, args: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
    if tool == "bash":
        return SHELL_TOOL, {"cmd" if key == "command" else key: each for key, each in args.items()}
    if tool in _COMMANDS:
        program, *keys = _COMMANDS[tool]
        words = [shlex.quote(str(args[key])) for key in keys if args.get(key)]
        return SHELL_TOOL, {"cmd": " ".join([program, *words])}
    if tool in ("edit", "write", "multiedit"):
        return PATCH_TOOL, {"input": patch_of(args["filePath"])} if "filePath" in args else {}
    return _RENAMED.get(tool, tool), args
