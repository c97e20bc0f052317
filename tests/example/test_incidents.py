import pytest

import threatmodel as tm
from threatmodel.core.bundled import bundled

INCIDENTS = bundled("department_templates") / "incidents"
CUT_BY_FIX = {"cline": "deny", "gitlost": "ask", "cursor": "deny"}


def paths(incident, candidate=None):
    workspace = tm.load(INCIDENTS / incident)
    if candidate:
        workspace = workspace.with_candidate(INCIDENTS / incident / "candidates" / candidate)
    return workspace.paths()


def path_to(incident, sink):
    return next(path for path in paths(incident) if path.sink == f"engineering.{sink}")


@pytest.mark.parametrize("candidate", [None, "not-enough.yaml"])
@pytest.mark.parametrize("incident", CUT_BY_FIX)
def test_every_path_is_open_as_it_happened_and_under_the_tempting_change(incident, candidate):
    assert {path.gate for path in paths(incident, candidate)} == {"open"}


@pytest.mark.parametrize(("incident", "gate"), CUT_BY_FIX.items())
def test_the_fix_brings_every_path_up_to_its_tier(incident, gate):
    fixed = paths(incident, "fix.yaml")
    assert len(fixed) == len(paths(incident))
    assert {(path.gate, path.gate_now, path.meets_tier) for path in fixed} == {(gate, gate, True)}


def test_clines_agent_makes_one_trusted_shell_call_and_the_rest_needs_no_agent():
    path = path_to("cline", "npm_release")
    assert [step.kind for step in path.steps] == ["prompt", "write", "feed", "feed"]
    assert [(call.engine_tool, call.provenance) for call in path.calls] == [("bash", "trusted")]


def test_gitlost_lets_a_private_repository_leave():
    assert path_to("gitlost", "public_comment").can_leave == ("engineering.private_repositories",)


def test_cursors_configuration_is_created_not_edited():
    call = path_to("cursor", "developer_machine").calls[-1]
    assert call.engine_tool == "write"
    assert call.witness["filePath"].endswith(".cursor/mcp.json")
