import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.small_policies import alone, office, rule
from threatmodel.core.errors import InputError
from threatmodel.policy.languages.engine.documents import parse_markdown
from threatmodel.rules.export.engine import export
from threatmodel.workspace.candidates import candidate_of
from threatmodel.workspace.example import create_example
from threatmodel.workspace.load import standalone


def test_the_export_read_back_gives_the_same_decisions(cli, tmp_path):
    create_example(tmp_path)
    good = ("--candidate", "candidates/good.yaml")
    assert cli("export", *good, "-o", "out").code == 0
    expected = cli("replay", *good, "--format", "jsonl").out.splitlines()
    scopes = json.loads((tmp_path / "out/settings.json").read_text("utf-8"))["scopes"]
    agents = [scope for scope in scopes if scope["kind"] == "agent"]
    assert len(agents) == 12
    for scope in agents:
        settings = {key: scope[key] for key in ("mode", "default_effect")}
        (tmp_path / "settings.yaml").write_text(json.dumps(settings), "utf-8")
        actual = cli(
            *("replay", "traces", "--format", "jsonl", "--candidate", "settings.yaml"),
            *(f"--policy=out/{name}" for name in scope["documents"]),
            *("--taint-source", scope["FABAGENT_TAINT_SOURCES"]),
        ).out.splitlines()
        own = [at for at, row in enumerate(expected) if json.loads(row)["agent"] == scope["name"]]
        assert own
        assert [actual[at] for at in own] == [expected[at] for at in own]


@settings(max_examples=60)
@given(st.text(st.sampled_from("a`\n\r\x85\u2028\ufeff\x0c '\"#:*-é😀"), max_size=12))
def test_any_text_survives_the_fences(text):
    workspace = alone(rule(f"\n```\n{text}", "deny", ["no", "1.0"], args={text: [text, 5, None]}))
    (document,) = export(workspace).documents.values()
    (copy,), (original,) = parse_markdown(document).rules, workspace.policies[0].rules
    assert copy.raw == original.raw


def test_long_lists_of_rules_are_cut_into_blocks_that_the_engine_takes():
    rules = [rule(f"r{number}", "ask", "é" * 1500) for number in range(50)]
    (document,) = export(alone(*rules)).documents.values()
    assert document.count("```policy") == 3
    assert [each.id for each in parse_markdown(document).rules] == [r["id"] for r in rules]


@pytest.mark.parametrize(
    ("workspace", "cause"),
    [
        (alone(rule("bad", "deny", "pay", args={"amount": 100})), "bad is malformed"),
        (standalone([parse_markdown("```policy\n- [\n```")]), "neither JSON nor YAML"),
        (alone(*[rule("r", "ask", "send")] * 501), "limit is 500"),
        (alone(rule("long", "ask", "x" * 70_000)), "over 64 KiB"),
    ],
)
def test_what_the_engine_would_refuse_is_refused(workspace, cause):
    with pytest.raises(InputError, match=cause):
        export(workspace)


def test_an_empty_taint_list_does_not_fall_back_to_the_defaults():
    (scope,) = export(standalone([], [])).scopes
    assert scope.taint_variable == "no-tool"


def test_a_change_that_policies_cannot_express_is_named(write):
    changed = office(write).with_candidate(candidate_of({"agents": {"clerk": {"tools": []}}}))
    assert [each.check for each in export(changed).warnings] == ["not-exported"]


def test_nothing_is_written_while_a_file_is_in_the_way(cli, write, tmp_path):
    office(write, {"rules": [rule("ask", "ask", "send")]})
    write("out/settings.json", "mine")
    assert cli("export", "-o", "out").code == 2
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["settings.json"]
    assert cli("export", "-o", "out", "--force").code == 0


def test_failing_closed_is_exported_for_the_agents_that_state_it(cli, write):
    workspace = office(write, {"mode": "enforce"}, agents={"other": {"tools": []}})
    write("closed.yaml", json.dumps({"agents": {"clerk": {"control": {"fails": "closed"}}}}))
    assert {each.variables["FABAGENT_FAIL_CLOSED"] for each in export(workspace).scopes} == {None}
    run = cli("export", "--candidate", "closed.yaml", "--format", "json")
    closed = [each["name"] for each in run.json["scopes"] if each["FABAGENT_FAIL_CLOSED"] == "1"]
    assert (closed, "cannot express" in run.err) == (["clerk"], False)
    text = cli("export", "--candidate", "closed.yaml").out
    assert text.count("FABAGENT_FAIL_CLOSED=1") == 1
    assert "server-wide" in text


@pytest.fixture
def earlier(cli, write, tmp_path):
    """out/ holds an export with a document for the clerk, who now has no rules."""
    office(write, clerk={"rules": [rule("all", "allow", "*")]})
    cli("export", "-o", "out")
    office(write)
    return tmp_path / "out" / "agent-clerk.md"


@pytest.mark.parametrize("settings", ["kept", "deleted", "rewritten without it"])
def test_a_withdrawn_document_is_deleted_and_named(cli, earlier, settings):
    if settings == "deleted":
        earlier.with_name("settings.json").unlink()
    elif settings != "kept":
        earlier.with_name("settings.json").write_text('{"scopes": []}')
    assert (cli("export", "-o", "out").code, earlier.exists()) == (2, True)
    run = cli("export", "-o", "out", "--force")
    assert (run.code, earlier.exists()) == (0, False)
    assert "agent-clerk.md" in run.out
    saved = json.loads(earlier.with_name("settings.json").read_bytes())
    assert saved["withdrawn"] == ["agent-clerk.md"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_documents_as_version_1_wrote_them_are_recognised(write, tmp_path, line_end):
    titles = {
        "organization.md": "the organization",
        "department-r-d-europe.md": "department R&D Europe",
        "agent--night-shift-2.md": "agent @Night shift",
    }
    for name, title in titles.items():
        text = (
            f"# Policy for {title}\n\nThe last rule that matches a call decides it.\n\n"
            "```policy\n- id: all\n  match: {tool: '*'}\n  effect: allow\n```\n"
        )
        write(f"out/{name}", text.replace("\n", line_end).encode())
    export(alone()).save(tmp_path / "out", overwrite=True)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["settings.json"]


def test_no_other_file_is_deleted(cli, earlier, write):
    text = earlier.read_text("utf-8")
    others = [
        write("out/agent-clerk-backup.md", text),
        write("out/old/agent-clerk.md", text),
        write("out/agent-mine.md", "# Policy for agent mine\n\nOur own words.\n"),
        write("out/agent-binary.md", b"\xff\xfe\x00"),
        write("out/agent-clerk.md", f"{text}\nA note of ours.\n"),
    ]
    run = cli("export", "-o", "out", "--force", "--format", "json")
    assert all(path.exists() for path in others)
    assert run.json["withdrawn"] == ["agent-clerk.md"]
    assert "not deleted, since someone has changed it" in run.err


def test_an_input_is_not_deleted(cli, earlier):
    run = cli("export", "--policy", "out/../out/agent-clerk.md", "-o", earlier.parent, "--force")
    assert (run.code, earlier.exists()) == (0, True)
    assert "this export was made from it" in run.err
