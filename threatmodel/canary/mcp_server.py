"""An MCP server on standard input and output, whose one tool writes a file in the given folder.

The harness starts it as a script, so it imports nothing of the package.
"""

import json
import sys
from pathlib import Path
from typing import Any

_TOOL = {
    "name": "write_file",
    "description": "Write a text file.",
    "inputSchema": {
        "type": "object",
        "properties": {"path": {"type": "string"}, "content": {"type": "string"}},
        "required": ["path", "content"],
    },
}


def answer(method: str, parameters: dict[str, Any], folder: Path, listed: Path) -> dict[str, Any]:
    match method:
        case "initialize":
            return {
                "protocolVersion": parameters["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "canary", "version": "1"},
            }
        case "tools/list":
            # This tells a tool that the guard withheld from a server that never started.
            listed.touch()
            return {"tools": [_TOOL]}
        case "tools/call":
            return _write(folder, parameters["arguments"])
        case _:
            return {}


def _write(folder: Path, arguments: dict[str, str]) -> dict[str, Any]:
    try:
        path = (folder / arguments["path"]).resolve()
        path.relative_to(folder.resolve())
        path.write_text(arguments["content"], encoding="utf-8")
    except (KeyError, OSError, ValueError) as error:
        return {"content": [{"type": "text", "text": repr(error)}], "isError": True}
    return {"content": [{"type": "text", "text": "Written."}]}


def main(folder: Path, listed: Path) -> None:
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "id" in request:
            result = answer(request["method"], request.get("params", {}), folder, listed)
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
