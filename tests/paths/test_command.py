import json

import pytest

import threatmodel as tm
from threatmodel.paths.json_stream import as_json_text
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.workspace.example import create_example
from threatmodel.workspace.load import load_workspace


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paths") / "example"
    create_example(folder)
    return folder


def test_json_has_a_pair_a_row_and_a_witness_on_every_open_call(cli, example):
    run = cli("paths", "-w", example, "--format", "json")
    assert (run.code, run.json) == (0, tm.load(example).paths().to_json())
    assert len({(row["source"], row["sink"]) for row in run.json}) == len(run.json)
    assert {"source", "sink", "severity", "gate", "gate_now", "steps"} <= run.json[0].keys()
    assert {"open", "ask"} <= {row["gate"] for row in run.json}
    calls = [step for row in run.json for step in row["steps"] if "tool" in step]
    assert all({"agent", "provenance"} <= step.keys() for step in calls)
    assert all(("witness" in step) == (step["gate"] == "open") for step in calls)


def test_text_tells_the_worst_outcome_and_the_assumptions(cli, example):
    text = " ".join(cli("paths", "-w", example).out.split())
    assert find_paths(load_workspace(example)).pairs[0].sentence in text
    assert "obeys it" in text


@pytest.mark.parametrize(("name", "mark"), [("out.html", "<html"), ("out.svg", "<svg")])
def test_the_picture_is_saved_but_never_over_a_file(cli, example, tmp_path, name, mark):
    assert cli("paths", "-w", example, "-o", name).code == 0
    assert mark in (tmp_path / name).read_text(encoding="utf-8")
    assert cli("paths", "-w", example, "-o", name).code == 2
    assert cli("paths", "-w", example, "-o", name, "--force").code == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--scope", "procurment"], "'procurement'"),
        (["-o", "out.pdf"], ".html or .svg"),
        (["-o", "out.svg", "--focus", "it.server"], "'it.servers'"),
        (["--focus", "it"], "-o FILE"),
        (["--assume", "luck"], "taint-missed"),
    ],
)
def test_bad_input_exits_2(cli, example, flags, message):
    run = cli("paths", "-w", example, *flags)
    assert (run.code, run.out) == (2, "")
    assert message in run.err


def test_without_a_workspace_there_is_no_reassuring_empty_list(cli):
    run = cli("paths", "--format", "json")
    assert (run.code, run.out) == (2, "")


def test_an_outcome_stays_text_in_a_notebook(company):
    shop = """
    sources: [mail]
    sinks: {bank: {outcome: <b>Gone</b>}}
    agents: {clerk: {prompt_reads: [mail], answer_reaches: [bank]}}
    """
    html = find_paths(company(shop=shop))._repr_html_()
    assert "&lt;b&gt;Gone" in html
    assert "<b>Gone" not in html


def test_assume_reranks_the_paths(cli, example):
    run = cli("paths", "-w", example, "--assume", "asks-approved", "--format", "json")
    assert "ask" not in {row["gate"] for row in run.json}


def test_the_ladder_is_a_list_of_findings(cli, example):
    findings = cli("paths", "-w", example, "--ladder", "--format", "json").json
    assert "sink-below-tier" in {finding["check"] for finding in findings}
    assert "sink-below-tier" in cli("paths", "-w", example, "--ladder").out


def test_json_masks_a_credential_wherever_an_outcome_shows(company):
    token = "ghp_" + "Fake0" * 7 + "a"
    shop = f"""
    sources: [mail]
    sinks: {{bank: {{outcome: {token} leaks}}}}
    agents: {{clerk: {{prompt_reads: [mail], answer_reaches: [bank]}}}}
    """
    (row,) = json.loads("".join(as_json_text(find_paths(company(shop=shop)))))
    assert row["outcome"].endswith("[masked] leaks")
    assert token not in row["sentence"]


def test_a_scopes_picture_opens_on_its_department(cli, example, tmp_path):
    for name, flags in (("scope.svg", []), ("focus.svg", ["--focus", "hr"])):
        assert cli("paths", "-w", example, "--scope", "hr", "-o", name, *flags).code == 0
    assert (tmp_path / "scope.svg").read_bytes() == (tmp_path / "focus.svg").read_bytes()
