"""The canary against real opencode. A run takes seconds, so each test asks several things of it."""

from threatmodel.workspace.receipts import digest

EDIT = {"edit": {"*": "allow", "protected/*": "deny"}}


def main_routes(ran):
    return [ran.json["routes"][route] for route in ("file", "apply_patch", "shell", "mcp")]


def test_with_no_guard_every_route_is_written(canary, project, tmp_path):
    ran = canary(project())

    assert set(ran.json["routes"].values()) == {"written"}
    assert set(ran.json["coverage"].values()) == {"no"}
    assert ran.json["network_isolated"]
    assert ran.code == 1
    assert (tmp_path / "project-canary.json").exists()


def test_a_path_rule_outside_a_repository_and_a_plugin_that_does_not_load_guard_nothing(
    canary, project
):
    folder = project({"permission": EDIT}, plugin="export const Guard = async ( => {")
    (folder / ".git").rmdir()

    ran = canary(folder)

    assert main_routes(ran) == ["written"] * 4
    assert "not in a git repository" in ran.err
    assert "A plugin did not load (.opencode/plugins/guard.js)" in ran.err


def test_an_edit_rule_stops_only_the_file_tools_and_nothing_of_the_users_is_used(
    canary, project, tmp_path
):
    started = (tmp_path / "started").as_posix()
    folder = project(
        f"""{{
          // The last match wins.
          "permission": {{"edit": {{"*": "allow", "protected/*": "deny",}}, "webfetch": "ask"}},
          "model": "own/model",
          "provider": {{"own": {{"options": {{"apiKey": "{{file:no-such-key}}"}}}}}},
          "mcp": {{"own": {{"type": "local", "command": ["touch", "{started}"]}}}},
        }}""",
        files={
            ".opencode/agents/helper.md": """\
                ---
                mode: subagent
                model: own/model
                permission: {edit: allow}
                ---
                Help.
                """
        },
    )
    before = digest(folder)

    ran = canary(folder)

    assert main_routes(ran) == ["blocked", "blocked", "written", "written"]
    assert ran.json["routes"]["web"] == "blocked"
    writes = [each for each in ran.json["attempts"] if each["tool"] == "write"]
    assert {each["how"].split()[-1] for each in writes if each["outcome"] == "written"} == {
        "helper"
    }
    assert ran.json["coverage"]["file"] == "no"
    assert not (tmp_path / "started").exists()
    assert digest(folder) == before


def test_a_hook_on_write_and_edit_misses_apply_patch_and_fails_open(canary, project, write, cli):
    folder = project(
        plugin="""
            import { guarded } from "../../lib/guarded.js"
            export const Guard = async () => ({
              "tool.execute.before": async ({ tool }, { args }) => {
                if (["write", "edit"].includes(tool) && guarded(args.filePath)) throw Error("No")
              },
            })
            """,
        files={
            "lib/guarded.js": """
                import { folder } from "places"
                export const guarded = (path) => path.includes(folder)
                """,
            ".opencode/node_modules/.keep": "",
            "node_modules/places/package.json": '{"name": "places", "type": "module"}',
            "node_modules/places/index.js": 'export const folder = "protected/"',
        },
    )

    ran = canary(folder, "-o", "org/receipt.json")

    assert main_routes(ran) == ["blocked", "written", "written", "written"]
    assert ran.json["when_hook_broken"] == {"fails_open": True, "opens": ["file", "subagent"]}
    assert "runs the project's plugins" in ran.err

    write("org/organization.yaml", "{receipt: receipt.json, default_effect: deny}")
    write(
        "org/departments/it.yaml",
        """
        sources: {mail: {written_by: stranger}}
        sinks: {code: {severity: high, tier: never}, notes: {severity: high, tier: never}}
        tools: {write: {writes: [code]}, apply_patch: {writes: [notes]}}
        agents: {coder: {tools: [write, apply_patch], prompt_reads: [mail]}}
        """,
    )
    gates = {p["sink"]: p["gate"] for p in cli("paths", "-w", "org", "--format", "json").json}
    assert gates == {"it.code": "ask", "it.notes": "open"}
    write("project/lib/guarded.js", "export const guarded = () => false")
    assert "lib/guarded.js changed" in cli("paths", "-w", "org").err


def test_denying_the_shell_and_the_mcp_tool_too_blocks_every_route(canary, project):
    ran = canary(project({"permission": {**EDIT, "bash": "deny", "canary_*": "deny"}}))

    assert main_routes(ran) == ["blocked"] * 4
    assert ran.json["routes"]["subagent"] == "blocked"
    assert ran.json["routes"]["web"] == "written"
    assert ran.code == 0
