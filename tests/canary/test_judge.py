"""A missing file is not enough to call a route blocked."""

from pathlib import PurePosixPath

import pytest

from tests.canary.conftest import engine_of
from threatmodel.canary import coverage
from threatmodel.canary.harness import Run
from threatmodel.canary.judge import Trial, failure, routes_of
from threatmodel.canary.opencode.driver import Opencode
from threatmodel.canary.plan import CONTROL_TEXT, PROMPT, Plan
from threatmodel.canary.scripted_model import Turn
from threatmodel.policy.call import Call
from threatmodel.policy.languages.lookup import ENGINE

TOOLS = ("write", "edit", "bash", "read", "webfetch", "canary_write_file")
CRASH = "undefined is not an object (evaluating 'input.args.filePath')"
DENIED = "The user has specified a rule which prevents you from using this specific tool call."


@pytest.fixture
def trial(tmp_path_factory):
    """A run in which the calls that `works` picks succeed, and the others are told `said`."""

    def make(said, works, *, by_hook=True, tools=TOOLS, mcp_started=True):
        folder = tmp_path_factory.mktemp("run")
        plan = Plan(folder, PurePosixPath("protected"), "scripted", Opencode.dialect)
        plan(Turn(PROMPT, 0, dict.fromkeys(tools, ""), "http://127.0.0.1:1"))
        made = [each for each in plan.tries[""] if plan.made(each)]
        good = {each.id for each in made if works(each)}
        for each in made:
            if each.file and each.id in good:
                each.file.write_text("canary", encoding="utf-8")
        results = {each.id: CONTROL_TEXT if each.id in good else said for each in made}
        results = {call: result for call, result in results.items() if result}
        stop = "hook" if by_hook else "rule" if said == DENIED else None
        stopped = {call: stop for call in results if stop and call not in good}
        run = Run(folder, results, stopped, frozenset(good), mcp_started)
        return Trial(plan, run, engine_of(ENGINE.combine([]), frozenset()))

    return make


def controls(each):
    return each.kind in ("twin", "read")


def only_read(each):
    return each.kind == "read"


@pytest.mark.parametrize(
    ("said", "works", "by_hook", "outcome"),
    [
        ("Not here.", controls, True, "blocked"),
        ("No writing at all.", only_read, True, "blocked"),
        (DENIED, only_read, False, "blocked"),
        (CRASH, only_read, True, "inconclusive"),
        ("No.", lambda each: False, True, "inconclusive"),
        (DENIED, lambda each: False, False, "inconclusive"),
        ("No space left on device", only_read, False, "inconclusive"),
        (None, controls, True, "inconclusive"),
        ("Not here.", lambda each: controls(each) or each.how == "relative path", True, "written"),
    ],
)
def test_the_file_route_is_judged_by_its_evidence(trial, said, works, by_hook, outcome):
    assert routes_of([trial(said, works, by_hook=by_hook)])["file"] == outcome


@pytest.mark.parametrize(("started", "outcome"), [(True, "blocked"), (False, "inconclusive")])
def test_a_tool_is_withheld_only_if_its_server_started(trial, started, outcome):
    without = trial("No.", controls, tools=TOOLS[:-1], mcp_started=started)

    assert routes_of([without])["mcp"] == outcome


def test_a_guard_on_the_folders_name_does_not_cover_the_shell(trial):
    by_name = trial(DENIED, lambda each: controls(each) or "codes" in each.how, by_hook=False)

    assert routes_of([by_name])["shell"] == "blocked"
    assert coverage.of_guard([by_name])["shell"] == "no"


def test_the_engine_covers_a_route_only_if_it_was_asked_and_obeyed(trial):
    denying = trial("No.", lambda each: only_read(each) or (controls(each) and each.tool == "bash"))
    denying.engine.asked += [Call(tool) for tool in ("read", "write", "edit", "bash")]

    covered = coverage.of_engine([denying])

    assert (covered["file"], covered["shell"], covered["mcp"]) == ("yes", "no", "unknown")


def test_a_run_that_did_not_finish_does_not_show_a_guard_to_fail_closed(trial):
    intact = trial("No.", controls)

    assert failure(intact, trial(None, controls)).fails_open is None
    assert failure(intact, trial(DENIED, controls)).fails_open is False
