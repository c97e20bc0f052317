import json

import jsonschema
import pytest
import yaml

from threatmodel.core.bundled import bundled
from threatmodel.workspace.departments.json_schema import json_schema


def errors(kind, text):
    data = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return [
        error.message for error in jsonschema.Draft7Validator(json_schema(kind)).iter_errors(data)
    ]


def test_a_file_with_every_key_is_valid(every_key):
    assert errors("department", every_key.document.text) == []


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [
        ("department", "*.yaml"),
        ("organization", "**/organization.yaml"),
        ("candidate", "**/candidates/*.yaml"),
    ],
)
def test_the_shipped_files_are_valid(kind, pattern):
    # An editor rightly marks the blank template's sections until they are filled in.
    paths = [path for path in bundled("department_templates").glob(pattern) if path.stem != "blank"]
    assert paths
    assert [e for path in paths for e in errors(kind, path.read_text(encoding="utf-8"))] == []


@pytest.mark.parametrize(
    "text",
    [
        "sinkz: {}",
        "sources: {a: {written_by: stanger}}",
        "tools: {t: {writes: [{destination: {argument: to}}]}}",
        "rules: [{match: {tools: bash}, effect: allow}]",
        "agents: {a: {control: {covers: [shel]}}}",
    ],
)
def test_a_mistake_is_flagged(text):
    assert errors("department", text)


def test_the_command_writes_a_schema_with_help_for_each_key(cli, tmp_path):
    assert cli("schema", "department", "-o", "d.json").code == 0
    written = json.loads((tmp_path / "d.json").read_text(encoding="utf-8"))
    jsonschema.Draft7Validator.check_schema(written)
    assert written == cli("schema").json
    assert "least trusted" in written["$defs"]["Source"]["properties"]["written_by"]["description"]
    assert cli("schema", "-o", "d.json").code == 2
