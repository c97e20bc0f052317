"""A harness's own rules in every command. Each language's decisions have tests of their own."""

import json
import pickle
import random
import subprocess
import sys

import pytest

import threatmodel as tm
from benchmarks import workload
from benchmarks.native import write_native
from threatmodel.policy.call import Call, Context
from threatmodel.policy.languages.lookup import natives, rulesets_of
from threatmodel.replays import native_calls, native_share
from threatmodel.replays.partitions import decide_in_partitions, decide_partition

OPENCODE = """{"permission": {"bash": {
  "*": "ask",
  "ls *": "allow",
  "git push *": "deny"}, "webfetch": "ask"}}"""
CODEX = 'prefix_rule(pattern=["git", "push"], decision="forbidden")\n'
PLACE = {"cwd": "/home/user/project", "home": "/home/user"}
ENGINE_WORDS = ("dry_run", "taint", "baseline", "trusted", "fail closed", "plugin", "engine")


def shell(command, harness="opencode", **more):
    tool, name = ("exec_command", "cmd") if harness == "codex" else ("bash", "command")
    return {"tool": tool, "args": {name: command}, "harness": harness, **more}


@pytest.fixture
def trace(write):
    def of(*calls):
        rows = (json.dumps({"session": "s", **PLACE, **call}) for call in calls)
        return write("calls.jsonl", "\n".join(rows))

    return of


@pytest.fixture
def rules(write):
    return write("opencode.json", OPENCODE)


def column(replay, name):
    return replay.rows[name].to_list()


@pytest.mark.parametrize("language", natives(), ids=lambda each: each.name)
def test_a_replay_decides_as_single_calls_do_however_it_is_cut_up(language, tmp_path, monkeypatch):
    monkeypatch.setattr(native_calls, "_AT_ONCE", 70)
    workload.write_calls(tmp_path / "w.jsonl", workload.some_calls(200, random.Random(1)))
    calls, *files = write_native(language, tmp_path / "w.jsonl", tmp_path)
    traces, context = tm.read_traces(calls), Context(language.name, "/srv", "/home/user")
    for file in files:
        replay = tm.replay(traces, file)
        expected = [
            replay.workspace.scope().decide(Call(row["tool"], row["args"], context=context))[0]
            for row in workload.read_lines(calls)
        ]
        assert [replay.outcomes[at] for at in replay.outcome] == expected
        assert {each.effect for each in expected} == {"allow", "ask", "deny"}

    def elsewhere(partitions):
        return (decide_partition(pickle.loads(pickle.dumps(each))) for each in partitions)

    both = decide_in_partitions(
        replay.traces, replay.placement.circumstances(replay.calls), elsewhere
    )
    assert [both.decisions[at] for at in both.trusted.decision] == expected


def test_many_calls_are_split_in_other_processes(trace, rules, monkeypatch):
    calls = trace(*(shell(f"{start} {n}") for n in range(9) for start in ("ls", "git push", "x")))
    expected = tm.replay(calls, rules).rows
    monkeypatch.setattr(native_calls, "_AT_ONCE", 5)
    monkeypatch.setattr(native_calls, "_KEPT_CALLS", 10)
    monkeypatch.setattr(native_calls, "_WORTH_A_PROCESS", 5)
    replay = tm.replay(calls, rules)
    assert replay.rows.equals(expected) and len(replay.outcomes) == 3


@pytest.mark.parametrize("language", natives(), ids=lambda each: each.name)
def test_workers_split_each_languages_calls_by_themselves(language, tmp_path, monkeypatch):
    workload.write_calls(tmp_path / "w.jsonl", workload.some_calls(200, random.Random(2)))
    calls, rules, _ = write_native(language, tmp_path / "w.jsonl", tmp_path)
    expected = tm.replay(calls, rules).rows
    monkeypatch.setattr("threatmodel.policy.shell.workers._cores", lambda: 2)
    monkeypatch.setattr("threatmodel.policy.shell.workers._take_over", lambda *_: False)
    monkeypatch.setattr(native_calls, "_AT_ONCE", 70)
    monkeypatch.setattr(native_calls, "_WORTH_A_PROCESS", 5)
    # The share of a worker that fails is split here, which would hide the failure.
    monkeypatch.setattr(native_share, "Splits", lambda *_: pytest.fail("split here"))
    assert tm.replay(calls, rules).rows.equals(expected)


