import json
import tempfile
from pathlib import Path

import pytest
import yaml

from threatmodel.workspace.load import load_workspace

HARM = {"outcome": "Harm is done", "severity": "high", "tier": "confirm"}


def _department(name, body):
    """Fills in what a test does not care about: sources are a stranger's, sinks need an ask."""
    body = yaml.safe_load(body) if isinstance(body, str) else dict(body)
    for kind, usual in (("sources", {"written_by": "stranger"}), ("sinks", HARM)):
        entries = body.get(kind, {})
        entries = dict.fromkeys(entries) if isinstance(entries, list) else entries
        body[kind] = {key: usual | (stated or {}) for key, stated in entries.items()}
    return {"department": name, **body}


@pytest.fixture(scope="session")
def company(tmp_path_factory):
    """Writes and loads a workspace: the organization's keys, then each department's, as YAML."""
    parent = tmp_path_factory.mktemp("companies")

    def build(organization="{}", /, **departments):
        root = Path(tempfile.mkdtemp(dir=parent))
        top = yaml.safe_load(organization) if isinstance(organization, str) else organization
        files = {"organization.yaml": {"version": 1, "organization": "Test Co", **top}}
        files["organization.yaml"]["control"] = {"sees_arguments": True, **top.get("control", {})}
        files |= {f"departments/{n}.yaml": _department(n, b) for n, b in departments.items()}
        (root / "departments").mkdir()
        for name, content in files.items():
            (root / name).write_text(json.dumps(content), encoding="utf-8")
        return load_workspace(root)

    return build
