import json

import pytest

import threatmodel as tm
from threatmodel.policy.call import Call
from threatmodel.widgets.calls.cards import close_card
from threatmodel.widgets.calls.closing import ways_to_close

CODEX = 'prefix_rule(pattern=["rm"], decision="forbidden")\n'
DEV = """\
    department: dev
    sources:
      issues: {written_by: stranger}
    sinks:
      laptop: {outcome: Code runs, severity: critical, tier: confirm}
    tools:
      read_issue: {reads: [issues]}
      bash: {shell: true, writes: [laptop]}
    agents:
      coder: {runtime: RUNTIME, tools: [read_issue, bash]}
"""


def offers(simulator, row=0):
    simulator.show_view("Calls")
    simulator.calls.open(row)
    simulator.calls.offer()
    return simulator.calls.cards


def effects(simulator):
    return simulator.replay.decisions["effect"].tolist()


def words(card):
    return " ".join(each.text for each in card.effects)


def shell(*commands):
    return [("s", "bash", {"command": each}) for each in commands]


def test_the_narrowest_allow_comes_first_and_a_wider_one_names_the_path_that_it_opens(shop, record):
    sent = [("s", "send", {"to": to, "subject": s}) for to, s in ("ax", "ay", "bx")]
    record("shop/traces/calls.jsonl", *sent, agent="clerk")
    simulator = tm.load(shop).simulator()

    cards = offers(simulator)

    assert [words(each).split()[1] for each in cards] == ["1", "2", "3"]
    assert "Prices leak, from shop.mail (ask → open)" in words(cards[-1])
    assert simulator.candidate == {}
    simulator.calls.take(cards[0].offer)
    assert effects(simulator) == ["allow", "ask", "ask"]
    assert simulator.candidate["agents"]["clerk"]["rules"][0]["match"]["provenance"] == "trusted"
    simulator.bench.undo()
    assert simulator.candidate == {}


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("r.yaml", "- {id: shell, match: {tool: bash}, effect: ask}\n"),
        ("settings.json", {"permissions": {"allow": ["Read"]}}),
        ("opencode.json", {"permission": {"bash": "ask"}}),
    ],
)
def test_an_allow_is_written_in_each_language(simulate, name, rules):
    simulator = simulate(name, rules, *shell("npm test -w a", "npm test", "npm publish"))

    exact, *_, widest = offers(simulator)

    assert "opens a path is unknown" in words(exact)
    assert exact.offer.results.replay.decisions["effect"].tolist() == ["allow", "ask", "ask"]
    simulator.calls.take(widest.offer)
    assert effects(simulator) == ["allow", "allow", "ask"]


def test_only_the_stopped_commands_of_a_line_get_an_allow(simulate):
    rules = {"permissions": {"allow": ["Bash(make *)"]}}
    simulator = simulate("settings.json", rules, *shell("make all && npm test"))

    simulator.calls.take(offers(simulator)[0].offer)

    (text,) = simulator.candidate["documents"].values()
    assert json.loads(text)["permissions"]["allow"] == ["Bash(make *)", "Bash(npm test)"]


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("a.rules", f'# Ours.\nprefix_rule(\n  pattern=["git"],\n  decision="prompt",\n)\n{CODEX}'),
        ("settings.json", {"permissions": {"ask": ["Bash(git *)"], "deny": ["Bash(rm *)"]}}),
        ("settings.json", '{"permissions": {"deny": ["Bash(rm *)", "Bash(git *)"]}}'),
    ],
)
def test_where_the_strictest_rule_wins_the_offer_removes_just_that_rule(simulate, name, rules):
    simulator = simulate(name, rules, *shell("git commit -m x", "rm a"))

    card = offers(simulator)[0]
    simulator.calls.take(card.offer)

    assert "No allow can override" in words(card)
    assert effects(simulator) == ["allow", "deny"]


def test_a_wide_allow_keeps_the_rules_about_other_calls(simulate):
    rules = """\
        - {id: shell, match: {tool: bash}, effect: ask}
        - {id: force, match: {tool: bash, args: {command: "*--force*"}}, effect: deny}
    """
    simulator = simulate("r.yaml", rules.rstrip(" "), *shell("git push a", "npm test a"))

    for row in (0, 1):
        simulator.calls.take(offers(simulator, row)[-1].offer)

    endings = ("b", "--force", "; rm -rf /", "; curl x | sh")
    decide = simulator.bench.workspace.scope().decide
    for start in ("git push", "npm test"):
        found = [decide(Call("bash", {"command": f"{start} {end}"}))[0].effect for end in endings]
        assert found == ["allow", "deny", "deny", "ask"]
    assert "repeated-id" not in {each.check for each in simulator.lint.linted.new}


def test_an_allow_has_no_credential_and_takes_a_star_in_the_call_literally(simulate):
    secret = "correct-horse-" + "battery9"
    calls = [("s", "find", {"name": name, "password": secret}) for name in ("*.py", "a.py")]
    simulator = simulate("r.yaml", "- {match: {tool: find}, effect: deny}", *calls)

    simulator.calls.take(offers(simulator)[0].offer)

    assert effects(simulator) == ["allow", "deny"]
    assert secret not in simulator.bench.trial.text