def test_native_rules_are_in_force_whatever_the_mode_and_have_no_baseline(trace, rules):
    replay = tm.replay(trace(shell("ls && git push"), shell("ls <<'A'\nA")), rules, mode="off")
    assert replay.rows.select("effect", "enforced", "fail_closed").rows() == [
        ("deny", True, False),
        ("allow", False, False),
    ]


def test_the_stricter_kind_wins_and_a_harnesss_ask_does_not_stop_taint(trace, rules, write):
    engine = write("e.yaml", "- {id: no-ls, match: {args: {command: 'ls -R'}}, effect: deny}")
    fetch = {"tool": "webfetch", "args": {"url": "https://a.example"}, "harness": "opencode"}
    calls = trace(shell("ls -R"), shell("git push"), fetch, shell("ls"))
    replay = tm.replay(calls, [rules, engine], mode="enforce")
    assert column(replay, "rule") == [
        *("no-ls", "bash(git push *)", "webfetch", "baseline:untrusted-high-risk")
    ]


def test_each_harness_obeys_its_own_files_and_a_strangers_call_is_uncertain(trace, rules, write):
    calls = trace(shell("make"), shell("make", "codex"))
    alone = tm.replay(calls, rules)
    assert alone.rows.select("effect", "certain").rows() == [("ask", True), ("ask", False)]
    assert "these rules are opencode's" in column(alone, "doubt")[1]
    both = tm.replay(calls, [rules, write("a.rules", CODEX)])
    assert column(both, "effect") == ["ask", "allow"]


def test_asks_on_another_harnesss_calls_are_set_apart(cli, trace, rules):
    out = cli("replay", trace(shell("make"), shell("make", "codex")), "--policy", rules).out
    assert "1 of 2 (50%) asks and denies are on Codex's calls" in out


def test_a_call_without_its_arguments_is_uncertain(trace, rules):
    replay = tm.replay(trace({"tool": "bash", "harness": "opencode"}), rules)
    assert replay.rows.select("certain", "doubt").rows() == [(False, native_calls.INCOMPLETE)]


def test_a_stated_permission_mode_replaces_the_recorded_one(trace, write):
    calls = trace(shell("make", "codex", permission_mode="on-request/workspace-write"))
    file = write("a.rules", CODEX)
    assert column(tm.replay(calls, file), "sandboxed") == [True]
    full = tm.replay(calls, file, permission_mode="never/danger-full-access")
    assert column(full, "sandboxed") == [False]
    with pytest.raises(tm.InputError, match="harness's own rules"):
        tm.replay(calls, permission_mode="plan")


def test_rows_say_where_a_call_is_and_mask_its_arguments(cli, trace, rules):
    call = shell("mysql --password=" + "hunter2" * 2 + " é", id="c1", time="2027-01-02T03:04:05Z")
    out = cli("replay", trace(call), "--policy", rules, "--format", "jsonl").out
    row = json.loads(out)
    assert (row["id"], row["time"], row["line"]) == ("c1", "2027-01-02T03:04:05Z", 1)
    assert row["args"]["command"].startswith("mysql") and out.isascii()
    csv = cli("replay", trace(call), "--policy", rules, "--format", "csv").out
    assert "mysql" in csv
    assert "hunter2" not in out + csv + str(tm.replay(trace(call), rules).decisions["args"][0])


def test_an_unknown_recorded_mode_makes_no_decision_certain(trace, write):
    call = {"tool": "Bash", "args": {"command": "make"}, "harness": "claude-code"}
    file = write("settings.json", '{"permissions": {"allow": ["Bash(make)"]}}')
    assert column(tm.replay(trace(call), file, permission_mode="plan"), "certain") == [True]
    assert column(tm.replay(trace(call | {"permission_mode": "new"}), file), "certain") == [False]


