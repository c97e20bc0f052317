import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from threatmodel.core.bundled import bundled
from threatmodel.core.notebook_steps import EXAMPLE_PREFIX
from threatmodel.workshop.lessons import Workshop
from threatmodel.workspace.example import create_empty, create_example

NOTEBOOKS = sorted(bundled("notebooks").glob("*.ipynb"))


def code_cells(notebook):
    cells = json.loads(notebook.read_bytes())["cells"]
    return [cell for cell in cells if cell["cell_type"] == "code"]


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda notebook: notebook.stem)
def test_notebooks_are_saved_without_outputs_and_have_short_cells(notebook):
    for cell in code_cells(notebook):
        assert (cell["outputs"], cell["execution_count"]) == ([], None)
        assert len(cell["source"]) <= 8


def test_the_seven_lessons_each_have_an_aim_and_together_take_ninety_minutes():
    lessons = [n.read_text(encoding="utf-8") for n in NOTEBOOKS if n.name[0] in "1234567"]

    assert ["**Aim:**" in text for text in lessons] == [True] * 7
    assert sum(int(re.search(r"Time:\*\* (\d+) minutes", text)[1]) for text in lessons) == 90


def test_every_link_leads_to_a_file_of_the_workspace(tmp_path):
    create_example(tmp_path)
    Workshop(tmp_path)  # The first cell of each lesson makes the participant's own folder.
    text = "".join(notebook.read_text(encoding="utf-8") for notebook in NOTEBOOKS)

    links = set(re.findall(r"\]\(([^)]+)\)", text))

    missing = {link for link in links if not (tmp_path / "notebooks" / link).exists()}
    assert not missing


def run(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, check=False, **options)
    report = (done.stdout + done.stderr).decode(errors="replace")
    assert done.returncode == 0, report
    return report


def nbval(workspace, notebooks, **options):
    files = [f"notebooks/{notebook.name}" for notebook in notebooks]
    report = run(
        "-m", "pytest", "--nbval-lax", "--nbval-current-env", *files, cwd=workspace, **options
    )
    assert f" {sum(len(code_cells(notebook)) for notebook in notebooks)} passed" in report


def test_every_cell_runs_from_an_installed_copy_beside_a_broken_department(tmp_path, write):
    target, workspace = tmp_path / "installed", tmp_path / "org"
    (temporary := tmp_path / "temporary").mkdir()
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")
    run(
        "-m",
        "pip",
        "install",
        *offline,
        "--no-compile",
        "--target",
        target,
        Path(__file__).parents[2],
    )
    installed = os.environ | {"PYTHONPATH": str(target), "TMPDIR": str(temporary)}
    run("-m", "threatmodel", "init", workspace, env=installed)
    write("org/departments/legal.yaml", "sources: [")
    Workshop(workspace)
    write("org/my-organization/departments/legal.yaml", "sources: [")
    write("org/my-organization/departments/hr.yaml", "sources: {cvs: {}}\nsinks: {pay: {}}")

    nbval(workspace, NOTEBOOKS, env=installed)

    assert "Example Co" in (workspace / "workshop-report.html").read_text(encoding="utf-8")
    # nbval kills each kernel, so only the next one can remove its copies of the example.
    makers = {each.name.partition("_")[0] for each in temporary.glob(f"{EXAMPLE_PREFIX}*")}
    assert len(makers) == 1


def test_the_working_notebook_runs_on_an_empty_workspace(tmp_path):
    create_empty(tmp_path)

    nbval(tmp_path, [bundled("notebooks") / "my-workspace.ipynb"])
