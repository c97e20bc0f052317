import json
import re
import subprocess
import sys

import pytest

from threatmodel.core.bundled import bundled
from threatmodel.workspace.example import create_example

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
    text = "".join(notebook.read_text(encoding="utf-8") for notebook in NOTEBOOKS)

    links = set(re.findall(r"\]\(([^)]+)\)", text))

    missing = {link for link in links if not (tmp_path / "notebooks" / link).exists()}
    assert missing == {"../workshop-report.html"}  # The cell below this link writes it.


def test_every_cell_runs_in_a_new_workspace(tmp_path):
    create_example(tmp_path)

    run = subprocess.run(
        [sys.executable, "-m", "pytest", "--nbval-lax", "--nbval-current-env", "notebooks"],
        cwd=tmp_path,
        capture_output=True,
        check=False,
    )

    report = run.stdout.decode(errors="replace")
    assert run.returncode == 0, report
    assert f" {sum(len(code_cells(notebook)) for notebook in NOTEBOOKS)} passed" in report
