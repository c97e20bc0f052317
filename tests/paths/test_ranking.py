"""The columns must say what the paths themselves say, one by one."""

from collections import Counter
from random import Random

import pytest

from benchmarks import paths as company
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.gate_order import GATES, is_open
from threatmodel.paths.guards import Guards
from threatmodel.paths.model import Path
from threatmodel.paths.picture.changes import DIRECTIONS, Changes
from threatmodel.paths.picture.focus import Focus, Menu
from threatmodel.paths.search import Search
from threatmodel.paths.seen import RecordedUse
from threatmodel.paths.takeover import with_takeovers
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.workspace.candidates import candidate_of
from threatmodel.workspace.load import load_workspace


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("company")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(company, "DEPARTMENTS", 3)
        company.write_company(folder, 1)
    return load_workspace(folder)


def guarded(workspace):
    rules = [
        {"match": {"tool": "write"}, "effect": "deny"},
        {"match": {"tool": ["bash", "set_*"]}, "effect": "ask"},
    ]
    return workspace.with_candidate(candidate_of({"rules": rules}))


def some_use(workspace):
    chance, sources, sinks = Random(1), workspace.inventory.sources, workspace.inventory.sinks
    return RecordedUse(
        "some calls",
        {source: chance.choice([0, 1, 128, 70_000]) for source in sources},
        {(sink, agent): chance.randrange(3) for sink in sinks for agent in (None, "one")},
        {(a, b, c): chance.randrange(2) for a in sources for b in sinks for c in (None, "one")},
    )


def test_pairs_come_in_the_order_of_their_ranks_and_are_counted_as_they_are(workspace):
    found = find_paths(guarded(workspace), use=some_use(workspace))
    gates = Counter(path.gate for path in found)
    assert len(gates) > 2
    assert list(found) == sorted(found, key=Path.rank)
    assert found.summary() == {
        "pairs": len(list(found)),
        **{gate: gates[gate] for gate in GATES},
        "below_tier": sum(not path.meets_tier for path in found),
        "open_now": sum(is_open(path.gate_now) for path in found),
    }
    assert all(found.pair(path.source, path.sink) is path for path in found)
    assert found.pair("nowhere", found.pairs[0].sink) is None


def test_the_changes_are_the_pairs_whose_gates_differ(workspace):
    before = find_paths(workspace).touching("d0_0")
    before = before.only(before.columns.sink % 3 > 0)
    after = find_paths(guarded(workspace))
    after = after.only(after.columns.source % 3 > 0)
    old, new = ({(p.source, p.sink): (p.gate, p.gate_now) for p in s} for s in (before, after))
    changes = Changes(before, after)
    found = [changes.at(position) for position in range(len(changes))]
    assert sorted((path.source, path.sink) for path, _ in found) == sorted(
        ends for ends in {*old, *new} if old.get(ends) != new.get(ends)
    )
    assert list(dict.fromkeys(change.direction for _, change in found)) == list(DIRECTIONS[1:])
    assert changes.open == sum(is_open(path.gate) for path, _ in found)


def test_each_path_is_found_on_the_page_that_has_it(workspace):
    pages = Menu(find_paths(guarded(workspace))).view(Focus("all")).pages
    dealt = {position: page for page in range(len(pages)) for position in pages[page]}
    assert dealt == {position: pages.page_of(position) for position in range(pages.count)}


def test_todays_gates_do_not_depend_on_what_logged_rules_say(workspace):
    broken = {"rules": [{"match": {"tool": "bash", "args": 5}, "effect": "allow"}]}
    mixed = guarded(workspace).with_candidate(candidate_of(broken)).with_mode("enforce", "d0_1")
    analysis = Analysis(mixed)
    told = Guards(mixed)
    whole = Search(analysis.graph, {use: told.ruling(use) for use in analysis.graph.uses})
    assert analysis.today.gates() == with_takeovers(whole, told).gates()
    assert {"open", "ask", "deny"} <= set(analysis.today.gates().values())
