"""A test run, and its JUnit form."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from threatmodel.core.errors import InputError
from threatmodel.core.findings import Finding
from threatmodel.core.masking import printable
from threatmodel.render.result import Result
from threatmodel.rules.expectations.check import Checked, Checker
from threatmodel.rules.expectations.files import read_expectations
from threatmodel.rules.expectations.mutants import Mutant, try_mutants
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    import pandas as pd

_NOT_MUTATED = Finding(
    "not-mutated", "medium", "No rule was mutated, since the tests do not pass as it is."
)
_BROKEN = ("broken-policy", "malformed-rule")


@dataclass(frozen=True, eq=False, repr=False)
class TestRun(Result):
    results: tuple[Checked, ...]
    mutants: tuple[Mutant, ...] | None = None
    """None unless the rules were mutated."""
    warnings: tuple[Finding, ...] = ()

    @property
    def failed(self) -> tuple[Checked, ...]:
        return tuple(each for each in self.results if not each.passed)

    @property
    def unnoticed(self) -> tuple[Mutant, ...]:
        return tuple(each for each in self.mutants or () if each.fate == "unnoticed")

    @property
    def broken(self) -> tuple[Finding, ...]:
        """These fail the run: a broken policy denies everything, so its gates only seem to hold."""
        return tuple(each for each in self.warnings if each.check in _BROKEN)

    @property
    def passed(self) -> bool:
        return not (self.failed or self.unnoticed or self.broken)

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = {
            "passed": self.passed,
            "tests": len(self.results),
            "failed": len(self.failed),
            "results": [each.to_json() for each in self.results],
        }
        if self.mutants is not None:
            data["mutant_counts"] = dict(Counter(each.fate for each in self.mutants))
            data["unnoticed"] = [each.to_json() for each in self.unnoticed]
        return data

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(each.to_json() for each in self.results)

    def to_junit(self) -> str:
        cases = [
            (e.expectation.location.file, e.expectation.name, None if e.passed else e.message)
            for e in self.results
        ]
        cases += [("policies", "the engine accepts it", str(each)) for each in self.broken]
        cases += [
            ("mutants", f"{e.rule.name}: {e.change}", None if e.fate == "noticed" else "unnoticed")
            for e in self.mutants or ()
            if e.fate != "equivalent"
        ]
        failures = sum(failure is not None for *_, failure in cases)
        counts = {"tests": str(len(cases)), "failures": str(failures), "errors": "0"}
        root = ElementTree.Element("testsuites", counts)
        suite = ElementTree.SubElement(root, "testsuite", counts, name="threatmodel")
        for group, name, failure in cases:
            case = ElementTree.SubElement(suite, "testcase", classname=_xml(group), name=_xml(name))
            if failure is not None:
                ElementTree.SubElement(case, "failure", message=_xml(failure))
        ElementTree.indent(root)
        # Other characters than ASCII become references, so the file reads alike in any locale.
        text = ElementTree.tostring(root, encoding="unicode")
        return text.encode("ascii", "xmlcharrefreplace").decode() + "\n"


def run_tests(workspace: Workspace, *sources: str | PathLike[str], mutate: bool = False) -> TestRun:
    expectations = read_expectations(sources, workspace)
    run = TestRun(tuple(Checker(workspace).check(expectations)), None, workspace.warnings)
    if not mutate:
        return run
    if not any(policy.rules for policy in workspace.policies):
        raise InputError("There are no rules to mutate, besides the engine's baseline.")
    if not run.passed:
        return TestRun(run.results, None, (*run.warnings, _NOT_MUTATED))
    return TestRun(run.results, try_mutants(workspace, expectations), run.warnings)


def _xml(text: str) -> str:
    return printable(text).translate({0xFFFE: "\ufffd", 0xFFFF: "\ufffd"})
