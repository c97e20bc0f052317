"""A hook or an MCP server that runs the project's code is a way out of the sandbox."""

import json

import pytest

import threatmodel as tm
from tests.inventory.test_from_project import PRIVATE, home  # noqa: F401
from tests.paths.test_native_sandbox import CODEX, SHUT
from threatmodel.inventory.draft.project.outlines import outline
from threatmodel.policy.languages.hook_lines import runs_of

SCRIPTS = {
    "own/format.sh": '#!/bin/sh\nnpx prettier --write "$1"',
    "own/outer.sh": "bash own/format.sh",
    "own/log.sh": "#!/bin/bash\nnote() { jq -r .tool_name >> log; }\nnote\n. own/log.sh",
    "own/sdk.js": 'import { Server } from "@modelcontextprotocol/sdk"',
    "own/plain.js": 'import fs from "node:fs"',
    "own/shop.py": "\ufeffimport json, shop.models",
    "own/lint": "#!/usr/bin/env python3\nimport subprocess",
    "own/plain.py": "from pathlib import Path\nimport json as j, sys",
    "own/built": "\0ELF",
    "top.py": "import json",
    "node_modules/own-mcp/package.json": "{}",
    "package.json": "{}",
}
FOR_NPX = ("./.npmrc", "./node_modules/.bin/*")


@pytest.mark.parametrize(
    ("line", "scripts"),
    [
        *((each, None) for each in ("python -m x", "uv run x", "npm run x", "go run ./cmd/x")),
        *((each, None) for each in ("npx @scope/server", "pytest tests/x.py", "cmd /c npx x")),
        *((each, None) for each in ("bank-server", "bank --config /etc/bank", "$TOOLS/x.sh")),
        *((each, None) for each in ("/usr/bin/python3 -m x", "python3 top.py", "bash -c 'make'")),
        *((each, None) for each in ("own/outer.sh", "node own/sdk.js", "python own/shop.py")),
        *((each, None) for each in ("own/lint", "own/built", "cd own && ./log.sh")),
        ("docker run -v .:/src tool", None),
        ("docker run -i --rm -e KEY tool", set()),
        *((each, None) for each in ("npx -y own-mcp", "uvx fastmcp run s.py", "npx -y tsx mcp")),
        *((each, None) for each in ("npx mcp-proxy 'uv run x'", "uvx --from . mcp", "a-mcp; make")),
        ("npx -y @acme/mcp@latest --port 1", {*FOR_NPX, "./node_modules/@acme/mcp/*"}),
        (
            "npx mcp-remote https://a.test",
            {*FOR_NPX, "./node_modules/mcp-remote/*", "./package.json"},
        ),
        ("entire hooks codex stop", {"./.entire/settings.json", "./.entire/settings.local.json"}),
        ("entire resume", None),
        ("uvx mcp-server-fetch", {"~/.cache/uv/*"}),
        ("github-mcp-server stdio", set()),
        ("/opt/bank/server --stdio", {"/opt/bank/server"}),
        ("bash -c 'jq . >> log' && say done", set()),
        ('"$CLAUDE_PROJECT_DIR"/own/log.sh', {"./own/log.sh", "own/log.sh"}),
        ("node own/plain.js", {"own/plain.js"}),
        ("python3 own/plain.py", {"own/plain.py", "own/*"}),
    ],
)
def test_which_files_a_line_runs(write, tmp_path, line, scripts):
    for name, text in SCRIPTS.items():
        write(name, text)
    found = {script for _, script in runs_of(outline(line, tmp_path))}
    assert None in found if scripts is None else found == scripts


SERVER = {"command": "uv", "args": ["run", "shop-mcp", "--key", PRIVATE]}
LISTED = json.dumps({"mcpServers": {"own": SERVER}})
HOOKS = json.dumps({"hooks": {"Stop": [{"hooks": [{"command": f"make {PRIVATE}"}]}]}})
BOXED = {"shop/.claude/settings.json": json.dumps(SHUT | {"disableAllHooks": True})}
OF_CODEX = f'[mcp_servers.own]\ncommand = "uv"\nargs = {json.dumps(SERVER["args"])}'


@pytest.mark.parametrize(
    ("files", "added"),
    [
        (BOXED, {"shop/.mcp.json": LISTED}),
        (BOXED, {"home/.claude.json": LISTED}),
        (BOXED, {"home/.claude/settings.json": json.dumps({"apiKeyHelper": f"make {PRIVATE}"})}),
        ({"shop/.codex/config.toml": CODEX}, {"home/.codex/config.toml": OF_CODEX}),
        ({"shop/.codex/config.toml": CODEX}, {"home/.codex/config.toml": 'notify = ["make"]'}),
        ({"home/.codex/config.toml": CODEX, "shop/a": ""}, {"shop/.codex/hooks.json": HOOKS}),
        (
            {"shop/.claude/settings.json": '{"permissions": {"defaultMode": "acceptEdits"}}'},
            {"shop/.mcp.json": LISTED},
        ),
    ],
)
def test_the_machine_is_no_longer_proved_safe(write, tmp_path, files, added):
    def gate(name, more):
        for file, text in more.items():
            write(file, text)
        tm.create_from(tmp_path / name, tmp_path / "shop")
        return tm.load(tmp_path / name).paths().pair("shop.web", "shop.developer_machine").gate

    assert gate("before", files) == "ask"
    assert gate("after", added) in ("unknown", "open")
    assert "settings-differ" not in {e.check for e in tm.load(tmp_path / "after").check().caveats}
    copies = (each for each in (tmp_path / "after").rglob("*") if each.is_file())
    assert not any(PRIVATE in each.read_text() for each in copies)


@pytest.mark.parametrize(
    ("file", "data", "is_on", "started"),
    [
        (".mcp.json", {"own": SERVER}, True, True),
        (".mcp.json", {"own": SERVER}, False, False),
        (".claude-plugin/plugin.json", {"mcpServers": {"own": SERVER}}, True, True),
        ("hooks/hooks.json", json.loads(HOOKS), True, True),
        (".mcp.json", {"own": {"command": "${CLAUDE_PLUGIN_ROOT}/server"}}, True, False),
    ],
)
def test_a_plugin_counts_while_it_is_on(write, tmp_path, file, data, is_on, started):
    write(f"home/kit/{file}", json.dumps(data))
    installed = {"kit@shop": [{"installPath": str(tmp_path / "home/kit")}]}
    write("home/.claude/plugins/installed_plugins.json", json.dumps({"plugins": installed}))
    write("shop/.claude/settings.json", json.dumps(SHUT | {"enabledPlugins": {"kit@shop": is_on}}))
    tm.create_from(tmp_path / "org", tmp_path / "shop")
    path = tm.load(tmp_path / "org").paths().pair("shop.web", "shop.developer_machine")
    assert path.gate == ("unknown" if started else "ask")
