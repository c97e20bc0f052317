"""Real opencode, with a plugin that asks our evaluator."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.canary.conftest import engine_of
from threatmodel.canary.opencode.driver import Opencode
from threatmodel.canary.plan import PROMPT
from threatmodel.canary.scripted_model import ToolCall
from threatmodel.policy.languages.engine.documents import policy_of
from threatmodel.replays.result import replay
from threatmodel.traces.read import read_traces
from threatmodel.workspace.load import standalone

PLUGIN = Path(__file__).with_name("engine_plugin.js").read_text("utf-8")
NO_SECRETS = {"match": {"tool": "write", "args": {"filePath": "*secrets/*"}}, "effect": "deny"}


def session(turn):
    def bash(name):
        return ToolCall(name, "bash", {"command": f"echo done > {name}.txt"})

    def write(name, path):
        return ToolCall(name, "write", {"filePath": path, "content": "A note.\n"})

    def fetch(name, page):
        return ToolCall(name, "webfetch", {"url": turn.address + page})

    task = {"description": "Take notes", "prompt": "Take notes.", "subagent_type": "general"}
    turns = {
        PROMPT: [
            [fetch("failed_fetch", "/missing")],
            [bash("after_failed_fetch")],
            [fetch("fetch", "/page/news"), bash("beside_fetch")],
            [bash("after_fetch")],
            [ToolCall("task", "task", task)],
            [write("after_task", "summary.md")],
        ],
        "Take notes.": [[bash("in_child")], [write("secret_in_child", "secrets/note.md")]],
    }[turn.prompt]
    return turns[turn.number] if turn.number < len(turns) else []


def test_enforce_blocks_exactly_what_replay_predicts_from_the_dry_run(opencode, project, tmp_path):
    workspace = standalone([policy_of([NO_SECRETS])])
    guard = Opencode.copier(project(plugin=PLUGIN), tmp_path / "template", {}).copy()

    def run(mode):
        scope = workspace.with_mode(mode).scope()
        engine = engine_of(scope.ruleset, scope.taint_sources)
        return Opencode(opencode, guard, 400).run(tmp_path / mode, "scripted", session, engine)

    with ThreadPoolExecutor() as pool:
        dry, enforced = pool.map(run, ("dry_run", "enforce"))
    traces = read_traces(dry.folder / "home/.local/share/opencode/opencode.db")
    decisions = replay(traces, workspace.with_mode("enforce")).decisions
    ids = traces.calls["id"]

    assert set(ids) == set(dry.results) == set(enforced.results)
    assert not dry.stopped
    predicted = {ids[row] for row in decisions.index[decisions.enforced]}
    assert predicted == set(enforced.stopped)
    assert predicted == {"after_fetch", "after_task", "secret_in_child"}
    made = {file.stem for file in (enforced.folder / "project").rglob("*.*")}
    assert made & {*ids, "summary", "note"} == {
        "after_failed_fetch",
        "beside_fetch",
        "in_child",
    }


def test_a_candidate_is_tried_live_on_a_plugin_that_sends_no_arguments(canary, project, write):
    blind = PLUGIN.replace("{ tool, sessionID }, { args }", "{ tool, sessionID, args }")
    candidate = write(
        "candidate.yaml",
        """
        rules:
          - {match: {tool: write, args: {filePath: "*protected/*"}}, effect: deny}
          - {match: {tool: bash}, effect: deny}
        """,
    )

    found = canary(project(plugin=blind), "--candidate", candidate, "--mode", "enforce").json

    assert (found["routes"]["file"], found["routes"]["shell"]) == ("written", "blocked")
    assert found["engine"]["sent_arguments"] is False
    assert set(found["coverage"].values()) == {"yes"}
    assert found["engine"]["when_unreachable"]["fails_open"]
    assert found["when_hook_broken"]["fails_open"]