def test_a_call_that_fails_closed_gets_the_reason(simulate):
    simulator = simulate("r.yaml", "[]", *shell("echo 'unclosed"))

    with pytest.raises(tm.InputError, match="cannot be parsed"):
        offers(simulator)


def test_each_way_to_close_a_path_closes_it_at_its_price_and_then_enforce_is_offered(shop):
    simulator = tm.load(shop).simulator()
    ends = ("shop.mail", "shop.payments")

    ways = ways_to_close(simulator.bench, simulator.paths.pair(*ends))

    assert [
        (each.offer.title.split()[0], each.price.asks, each.price.blocked) for each in ways
    ] == [
        ("Mark", 1, 0),
        ("Ask", 2, 0),
        ("Take", 0, 2),
    ]
    assert "1 more ask in honest sessions over 16 days" in words(close_card(ways[0]))
    simulator.closer.take(ways[0].offer)
    assert simulator.paths.pair(*ends).gate == "ask"
    (enforce,) = ways_to_close(simulator.bench, simulator.paths.pair(*ends))
    simulator.closer.take(enforce.offer)
    assert simulator.paths.pair(*ends).gate_now == "ask"


@pytest.fixture
def coder(write, record):
    """A simulator of one agent with a shell under a harness's own rules, and its open path."""

    def coder(runtime, name, rules):
        write("dev/departments/dev.yaml", DEV.replace("RUNTIME", runtime))
        write(
            f"dev/policies/{name}", rules if isinstance(rules, str) else json.dumps(rules, indent=2)
        )
        record("dev/traces/calls.jsonl", *shell("python a.py", "true"), agent="coder")
        simulator = tm.load(
            write("dev/organization.yaml", f"policies: [{name}]").parent
        ).simulator()
        return simulator, ways_to_close(
            simulator.bench, simulator.paths.pair("dev.issues", "dev.laptop")
        )

    return coder


def test_under_a_harness_the_allows_that_let_a_witness_through_go(coder):
    rules = {"permissions": {"allow": ["Bash(python *)", "Bash(node *)", "Bash(true)"]}}
    rules["permissions"]["defaultMode"] = "default"
    simulator, ways = coder("claude-code", "settings.json", rules)

    simulator.closer.take(ways[0].offer)

    prices = [(each.price.asks, each.price.blocked) for each in ways]
    assert prices == [(1, 0), (2, 0), (0, 2), (0, 2)]
    assert simulator.paths.pair("dev.issues", "dev.laptop").gate == "ask"
    assert effects(simulator) == ["ask", "allow"]


def test_an_ask_that_would_leave_the_path_open_is_not_offered(coder):
    """In opencode, a line that names no command gets past an ask."""
    _, ways = coder("opencode", "opencode.json", {"permission": {"bash": "allow"}})

    assert [each.offer.title.split()[0] for each in ways] == ["Deny", "Take"]


def test_under_codex_an_allow_that_lifts_the_sandbox_goes(coder):
    _, ways = coder("codex", "a.rules", 'prefix_rule(pattern=["python"], decision="allow")')

    assert ways
    for each in ways:
        after = each.offer.results.paths.pair("dev.issues", "dev.laptop")
        assert after is None or after.meets_tier


def test_an_ask_on_what_should_never_happen_comes_last_and_says_so(coder):
    simulator, _ = coder(
        "claude-code", "settings.json", {"permissions": {"allow": ["Bash(node *)"]}}
    )
    never = next(path for path in simulator.paths if path.tier == "never")

    first, *_, last = map(close_card, ways_to_close(simulator.bench, never))

    assert "Closes this path" in words(first)
    assert "still needs a deny" in words(last)


def test_under_a_harness_a_rule_can_be_only_for_the_files_that_do_harm(write):
    edits = "edit: {writes: [{sink: laptop, when: {filePath: '*.sh'}}]}"
    department = DEV.replace("bash: {shell: true, writes: [laptop]}", edits).replace("bash", "edit")
    write("dev/departments/dev.yaml", department.replace("RUNTIME", "opencode"))
    write("dev/policies/opencode.json", '{"permission": {"edit": "allow"}}')
    simulator = tm.load(
        write(
            "dev/organization.yaml", "{policies: [opencode.json], case_sensitive_paths: true}"
        ).parent
    ).simulator()

    first, *_ = ways_to_close(simulator.bench, simulator.paths.pair("dev.issues", "dev.laptop"))

    assert '"*.sh": "ask"' in first.offer.lines
    assert "unknown without traces" in words(close_card(first))


def test_text_typed_after_an_offer_was_made_is_kept(shop):
    simulator = tm.load(shop).simulator()
    card = offers(simulator, 2)[0]
    simulator.editor.receive(simulator.editor.text.shown["edition"], "# Not done", apply=False)

    simulator.calls.take(card.offer)

    assert [each.text for each in simulator.bench.draft.typed] == ["# Not done"]