def test_no_screen_mentions_the_engine(cli, trace, rules, write):
    calls = trace(shell("git push", recorded_effect="allow"), shell("make"))
    tests = write("t.yaml", "decisions: {tool: bash, args: {command: ls}, expect: deny}")
    for command in (
        ("replay", calls),
        ("disagreements", calls),
        ("lint", calls),
        ("test", tests),
        ("explain", calls, "--session", "s"),
        ("explain", calls, "--session", "s", "--call", "1"),
    ):
        run = cli(*command, "--policy", rules)
        shown = (run.out + run.err).replace("no_screen_mentions_the_en", "")
        assert run.code != 2 and not [word for word in ENGINE_WORDS if word in shown], command


def test_with_no_rules_the_first_line_says_whose_they_are(cli, trace):
    first = cli("replay", trace(shell("ls", "codex"))).out.splitlines()[1]
    assert "not those of Codex" in first and "--policy ~/.codex/rules/default.rules" in first


def test_explain_names_the_part_the_rule_and_the_line(rules):
    found = tm.from_policies(rules).explain("bash", {"command": "ls; git push"}).to_json()
    assert (found["part"], found["location"]) == ("git push", f"{rules}:4")
    assert [part["effect"] for part in found["parts"]] == ["allow", "deny"]


def test_a_typed_call_is_made_in_the_project_of_the_rules(write, tmp_path):
    workspace = tm.from_policies(write("app/.opencode/opencode.json", OPENCODE))
    args = {"filePath": str(tmp_path / "app/a.py")}
    assert workspace.explain("read", args).decision.effect == "allow"
    assert workspace.explain("read", args, cwd="/srv/other").decision.effect == "ask"


def test_a_record_is_compared_only_with_its_own_programs_rules(trace, rules):
    calls = trace(
        shell("make", recorded_effect="allow"),
        shell("git push", recorded_effect="deny"),
        shell("ls", "codex", recorded_effect="deny"),
    )
    found = tm.from_policies(rules).disagreements(calls).to_json()
    assert (found["compared"], found["agree"]) == (2, 1)
    assert "saved approval" in found["disagreements"][0]["cause"]
    with pytest.raises(tm.InputError, match="another program"):
        tm.from_policies().disagreements(calls)


def test_traces_count_refusals_and_modes(trace):
    refused = shell("make", permission_mode="plan", refused_by_user=True)
    found = tm.read_traces(trace(refused, shell("ls", permission_mode="plan"))).to_json()
    assert found["refused_by_user"] == 1
    assert found["permission_modes"] == [
        {"mode": "plan", "sessions": 1, "calls": 2, "refused_by_user": 1}
    ]


def test_lint_offers_one_rule_only_for_approvals_that_run_nothing(trace, write):
    saved = ("gh pr view 1", "gh pr view 2", "python3 a.py", "python3 b.py")
    bash = {"*": "ask", **dict.fromkeys(saved, "allow")}
    file = write("opencode.json", json.dumps({"permission": {"bash": bash}}))
    calls = trace(shell("gh pr view 1"), shell("gh pr view 3"), shell("python3 a.py"))
    findings = tm.from_policies(file).lint(calls).findings
    (offer,) = (each for each in findings if each.check == "saved-approvals")
    assert "bash(gh pr view *)" in offer.remedy and "1 ask." in offer.remedy
    unused = {each.rule for each in findings if each.check == "unused-rule"}
    assert unused == {"bash(gh pr view 2)", "bash(python3 b.py)"}


def test_the_tests_that_mutate_offers_pass_and_notice_more(write):
    workspace = tm.from_policies(write("a.rules", CODEX + 'prefix_rule(pattern=["make"])\n'))
    known = [{"tool": "exec_command", "args": {"cmd": "ls"}, "expect": "allow"}]
    first = workspace.test(write("t.yaml", json.dumps({"decisions": known})), mutate=True)
    offered = [each.missing.to_json() for each in first.unnoticed if each.missing]
    assert any(each.get("sandboxed") is False for each in offered)
    second = workspace.test(write("t.yaml", json.dumps({"decisions": offered})), mutate=True)
    assert not second.failed and not any(each.missing for each in second.unnoticed)


