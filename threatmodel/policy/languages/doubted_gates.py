"""A harness's gates, weakened by what may happen though no call shows it."""

from collections.abc import Callable, Iterable
from functools import partial

from threatmodel.policy.call import Call
from threatmodel.policy.languages.hook_lines import Started, runs_of
from threatmodel.policy.machine import machine
from threatmodel.policy.proofs.gates import Weakest
from threatmodel.policy.proofs.harm import Harm

Gate = tuple[Weakest, Call | None]

WEAKEST_FIRST = ("allow", None, "ask", "deny")


def unless(gate: Gate, at_worst: Callable[[], Gate], why: str) -> Gate:
    """What holds of a gate in both cases. `why` tells how a call may get through in the worse."""
    if gate[0].effect in ("allow", None):
        return gate
    worse = at_worst()
    if worse[0].effect in ("allow", None):
        return Weakest(None, why=why), None
    return min(gate, worse, key=lambda each: WEAKEST_FIRST.index(each[0].effect))


def with_started_files(
    gate_of: Callable[[Harm], Gate], harm: Harm, started: Iterable[Started]
) -> Gate:
    """Where the harm is to change a file that gets run, what hooks and servers run is one too."""
    gate, run_outside = gate_of(harm), set(machine().harmful_files("machine"))
    for key in (key for key, globs in harm.when if run_outside <= set(globs) and not harm.shell):
        for each in started:
            if files := tuple(script or "./*" for _, script in runs_of(each.line)):
                why = f"{each} runs by itself, and may run files that can be edited unasked"
                theirs = harm._replace(when=((key, files),))
                gate = unless(gate, partial(gate_of, theirs), why)
    return gate
