from dataclasses import replace

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.findings import Finding


def test_an_id_outlasts_rewording_and_moving_but_not_another_subject():
    finding = Finding("unused-tool", "high", "Words.", ("a", "b"), location=Location("x.yaml", 3))
    assert replace(finding, message="Others.", location=Location("y.yaml")).id == finding.id
    assert replace(finding, subject=("a", "c")).id != finding.id


def test_a_notebook_that_shows_findings_or_errors_shows_no_credential():
    secret = "not" + "-a-real-one"
    text = f"See https://me:{secret}@host.example/"
    shown = repr([Finding("unused-tool", "low", text), Problem(text), InputError(text)])
    assert shown.count("host.example") == 3
    assert secret not in shown


def test_a_printed_finding_shows_no_credential():
    finding = Finding("unused-tool", "low", "See https://me:not" + "-a-real-one@host.example/")
    assert str(finding) == "See https://me:[masked]@host.example/"
