"""The yardstick: try every rule on every call and parse every command, as the engine does."""

from collections.abc import Iterable, Iterator

from benchmarks.workload import Json
from tests.plain_engine import decide
from threatmodel.policy.baseline import DEFAULT_TAINT_SOURCES
from threatmodel.policy.shell.programs import ParsedCommand, TooComplex
from threatmodel.policy.shell.tree import parse_with_bashlex


def plain_loop(calls: Iterable[Json], rules: list[Json]) -> Iterator[Json]:
    """Each call's provenance and decision, in dry_run. Every call is a turn of its own."""
    tainted = set()
    for call in calls:
        provenance = "untrusted" if call["session"] in tainted else "trusted"
        decision = decide(rules, {**call, "provenance": provenance}, parse=parse)
        finished = call.get("ok", True) and not decision["enforced"]
        if finished and call["tool"].lower() in DEFAULT_TAINT_SOURCES:
            tainted.add(call["session"])
        yield {"provenance": provenance, **decision}


def parse(command: str) -> ParsedCommand | None:
    try:
        return parse_with_bashlex(command)
    except TooComplex:
        return None