@pytest.mark.parametrize(
    ("given", "candidate", "layers"),
    [
        (["user:a.json", "project:b.json"], "new.json", {"user": 4, "project": 1}),
        (["user:a.json", "project:b.json"], "user:new.json", {"user": 1, "project": 4}),
        (["user:a.json"], "new.json", {"user": 1}),
        (["user:a.json"], "project:new.json", {"user": 4, "project": 1}),
        (["a.json"], ".opencode/opencode.json", {"project": 4, "dotdir": 1}),
    ],
)
def test_a_candidate_replaces_the_file_of_its_layer(
    given, candidate, layers, write, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name in given:
        write(name.split(":")[-1], OPENCODE)
    write(candidate.split(":")[-1], '{"permission": {"edit": "ask"}}')
    policies = tm.from_policies(*given).with_candidate(candidate).model.policies
    assert {each.layer: len(each.rules) for each in policies} == layers


def test_a_candidate_leaves_other_languages_and_codexs_config_alone(write, rules):
    given = [rules, write("a.rules", CODEX), write("config.toml", 'approval_policy = "never"\n')]
    changes = [write("b.rules", CODEX * 2), write("e.yaml", "[]")]
    policies = tm.from_policies(*given).with_candidates(changes).model.policies
    assert [len(each.rules) for each in policies] == [0, 4, 2, 0]


def test_a_workspace_states_layers_trust_and_the_mode(write, tmp_path):
    write("w/policies/a.rules", CODEX)
    keys = "policies: [untrusted:project:a.rules]\npermission_mode: never/read-only\n"
    write("w/organization.yaml", keys)
    scope = tm.load(tmp_path / "w").model.scope()
    ((_, policy),) = scope.documents
    assert (policy.layer, policy.trusted) == ("project", False)
    assert (scope.context.permission_mode, scope.taint_sources) == ("never/read-only", set())
    assert scope.decide(Call("exec_command", {"cmd": "git push"}))[0].effect == "allow"


def test_a_language_can_be_stated_and_a_wrong_layer_is_refused(cli, write):
    file = write("empty.json", "{}")
    assert cli("lint", "--policy", file, "--language", "opencode").code != 2
    with pytest.raises(tm.InputError, match="layers are user, project"):
        tm.read_policy(file, language="opencode", layer="local")
    with pytest.raises(tm.InputError, match="no layer or trust"):
        tm.read_policy(write("e.yaml", "[]"), trusted=False)


@pytest.mark.parametrize(
    ("name", "before", "alike", "unlike"),
    [
        (
            "opencode.json",
            '{"permission": {"bash": {"git *": "ask"}}}',
            '{"permission": {"bash": {"git *": "deny", "ls": "ask"}}}',
            '{"permission": {"bash": {"git *": "ask", "*": "deny"}}}',
        ),
        (
            "a.rules",
            'prefix_rule(pattern=["git"], decision="prompt")',
            'prefix_rule(pattern=["ls"], decision="forbidden")',
            'prefix_rule(pattern=["/usr/bin/git"], decision="prompt")',
        ),
    ],
    ids=["opencode", "codex"],
)
def test_splits_are_kept_only_across_a_change_that_cannot_alter_them(
    write, name, before, alike, unlike
):
    def language(text):
        return rulesets_of([tm.read_policy(write(name, text))], None, None)[0].language

    assert language(before).splits_like(language(alike))
    assert not language(before).splits_like(language(unlike))


@pytest.mark.parametrize("language", natives(), ids=lambda each: each.name)
def test_a_worker_imports_no_table_library(language):
    modules = f"threatmodel.policy.shell.workers, {native_share.__name__}, {language.__module__}"
    program = f"import sys, {modules}; sys.exit('numpy' in sys.modules or 'polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_calls_with_no_text_for_rules_or_with_a_lone_surrogate_are_decided(trace, write):
    rules = write("settings.json", '{"permissions": {"deny": ["mcp__a", "Bash(rm *)"]}}')
    for tool, args in (("mcp__a__b", {}), ("Bash", {"command": "rm \ud800"})):
        calls = trace({"tool": tool, "args": args, "harness": "claude-code"})
        assert column(tm.replay(calls, rules), "effect") == ["deny"]
