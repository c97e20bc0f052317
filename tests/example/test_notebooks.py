import json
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
