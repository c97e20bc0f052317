import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.small_policies import alone, office, rule
from threatmodel.core.errors import InputError
from threatmodel.policy.documents import parse_markdown
from threatmodel.review.export.engine import export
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
