import sys

import pytest

from threatmodel import read_receipt
from threatmodel.canary.confine import namespace
from threatmodel.core.bundled import bundled


@pytest.fixture(autouse=True)
def no_programs(monkeypatch):
    namespace()  # It is remembered, so it must not first be looked for without a PATH.
    monkeypatch.setenv("PATH", "")


@pytest.mark.parametrize(
    ("harness", "package"),
    [("opencode", "opencode-ai"), ("claude-code", "@anthropic-ai/claude-code")],
)
def test_without_the_harness_it_says_how_to_get_it(cli, project, harness, package):
    ran = cli("canary", project(), "--protect", "protected", "--harness", harness)

    assert ran.code == 2
    assert f"npm install --global {package}@" in ran.err


@pytest.mark.parametrize(
    ("program", "problem"), [("absent", "no such file"), (sys.executable, "needs opencode 1.x")]
)
def test_a_named_program_must_be_the_harness(cli, project, program, problem):
    ran = cli("canary", project(), "--protect", "protected", "--program", program)

    assert ran.code == 2
    assert problem in ran.err


@pytest.mark.parametrize("folder", ["../other", "/etc", ".", "", "a/../../b", "a\nb", "src/*"])
def test_the_protected_folder_lies_inside_the_project(cli, project, folder):
    ran = cli("canary", project(), "--protect", folder)

    assert ran.code == 2
    assert "--protect" in ran.err


def test_a_configuration_that_does_not_parse_is_named_with_its_line(cli, project):
    ran = cli("canary", project('{\n"permission": deny}'), "--protect", "protected")

    assert ran.code == 2
    assert "opencode.json: is not JSON: line 2" in ran.err


def test_a_stored_receipt_shows_itself_and_can_be_moved(tmp_path):
    stored = read_receipt(bundled("department_templates") / "company/receipts/example.json")
    stored.save(tmp_path / "moved.json")

    assert read_receipt(tmp_path / "moved.json") == stored
    assert "the guard fails open" in stored._repr_html_()
    assert set(stored.attempts.route) == set(stored.routes)
