"""What every result promises, and that the commands print the same results as Python gives."""

import json
import pkgutil
import subprocess
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pandas as pd
import pytest

import threatmodel as tm
from tests import test_every_output
from tests.test_every_output import DEPARTMENT, SESSION, assert_safe, kinds_below, texts_of
from threatmodel.core.findings import distinct
from threatmodel.render.result import Result

workspace = test_every_output.workspace

MODULES = [
    each.name
    for each in pkgutil.walk_packages(tm.__path__, "threatmodel.")
    if each.name != "threatmodel.__main__"
]
LOOSER = ["--candidate", "looser.yaml"]
DAY = "2027-01-31"

# Each kind of result: how Python asks for it, and the command that prints it.
RESULTS = {
    "Inventories": (lambda w: w.inventory(), ["inventory"]),
    "Replay": (lambda w: w.replay(), ["replay"]),
    "Paths": (lambda w: w.paths(), ["paths"]),
    "Ladder": (lambda w: w.ladder(), ["paths", "--ladder"]),
    "Check": (lambda w: w.check(date=DAY), ["check", "--date", DAY]),
    "Fixes": (lambda w: w.fixes(), ["fixes"]),
    "Mechanisms": (lambda w: w.mechanisms(), ["mechanisms"]),
    "Runtimes": (lambda w: tm.runtime_matrix(), ["runtimes"]),
    "Diff": (lambda w: w.diff("looser.yaml"), ["diff", *LOOSER]),
    "Diffs": (lambda w: w.compare(["looser.yaml"] * 2), ["diff", *LOOSER, *LOOSER]),
    "Timeline": (lambda w: w.explain_session(SESSION), ["explain", "--session", SESSION]),
    "Explanation": (
        lambda w: w.explain_session(SESSION, 2),
        ["explain", "--session", SESSION, "--call", "2"],
    ),
    "Lint": (lambda w: w.lint(), ["lint"]),
    "TestRun": (lambda w: w.test(), ["test"]),
    "Suggestion": (lambda w: w.suggest(), ["suggest"]),
    "SuggestedSettings": (
        lambda w: w.suggest(),
        ["suggest"],
    ),
    "Export": (lambda w: w.export(), ["export"]),
    "NativeExport": (lambda w: w.export("opencode"), ["export", "--to", "opencode"]),
    "Traces": (lambda w: w.traces(), ["traces"]),
    "Flows": (lambda w: w.flows(), ["flows"]),
    "Comparison": (lambda w: w.disagreements(), ["disagreements"]),
    "Budget": (lambda w: w.traces().budget(1), ["budget", "--max-calls", "1"]),
    "Egress": (lambda w: w.egress(allow=["b.example"]), ["egress", "--allow", "b.example"]),
    "Draft": (lambda w: w.draft("new", "traces"), ["draft", "traces", "--department", "new"]),
    "Canary": (
        lambda w: tm.read_receipt("receipt.json"),
        ["canary", "project", "--protect", "protected"],
    ),
}


def test_no_kind_of_result_is_left_out():
    for name in MODULES:
        import_module(name)
    ours = (kind for kind in kinds_below(Result) if kind.__module__.startswith("threatmodel."))
    assert sorted(kind.__name__ for kind in ours if not kind.__subclasses__()) == sorted(RESULTS)


@pytest.fixture
def receipt(tmp_path_factory, monkeypatch, write):
    """The example's receipt, which the canary command also gets in place of a harness's run."""
    example = tmp_path_factory.mktemp("example")
    tm.create_workspace(example)
    file = write("receipt.json", (example / "receipts/example.json").read_bytes())
    made = tm.read_receipt(file).receipt
    monkeypatch.setattr("threatmodel.canary.experiment.run_canary", lambda *_, **__: made)


