"""Each exercise as its notebook states it: the notebook's own cells, with an answer typed in."""

import contextlib
import json
import re

import pytest

from threatmodel.workspace.example import create_example

RENT_TO_LAST = r"(- \{id: rent.*\n)(- \{id: thief.*\n)(- \{id: payments.*\n)"
SETTINGS = 'runs="plugin", fails="open"'
BLANK = r"\?"

# For each notebook: what to replace in the exercise, right answers, and wrong ones.
ANSWERS = {
    1: (BLANK, ["add-comment", " Add-Comment "], ["read-issue", "add-comment, read-file", ""]),
    2: (
        BLANK,
        ["read_application, read_question", "hr.read_question and hr.read_application"],
        ["read_application", "read_application, read_question, search_handbook"],
    ),
    3: (BLANK, ["it.passwords", "passwords"], ["it.second_factor", "it.ticket_notes"]),
    4: (BLANK, ["confirm-every-order"], ["confirm-mail"]),
    5: (RENT_TO_LAST, [r"\3\1\2", r"\3\2\1"], [r"\1\3\2", r"\3\2", r"\3\1- {id: \n", "", "words"]),
    6: (
        SETTINGS,
        ['runs="server", fails="closed"'],
        ['runs="server", fails="open"', 'runs="plugin", fails="closed"', 'runs="x", fails="y"'],
    ),
    7: (BLANK, ["IT"], ["finance", "hr", "organization", "it, finance"]),
}


@pytest.mark.parametrize("number", ANSWERS)
def test_only_a_right_answer_passes_and_the_rest_get_a_hint(number, tmp_path, monkeypatch, write):
    create_example(tmp_path)
    write("departments/neighbours_mistake.yaml", "sources: [")
    monkeypatch.syspath_prepend(tmp_path / "notebooks")
    cells = json.loads(next(tmp_path.glob(f"notebooks/{number}-*")).read_bytes())["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    (exercise,) = [cell for cell in code if re.search(r"^check_", cell, re.MULTILINE)]
    pattern, right, wrong = ANSWERS[number]

    def run(cell):
        *before, last = cell.splitlines()
        exec("\n".join(before), names)
        return eval(last, names)

    names = {}
    with contextlib.chdir(tmp_path / "notebooks"):
        for cell in code[: code.index(exercise)]:
            if re.search(r"^\w+ = ", cell, re.MULTILINE):
                exec(cell, names)

        for answer in right:
            assert repr(run(re.sub(pattern, answer, exercise))).startswith("Right."), answer
        for cell in [exercise, *(re.sub(pattern, answer, exercise) for answer in wrong)]:
            feedback = run(cell)
            assert repr(feedback).startswith("Not yet."), cell
            assert "Hint:" in feedback.text
