import pytest

from threatmodel import read_receipt
from threatmodel.core.bundled import bundled


@pytest.fixture(autouse=True)
def no_programs(monkeypatch):
    monkeypatch.setenv("PATH", "")


def test_without_opencode_it_says_how_to_get_it(cli, project):
    ran = cli("canary", project(), "--protect", "protected")

    assert ran.code == 2
    assert "npm install --global opencode-ai@" in ran.err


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
