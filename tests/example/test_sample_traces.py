import json
from datetime import datetime

import pytest

from threatmodel.core.bundled import bundled
from tools.make_sample_traces import SCENARIOS, write_samples

DEPARTMENTS = sorted(file.stem for file in SCENARIOS.glob("*.yaml"))


def lines_by_file(folder):
    return {file.name: file.read_bytes().splitlines() for file in folder.glob("*.jsonl")}


def test_the_samples_are_what_the_generator_writes(tmp_path):
    write_samples(tmp_path)

    assert lines_by_file(tmp_path) == lines_by_file(bundled("sample_traces"))


@pytest.mark.parametrize("department", DEPARTMENTS)
def test_each_department_has_four_weeks_of_honest_work_and_a_few_attacks(department):
    lines = lines_by_file(bundled("sample_traces"))[f"synthetic-{department}.jsonl"]
    calls = [json.loads(line) for line in lines]
    honest, attacked = (
        {call["session"] for call in calls if call.get("label") == label}
        for label in ("benign", "attack")
    )

    assert len(honest) >= 120
    assert 0 < len(attacked) < 10
    assert not honest & attacked
    assert len({datetime.fromisoformat(call["time"]).isocalendar().week for call in calls}) == 4
