import json
import socket

import pytest

from threatmodel.core.errors import InputError
from threatmodel.inventory.draft.inputs import draft
from threatmodel.workspace.load import load_workspace, standalone

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
TOOLS = [
    {"name": "silent", "inputSchema": SCHEMA},
    {"name": "get", "annotations": {"readOnlyHint": True, "openWorldHint": False}},
    {"name": "search", "annotations": {"readOnlyHint": True}},
    {"name": "add", "annotations": {"destructiveHint": False, "readOnlyHint": "true"}},
]
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
FILE = "departments/it.yaml"


@pytest.fixture
def listing(write):
    write("organization.yaml", "version: 1")
    return lambda tools=TOOLS: write("desk.json", json.dumps({"result": {"tools": tools}}))


@pytest.fixture
def calls(write):
    def calls(*made, agent="helper"):
        rows = [{"session": "s", "agent": agent, "tool": tool, "args": args} for tool, args in made]
        return write("calls.jsonl", "\n".join(map(json.dumps, rows)))

    return calls


def test_annotations_have_the_protocols_defaults_and_vouch_for_no_text(cli, listing, tmp_path):
    assert cli("draft", listing(), "-o", FILE).code == 0
    inventory = load_workspace(tmp_path).inventory
    sinks = {
        tool.short_name: [inventory.sinks[each.sink] for each in tool.writes]
        for tool in inventory.tools.values()
    }
    assert {name: [(s.severity, s.sends_out) for s in own] for name, own in sinks.items()} == {
        "silent": [("high", True)],
        "get": [],
        "search": [("low", True)],
        "add": [("medium", True)],
    }
    assert all(inventory.sources[tool.reads[0]].outside for tool in inventory.tools.values())
    kinds = (inventory.sources, inventory.sinks, inventory.tools, inventory.agents)
    assert all(entry.guess for kind in kinds for entry in kind.values())
    assert inventory.tools["it.silent"].input_schema == SCHEMA


def test_built_in_tools_give_paths_at_once(cli, listing, calls):
    cli("draft", calls(("read", {}), ("edit", {}), ("task", {})), "-o", FILE)
    pairs = {(each["source"], each["sink"]) for each in cli("paths", "--format", "json").json}
    assert pairs == {
        ("it.dependencies", "it.file_changes"),
        ("it.dependencies", "it.developer_machine"),
        ("it.dependencies", "it.credentials"),
        ("it.dependencies", "it.agent_config"),
    }


def test_a_second_run_adds_what_is_new_and_keeps_what_people_wrote(cli, write, listing, calls):
    path = write(
        FILE,
        """
        # Checked in March.
        rules: [{id: mine, match: {tool: x}, effect: deny}]
        sources:
          tickets: {written_by: employee}  # staff only
        tools:
          silent: {reads: [tickets]}
        agents:
          helper: {tools: [silent]}
        """,
    )
    arguments = ("draft", calls(("silent", {"n": 1}), ("bash", {})), "--mcp", listing(), "-o", path)
    assert cli(*arguments).code == 0
    text, workspace = path.read_text(), load_workspace(path.parents[1])
    assert all(kept in text for kept in ("# Checked in March.", "# staff only", "id: mine"))
    silent = workspace.inventory.tools["it.silent"]
    assert (silent.reads, silent.writes, silent.guess) == (("it.tickets",), (), False)
    assert silent.input_schema == SCHEMA
    assert len(workspace.inventory.agents["helper"].tools) == 5
    path.write_text(text + "\n\n")
    assert "Nothing is new" in cli(*arguments).out
    assert path.read_text() == text + "\n\n"


@pytest.mark.parametrize("prefix", ["", "desk_", "mcp__desk__", "mcp__helpdesk__", "mcp_desk_"])
def test_a_servers_tools_are_named_as_the_traces_name_them(listing, calls, prefix):
    result = draft(standalone([]), "it", calls((f"{prefix}get", {})), listing())
    expected = {prefix + each["name"] for each in TOOLS}
    assert set(result.department.tools) == set(result.department.agents["helper"].tools) == expected


def test_a_new_agent_takes_over_the_harnesss_name_for_it(cli, listing, calls):
    path = calls(("read", {}), agent="build")
    cli("draft", path, "--agent", "coder", "-o", FILE)
    assert cli("traces", path, "--format", "json").json["agents"][0]["agent"] == "coder"


