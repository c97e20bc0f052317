"""What GitHub's code scanning requires, beyond the SARIF schema."""

from pathlib import Path

import pytest

from threatmodel.core.errors import Location
from threatmodel.core.findings import Finding
from threatmodel.verdict.exports import sarif
from threatmodel.workspace.example import create_example


def results(log):
    return log["runs"][0]["results"]


def fingerprints(log):
    return [each["partialFingerprints"]["primaryLocationLineHash"] for each in results(log)]


def uri(result):
    return result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]


@pytest.mark.parametrize(
    "command",
    [("check",), ("lint", "traces"), ("check", "traces", "--policy", "policies/company.md")],
)
def test_every_required_property_is_there(cli, tmp_path, command):
    create_example(tmp_path)
    log = cli(*command, "--format", "sarif").json
    assert log["$schema"].endswith("sarif-2.1.0.json")
    rules = log["runs"][0]["tool"]["driver"]["rules"]
    assert sorted({each["ruleId"] for each in results(log)}) == [each["id"] for each in rules] != []
    for rule in rules:
        for key in ("shortDescription", "fullDescription", "help"):
            assert 0 < len(rule[key]["text"]) <= 1024
    assert len(set(fingerprints(log))) == len(results(log))
    for result in results(log):
        assert Path(uri(result)).is_file()
        assert not Path(uri(result)).is_absolute()
        region = result["locations"][0]["physicalLocation"]["region"]
        assert region.keys() == {"startLine", "startColumn", "endLine", "endColumn"}


def test_fingerprints_differ_for_findings_that_are_alike_and_survive_moved_lines(cli, write):
    rules = "- {match: {tool: Bash}, effect: deny}\n" * 3
    lint = ("lint", "--policy", write("rules.yaml", rules), "--format", "sarif")
    before = fingerprints(cli(*lint).json)
    write("rules.yaml", f"# A comment.\n\n{rules}")
    assert fingerprints(cli(*lint).json) == before
    assert len(set(before)) == len(before) >= 3


def test_a_result_is_placed_where_code_scanning_can_show_it(write, tmp_path, monkeypatch):
    home, trace = write("repo/organization.yaml", "{}"), write("elsewhere/calls.jsonl", "")
    write("repo/my rules/real.md", "")
    monkeypatch.chdir(home.parent)
    Path("link.md").symlink_to("my rules/real.md")
    places = [None, Location(str(trace), 7), Location("set for this run"), Location("link.md")]
    findings = [Finding("tool-case", "low", "Something.", location=each) for each in places]
    found = results(sarif.findings_sarif(findings, Location("../repo/organization.yaml")))
    assert list(map(uri, found)) == ["organization.yaml"] * 3 + ["my%20rules/real.md"]
    assert "calls.jsonl:7" in found[1]["message"]["text"]


def test_past_the_limit_the_mildest_results_are_left_out_and_counted(monkeypatch):
    monkeypatch.setattr(sarif, "MAX_RESULTS", 2)
    findings = [Finding("tool-case", each, "Something.") for each in ("low", "medium", "high")]
    log = sarif.findings_sarif(findings, None)
    assert [each["level"] for each in results(log)] == ["error", "warning"]
    assert log["runs"][0]["properties"]["resultsLeftOut"] == 1
