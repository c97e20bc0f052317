"""What Windows does to folders, files and output, as far as another system can show it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import threatmodel as tm
from threatmodel.widgets.bench.user_files import file_in
from threatmodel.workshop.guide import Guide

AWKWARD = "OneDrive - R&D (Zoë's) 会社"


def test_a_workspace_saved_on_windows_gives_the_same_answers(tmp_path):
    tm.create_workspace(tmp_path / "plain")
    root = Path(shutil.copytree(tmp_path / "plain", tmp_path / AWKWARD))
    settings = root / "organization.yaml"
    text = settings.read_text("utf-8")
    assert "company.md" in text
    settings.write_text(text.replace("company.md", r".\policies\company.md"), "utf-8")
    for file in (settings, *root.glob("departments/*"), *root.glob("policies/*")):
        file.write_bytes(file.read_text("utf-8").replace("\n", "\r\n").encode("utf-8-sig"))
    for litter in ("desktop.ini", "Thumbs.db", "~$finance.xlsx"):
        (root / "departments" / litter).write_bytes(b"\xff\xfe")

    workspace = tm.load(root)

    assert workspace.paths().to_json() == tm.load(tmp_path / "plain").paths().to_json()
    assert workspace.warnings == ()
    assert AWKWARD in repr(Guide(root).report())


def test_the_launcher_runs_from_such_a_folder_with_its_output_in_a_code_page(tmp_path):
    (checkout := tmp_path / AWKWARD).mkdir()
    script = (Path(__file__).parents[2] / "run.py").read_text("utf-8")
    # This environment stands in for the one that it would install.
    ready = "install = lambda: None\nPYTHON = sys.executable\nif __name__"
    (checkout / "run.py").write_text(script.replace("if __name__", ready), "utf-8")

    done = subprocess.run(
        [sys.executable, "run.py"],
        cwd=checkout,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="cp1252",
    )

    assert done.returncode == 0, done.stderr
    assert f"run: .venv{os.sep}" in done.stdout
    assert (checkout / "example/paths.html").exists()


@pytest.mark.parametrize("name", ["aux", "CON.xlsx", "com1", r"..\up", "C:file"])
def test_a_name_that_is_no_plain_file_on_windows_is_refused_everywhere(tmp_path, name):
    with pytest.raises(tm.InputError):
        file_in(tmp_path, name)
    assert file_in(tmp_path, "controlling", ".yaml").name == "controlling.yaml"
