from pathlib import Path

import pytest


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def test_init_makes_a_whole_workspace_and_says_what_to_run(cli):
    run = cli("init", "new/Büro 1")

    assert run.code == 0
    assert {path.name for path in Path("new/Büro 1").iterdir()} == {
        "organization.yaml",
        "departments",
        "policies",
        "candidates",
        "traces",
        "tests",
        "templates",
        "receipts",
        "incidents",
        "notebooks",
    }
    assert "synthetic" in run.out
    assert "cd 'new/Büro 1'" in run.out.replace('"', "'")
    assert "threatmodel paths" in run.out


def test_json_lists_exactly_the_files_written(cli):
    listed = cli("init", "org", "--format", "json").json["files"]

    assert set(map(Path, listed)) == set(contents("org"))


def test_a_folder_with_other_files_keeps_them(cli, write):
    readme = write("README.md", "ours")

    assert cli("init", ".").code == 0
    assert readme.read_bytes() == b"ours"
    assert Path("organization.yaml").is_file()


@pytest.mark.parametrize(
    ("in_the_way", "message"),
    [
        ("org/organization.yaml", "is a workspace already"),
        ("org/policies/company.md", "company.md: exists already"),
        ("org/traces", "traces: is not a folder"),
        ("org", "org: is not a folder"),
    ],
)
def test_nothing_is_written_when_a_file_is_in_the_way(cli, write, tmp_path, in_the_way, message):
    ours = write(in_the_way, "ours")

    run = cli("init", "org")

    assert run.code == 2
    assert message in run.err
    assert contents(tmp_path) == {ours: b"ours"}


def test_a_folder_that_cannot_be_made_is_bad_input(cli, write):
    write("file", "")

    run = cli("init", "file/org")

    assert run.code == 2
    assert "cannot be written" in run.err
