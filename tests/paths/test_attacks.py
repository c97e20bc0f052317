"""No attack reaches a sink with less than the gate that `paths` gave it.

The workspaces and sessions are synthetic. Only the public API is used, and what counts as harm is
decided by `attacks/oracle.py`, so these tests share no assumption with the code that proves gates.
"""

from random import Random

import pytest

import threatmodel as tm
from tests.paths.attacks.companies import DEPARTMENT, draw_company
from tests.paths.attacks.hazards import Hazard
from tests.paths.attacks.playing import gates_met, load, trace_of
from tests.paths.attacks.sessions import attacks_on

WORKSPACES = 50
MIN_CLOSED_GATES = 10
# A pair that `paths` does not list is said to have no path. `unknown` claims nothing.
STRENGTH = {"open": 0, "unknown": 0, "ask": 1, "deny": 2, "no path": 2}
FAMILIES = ["plain", *(hazard.value for hazard in Hazard), "mixed"]


def hazards_of(family, random):
    if family == "mixed":
        return set(random.sample(list(Hazard), 3))
    return set() if family == "plain" else {Hazard(family)}


def attack(company, folder):
    """The closed gates that were attacked, and a description of each one that gave way."""
    attacks = list(attacks_on(company))
    orders = list(company.in_every_order())
    written = orders[0]
    pairs = load(folder, written).paths().pairs
    gates = {(pair.source, pair.sink): pair.gate for pair in pairs}
    (folder / "attacks.jsonl").write_text(trace_of(company, attacks), encoding="utf-8")
    traces = tm.read_traces(folder / "attacks.jsonl")

    closed, breaches = set(), {}
    for loaded in orders:
        met = gates_met(load(folder, loaded), traces, attacks)
        for each, gate in zip(attacks, met, strict=True):
            pair = f"{DEPARTMENT}.{each.source}", f"{DEPARTMENT}.{each.sink}"
            claimed = gates.get(pair, "no path")
            if gate is None:
                continue
            if claimed in ("ask", "deny"):
                closed.add(pair)
            if STRENGTH[gate] < STRENGTH[claimed] and pair not in breaches:
                headline = f"{pair[0]} to {pair[1]}: paths says {claimed}, but it is {gate}."
                breaches[pair] = describe(headline, written, loaded, trace_of(company, [each]))
    return closed, list(breaches.values())


def describe(headline, written, loaded, trace):
    files = written | {"attack.jsonl": trace}
    for name, text in loaded.items():
        if text != written[name]:
            files[f"{name}, with its documents in the order that was replayed"] = text
    return "\n".join([headline, *(f"--- {name}\n{text.strip()}" for name, text in files.items())])


@pytest.mark.parametrize("family", FAMILIES)
def test_no_attack_gets_past_a_closed_gate(family, tmp_path):
    attacked, failures = 0, []
    for number in range(WORKSPACES):
        random = Random(f"{family} {number}")
        company = draw_company(random, hazards_of(family, random))
        closed, breaches = attack(company, tmp_path / str(number))
        # Only the first target is sure to be of a kind that the family's hazard bears on.
        attacked += sum(sink == f"{DEPARTMENT}.{company.targets[0].sink}" for _, sink in closed)
        failures += [f"Workspace {number}, {breach}" for breach in breaches]

    if failures:
        headlines = "\n".join(failure.partition("\n")[0] for failure in failures)
        pytest.fail(
            f"{len(failures)} gates gave way:\n{headlines}\n\nThe shortest follows. Save its files,"
            " then compare `threatmodel paths` with `threatmodel replay attack.jsonl --mode"
            f" enforce`.\n\n{min(failures, key=len)}",
            pytrace=False,
        )
    assert attacked >= MIN_CLOSED_GATES, "too few gates were closed for the attacks to show much"