@pytest.mark.parametrize("kind", RESULTS)
def test_a_result_keeps_the_contract(workspace, cli, write, request, kind):
    write("looser.yaml", "remove_rules: [strange, known-key]")
    if kind == "Canary":
        request.getfixturevalue("receipt")
    if kind == "SuggestedSettings":
        write("policies/settings.json", Path("settings.json").read_text("utf-8"))
        write("organization.yaml", "version: 1\npolicies: [settings.json]\n")
        write("departments/it.yaml", DEPARTMENT.partition("rules:")[0])
        workspace = tm.load(".")
    ask, command = RESULTS[kind]
    result = ask(workspace)
    assert type(result).__name__ == kind

    run = cli(*command, "--format", "json")
    data = json.dumps(result.to_json())
    assert json.loads(data) == run.json
    assert_safe(data, "to_json")

    assert result.warnings == distinct(result.warnings)
    warned = [line for line in run.err.splitlines() if line.lower().startswith("warning: ")]
    assert len(result.warnings) <= len(warned) == len(set(warned))

    brief = result.brief()
    assert 0 < len(brief.blocks()) <= len(result.blocks())
    assert brief.warnings == result.warnings
    assert_safe(repr(brief), "brief")

    assert isinstance(result.table, pd.DataFrame)
    assert_safe(result.table.to_string(), "table")


@pytest.mark.parametrize(
    ("command", "kept", "left_out"),
    [
        ("inventory", "Gaps", "What its agents read"),
        ("replay", "By rule", "By tool"),
        ("paths", "The worst outcomes", "Assumptions"),
    ],
)
def test_brief_keeps_the_worst_and_says_that_there_is_more(workspace, cli, command, kept, left_out):
    whole, brief = cli(command).out, cli(command, "--brief").out
    assert left_out in whole
    assert left_out not in brief
    assert kept in brief
    assert brief.count("Leave out --brief") == 1


@pytest.fixture
def misspelt(workspace, write):
    """A rule names `file_path`, as transcripts do. Rules see `filePath`."""
    rule = "  - {id: keep-env, match: {tool: write, args: {file_path: '*.env'}}, effect: deny}\n"
    write("departments/it.yaml", Path("departments/it.yaml").read_text("utf-8") + rule)
    write("looser.yaml", "remove_rules: [strange]")
    return tm.load(".")


@pytest.mark.parametrize("kind", ["Replay", "Paths", "Diff", "Fixes", "Check"])
def test_an_untranslated_name_reaches_each_answer_once(misspelt, cli, kind):
    ask, command = RESULTS[kind]
    result = ask(misspelt)
    findings = (*result.warnings, *(result.findings if kind == "Check" else ()))
    assert [each.rule for each in findings if each.check == "untranslated-name"] == ["keep-env"]
    run = cli(*command, "--format", "json")
    assert (run.out + run.err).count("is a transcript's name") == 1


def test_an_untranslated_name_reaches_the_simulator_once(misspelt):
    assert "".join(texts_of(misspelt.simulator())).count("The rule misses those calls") == 1


def test_every_module_is_reachable_by_its_dotted_name():
    for name in MODULES:
        module = import_module(name)
        assert reduce(getattr, name.split(".")[1:], tm) is module
    assert not [name for name in tm.__all__ if isinstance(getattr(tm, name), ModuleType)]
    assert len(tm.replay(pd.DataFrame({"session": ["s"], "tool": ["read"]})).decisions) == 1


def test_help_imports_neither_the_api_nor_a_heavy_library():
    code = "import sys, threatmodel.cli.main as m; m.build_app(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"threatmodel.api", "pydantic", "polars", "pandas", "numpy"} & set(loaded)


@pytest.mark.parametrize(
    "line",
    [
        *("schema -w .", "runtimes -w .", "inventory --mode off", "traces --mode off"),
        *("traces --policy looser.md", "egress --allow a.example --taint-source bash"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(workspace, cli, line):
    run = cli(*line.split())
    assert run.code == 2
    assert "No such option" in run.err
