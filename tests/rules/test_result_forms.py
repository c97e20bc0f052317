"""The tables and brief forms of the results for rule authors."""

from threatmodel.policy.languages.engine.documents import policy_of
from threatmodel.replays.explain.call import explain
from threatmodel.rules.diff.compare import compare
from threatmodel.rules.expectations.outcomes import run_tests
from threatmodel.rules.export.engine import export
from threatmodel.rules.lint.all_checks import lint
from threatmodel.workspace.candidates import NewPolicy
from threatmodel.workspace.load import standalone

NO_MAIL = {"id": "no-mail", "match": {"tool": "mail"}, "effect": "deny"}


def test_each_result_has_a_table(tmp_path):
    workspace = standalone([policy_of([NO_MAIL])])
    tests = tmp_path / "tests.yaml"
    tests.write_text("decisions: [{tool: mail, expect: allow}]")
    assert run_tests(workspace, tests).table["actual"].tolist() == ["deny by no-mail"]
    assert explain(workspace, "mail").table[["rule", "result"]].values.tolist() == [
        ["no-mail", "wins"]
    ]
    assert export(workspace).table["document"].tolist() == ["organization.md"]
    candidates = [NewPolicy(policy_of([])), NewPolicy(policy_of([NO_MAIL]))]
    assert compare(workspace, candidates).table["may_loosen"].tolist() == [True, False]


def test_lints_brief_form_has_the_worst_findings_and_counts_them_all():
    rules = [{**NO_MAIL, "id": f"r{n}", "match": {"tool": []}} for n in range(5)]
    text = repr(lint(standalone([policy_of(rules)])).brief())
    assert text.count("never-matches") == 3
    assert "5 findings in 5 rules" in text


def test_an_export_to_a_folder_does_not_print_its_documents(tmp_path):
    result = export(standalone([policy_of([NO_MAIL])]))
    assert "no-mail" in repr(result)
    assert "no-mail" not in repr(result.replacing(tmp_path))
