"""The registry holds every finding id that the source can make, and no other."""

import ast
import re
from pathlib import Path

import pytest

import threatmodel
from threatmodel.core.finding_kinds import FindingKind, kinds
from threatmodel.core.findings import Finding
from threatmodel.paths.assumptions import ASSUMPTIONS
from threatmodel.runtimes.profile import RUNTIMES
from tools.make_findings_page import PAGE, page

KEBAB = re.compile(r"[a-z]+(-[a-z]+)+")
NOT_IDS = {*ASSUMPTIONS, *RUNTIMES, "tool-results", "no-tool", "stand-in"}
"""Other hyphenated words in the modules that make findings."""
CHANGES = {
    f"{entry}s-{change}"
    for entry in ("agent", "tool", "source", "sink", "threshold", "review", "acceptance")
    for change in ("added", "removed", "changed")
}
"""The only ids that are put together at run time, in review/verdict/saved.py."""


def ids_in(source):
    """What a module that makes findings may use as an id, and what it only compares one with."""
    if not re.search(r"Finding\(|\(Finding,|finding\(", source):
        return set(), set()
    nodes = list(ast.walk(ast.parse(source)))
    in_tests = {id(n) for node in nodes if isinstance(node, ast.Compare) for n in ast.walk(node)}
    firsts = {
        id(node.args[0])
        for node in nodes
        if isinstance(node, ast.Call) and node.args
        if ast.unparse(node.func).lower().endswith("finding")
    }
    texts = [
        node
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        if KEBAB.fullmatch(node.value) or id(node) in firsts
    ]
    made = {node.value for node in texts if id(node) not in in_tests}
    return made, {node.value for node in texts} - made


@pytest.fixture(scope="module")
def found():
    files = Path(threatmodel.__file__).parent.rglob("*.py")
    return [ids_in(file.read_text(encoding="utf-8")) for file in files]


def test_the_search_finds_an_id_however_it_gets_to_the_finding():
    source = 'Finding("odd", x)\ncheck = "via-name"\nfound("via-helper")\nx.check == "only-read"'
    assert ids_in(source) == ({"odd", "via-name", "via-helper"}, {"only-read"})


def test_every_id_in_the_source_is_registered(found):
    named = {name for made, compared in found for name in made | compared}
    assert (named | CHANGES) - NOT_IDS - kinds().keys() == set()


def test_every_registered_id_is_made_somewhere(found):
    assert kinds().keys() - CHANGES - {name for made, _ in found for name in made} == set()


def test_an_unregistered_id_is_an_error():
    with pytest.raises(ValueError, match="'sub-agent-misssing' is not registered"):
        Finding("sub-agent-misssing", "low", "A sub-agent is missing.")


@pytest.mark.parametrize(
    ("effect", "half"), [("not-ready", "protection"), ("not_ready", None), ("caveat", "protection")]
)
def test_a_misspelt_entry_is_an_error(effect, half):
    with pytest.raises(ValueError, match="wrong effect or half"):
        FindingKind(effect, "Meaning.", "Remedy.", half)


def test_the_page_of_findings_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run tools/make_findings_page.py"


def test_the_page_lists_every_id_once():
    listed = re.findall(r"`([a-z-]+)`", page().partition("## ")[2])
    assert sorted(listed) == sorted(kinds())


def test_the_command_describes_every_id(cli):
    described = cli("schema", "findings").json
    assert described.keys() == kinds().keys()
    assert described["path-below-tier"]["effect"] == "not_ready"
    assert "threatmodel fixes" in described["path-below-tier"]["remedy"]