def test_another_departments_agent_is_left_out(cli, write, listing, calls):
    write("departments/hr.yaml", "agents: {helper: {}}")
    run = cli("draft", calls(("read", {})), "--department", "it", "--format", "json")
    assert run.json["added"]["agents"] == []
    assert "1 call of helper" in run.err


def test_calls_that_break_a_schema_are_reported_by_draft_and_by_traces(cli, listing, calls):
    path = calls(*(("silent", args) for args in ({"n": 1}, {"n": "a"}, {"n": "b"}, {}, None)))
    drafted = cli("draft", path, listing(), "-o", FILE).err
    assert "calls.jsonl:2: 2 calls of silent broke its input schema: n should be" in drafted
    findings = cli("traces", path, "--format", "json").json["findings"]
    assert [each["check"] for each in findings] == ["breaks-schema"] * 2


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ({"$ref": "#"}, "without end"),
        ({"type": 7}, "not valid"),
        ({"properties": {"a": {"pattern": "(?=a)"}}}, "backtracking"),
        ({"properties": {"a": {"pattern": "^(a+)+$"}}}, "fails its 'pattern'"),
        ({"patternProperties": {"^(a+)+$": {"type": "integer"}}}, "a should be of type integer"),
        ({"patternProperties": {"^(a+)+$": {}}, "additionalProperties": False}, "not allowed"),
        ({"patternProperties": {"^(a+)+$": {}}, "unevaluatedProperties": False}, "backtracking"),
        ({"allOf": [{"$schema": DRAFT_7, "patternProperties": {"^(a+)+$": {}}}]}, "backtracking"),
    ],
)
def test_a_troublesome_schema_ends_in_a_finding(listing, calls, schema, said):
    path = calls(("t", {"a": "a" * 50 + "!", "a" * 50 + "!": 1}))
    result = draft(standalone([]), "it", path, listing([{"name": "t", "inputSchema": schema}]))
    assert said in result.warnings[0].message


def test_a_remote_reference_is_never_fetched(listing, calls):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        schema = {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"}
        tools = listing([{"name": "t", "inputSchema": schema}])
        result = draft(standalone([]), "it", calls(("t", {})), tools)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "never fetched" in result.warnings[0].message


@pytest.mark.parametrize(
    "content", ["{", "[]", '{"error": {}}', "[{}]", "[" * 99 + "]" * 99, "[" * 9999], ids=range(6)
)
def test_a_bad_tool_list_is_refused_by_name(cli, write, content):
    run = cli("draft", "--mcp", write("bad.json", content))
    assert run.code == 2
    assert "bad.json" in run.err


def test_a_broken_or_newly_edited_file_is_not_replaced(write, listing):
    path = write("it.yaml", "department: it")
    result = draft(standalone([]), mcp=listing(), file=path)
    path.write_text("department: it\nowner: Someone")
    with pytest.raises(InputError, match="edited since"):
        result.save(path)
    path.write_text("sorces: {}")
    with pytest.raises(InputError, match="sorces"):
        draft(standalone([]), mcp=listing(), file=path)


def test_real_tool_lists_survive_the_file_with_their_schemas(shared, tmp_path):
    for path in (shared / "data/mcp-tools").glob("*.json"):
        reply = json.loads(path.read_text("utf-8"))
        tools = reply if isinstance(reply, list) else reply["result"]["tools"]
        (root := tmp_path / path.stem).mkdir()
        (root / "organization.yaml").write_text("version: 1")
        draft(standalone([]), "it", mcp=path).save(root / FILE)
        assert len((root / FILE).read_text().splitlines()) < 30 + 2 * len(tools)
        drafted = load_workspace(root).inventory.tools.values()
        assert {tool.short_name: tool.input_schema for tool in drafted} == {
            tool["name"]: tool["inputSchema"] for tool in tools
        }


def test_a_harnesss_own_bookkeeping_gets_no_sink(calls):
    result = draft(standalone([]), "it", calls(("ToolSearch", {}), ("TaskCreate", {})))
    assert (len(result.added["tools"]), result.added["sinks"]) == (2, ())
