import json

import pytest

from threatmodel.canary.engine import Engine
from threatmodel.policy.evaluate import decide_call


@pytest.fixture
def project(tmp_path, write):
    """Makes a repository from a configuration, a plugin and other files."""

    def make(settings=None, plugin=None, files=None):
        (tmp_path / "project" / ".git").mkdir(parents=True)
        if settings is not None:
            text = settings if isinstance(settings, str) else json.dumps(settings)
            write("project/opencode.json", text)
        if plugin:
            write("project/.opencode/plugins/guard.js", plugin)
        for name, content in (files or {}).items():
            write(f"project/{name}", content)
        return tmp_path / "project"

    return make


@pytest.fixture
def canary(opencode, cli):
    def run(folder, *more):
        given = ("--harness", "opencode", "--protect", "protected", "--timeout", "400")
        given += ("--program", opencode)
        return cli("canary", folder, *given, "--format", "json", *more)

    return run


def engine_of(ruleset, taint_sources):
    return Engine(lambda call: decide_call(ruleset, call), ruleset.mode, taint_sources)
