"""The yardstick: try every rule on every call and parse every command, as the engine does."""

import random
import time
from collections.abc import Iterable, Iterator

from benchmarks.workload import Json, hundred_rules, some_calls
from tests.plain_engine import decide
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.shell.programs import ParsedCommand, TooComplex
from threatmodel.policy.shell.tree import parse_with_bashlex


def plain_loop(calls: Iterable[Json], rules: list[Json]) -> Iterator[Json]:
    """Each call's provenance and decision, in dry_run. Every call is a turn of its own."""
    tainted = set()
    for call in calls:
        provenance = "untrusted" if call["session"] in tainted else "trusted"
        decision = decide(rules, {**call, "provenance": provenance}, parse=parse)
        finished = call.get("ok", True) and not decision["enforced"]
        if finished and call["tool"].lower() in ENGINE.taint_sources:
            tainted.add(call["session"])
        yield {"provenance": provenance, **decision}


def loop_seconds(seed: int = 7) -> float:
    """The loop's processor time on 15,000 calls: the yardstick for all but replays."""
    chance = random.Random(seed)
    rules, calls = hundred_rules(chance), list(some_calls(15_000, chance))
    start = time.process_time()
    list(plain_loop(calls, rules))
    return time.process_time() - start


def parse(command: str) -> ParsedCommand | None:
    try:
        return parse_with_bashlex(command)
    except TooComplex:
        return None
