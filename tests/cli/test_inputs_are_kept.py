"""Neither --force nor overwrite=True replaces a file that the same run reads."""

import json
import os
from pathlib import Path

import pytest

import threatmodel as tm
from threatmodel.core.errors import InputError

SHOP = """
sources: {mail: {written_by: stranger}}
sinks: {bank: {severity: high, tier: confirm}}
tools: {read_mail: {reads: mail}, pay: {writes: bank}}
agents: {clerk: {tools: [read_mail, pay]}}
"""
REFUSAL = "one of this run's inputs"


@pytest.fixture(autouse=True)
def shop(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("organization.yaml", "policies: [company.md]")
    write("policies/company.md", "```yaml\n- {id: a, match: {tool: x}, effect: ask}\n```\n")
    write("departments/shop.yaml", SHOP)
    write("accepted.yaml", "version: 1")
    write("c.yaml", "mode: enforce")
    write("traces/t.json", json.dumps({"session": "s", "agent": "clerk", "tool": "pay"}))


@pytest.mark.parametrize(
    "command",
    [
        "report -o policies/company.md",
        "report -o policies/absent/../company.md",
        "report -o traces/t.json",
        "check traces/t.json --save traces/t.json",
        "fixes -o organization.yaml",
        "fixes -o departments/shop.yaml",
        "fixes --candidate c.yaml -o c.yaml",
        "suggest --candidate c.yaml -o ./c.yaml",
        "convert departments/shop.yaml departments/shop.yaml",
    ],
)
def test_force_replaces_no_input(cli, command):
    target = Path(command.split()[-1]).resolve()
    before = target.read_bytes()
    run = cli(*command.split(), "--force")
    assert (run.code, REFUSAL in run.err, target.read_bytes()) == (2, True, before)


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize("file", ["accepted.yaml", "traces/t.json", "last.json"])
def test_an_input_is_known_under_any_name(cli, link, file):
    cli("check", "--save", "last.json")
    link(file, "report.html")
    assert REFUSAL in cli("report", "--earlier", "last.json", "-o", "report.html", "--force").err


def test_a_saved_result_is_renewed_and_an_unread_file_is_replaced(cli):
    cli("check", "--save", "last.json", "--date", "2030-01-01")
    cli("check", "--earlier", "last.json", "--save", "last.json", "--force", "--date", "2031-02-02")
    assert "2031-02-02" in Path("last.json").read_text(encoding="utf-8")
    assert cli("fixes", "--candidate", "c.yaml").code == 0
    assert cli("fixes", "-o", "c.yaml", "--force").code == 0


def test_a_draft_goes_into_no_other_file_of_the_workspace(cli):
    assert "not a department's file" in cli("draft", "-o", "organization.yaml").err
    with pytest.raises(InputError, match=REFUSAL):
        tm.load().draft("sales", "traces").save("departments/shop.yaml", overwrite=True)


def test_a_session_keeps_its_inputs_and_may_save_its_own_files_again():
    workspace = tm.load()
    for file in ("policies/company.md", "traces/t.json"):
        with pytest.raises(InputError, match=REFUSAL):
            workspace.report(file, overwrite=True)
    for _ in range(2):
        workspace.fixes().save("mine.yaml", overwrite=True)
        changed = workspace.with_candidate("mine.yaml")
    for further in (changed.fixes(), changed.suggest()):
        with pytest.raises(InputError, match=REFUSAL):
            further.save("mine.yaml", overwrite=True)
