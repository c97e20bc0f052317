import pytest

from threatmodel.core.errors import InputError
from threatmodel.workspace.load import load_workspace


@pytest.fixture
def load(write, tmp_path, monkeypatch):
    """Loads a workspace made of the given departments, each the text of its YAML file."""
    monkeypatch.chdir(tmp_path)

    def load(organization="version: 1", **departments):
        write("organization.yaml", organization)
        for name, text in departments.items():
            write(f"departments/{name}.yaml", text)
        return load_workspace(".")

    return load


@pytest.fixture
def errors(load):
    """The messages with which such a workspace is refused."""

    def errors(organization="", **departments):
        with pytest.raises(InputError) as raised:
            load(organization, **departments)
        return [str(problem).replace("\\", "/") for problem in raised.value.problems]

    return errors
