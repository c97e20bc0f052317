"""`apply` makes a candidate the workspace's own."""

import json
import re
from pathlib import Path

import pytest
import yaml

import threatmodel as tm


def answers(workspace):
    gates = [(path.source, path.sink, path.gate) for path in workspace.paths()]
    return gates, workspace.replay().summary()


def test_the_workspace_then_answers_as_it_did_with_the_candidate(tmp_path, cli):
    tm.create_workspace(tmp_path)
    candidate, top = tmp_path / "candidates/good.yaml", tmp_path / "organization.yaml"
    top.write_text(f"# Agreed in March\n{top.read_text()}")
    today, wanted = answers(tm.load(tmp_path)), answers(tm.load(tmp_path).with_candidate(candidate))
    assert today != wanted

    shown = cli("apply", candidate, "-w", tmp_path, "--dry-run")
    assert (shown.code, "+" in shown.out) == (0, True)
    assert answers(tm.load(tmp_path)) == today

    assert cli("apply", candidate, "-w", tmp_path).code == 0
    assert answers(tm.load(tmp_path)) == wanted
    assert top.read_text().startswith("# Agreed in March")
    assert not (tmp_path / ".threatmodel").exists()


def test_the_workflow_in_the_docs_turns_green(tmp_path, cli):
    page = (Path(__file__).parents[2] / "docs/verdict.md").read_text()
    workflow = yaml.safe_load(re.search(r"```yaml\n(name: .*?)```", page, re.DOTALL)[1])
    lines = [step.get("run", "").partition(">>")[0] for step in workflow["jobs"]["gate"]["steps"]]
    steps = [line.split()[1:] for line in lines if line.startswith("threatmodel ")]
    tm.create_workspace(tmp_path)
    assert [cli(*step, "-w", tmp_path).code for step in steps][-1] == 1
    assert cli("apply", tmp_path / "candidates/good.yaml", "-w", tmp_path).code == 0
    assert [cli(*step, "-w", tmp_path).code for step in steps] == [0, 0, 0]


SETTINGS = json.dumps({"permissions": {"deny": ["Bash"]}}, indent=2) + "\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("settings.json", SETTINGS),
        ("safer.yaml", yaml.safe_dump({"documents": {"settings.json": SETTINGS}})),
    ],
)
def test_a_harnesss_settings_are_applied(tmp_path, cli, name, text):
    tm.create_workspace(tmp_path, empty=True)
    (tmp_path / "policies").mkdir(exist_ok=True)
    (settings := tmp_path / "policies/settings.json").write_text('{"permissions": {"allow": []}}')
    (tmp_path / "organization.yaml").write_text("policies: [settings.json]\n")
    (tmp_path / name).write_text(text)
    assert cli("apply", tmp_path / name, "-w", tmp_path).code == 0
    assert settings.read_text() == SETTINGS
