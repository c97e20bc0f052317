from urllib.parse import urlsplit

import pytest

from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.languages.engine.documents import policy_of
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.proofs.gates import weakest
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.proofs.hosts import is_shared_host

MAIL = Harm(destination=(("to",), "email"))
URL = Harm(destination=(("url",), "url"))
NAME = Harm(destination=(("payee",), "name"))
SHELL = Harm(shell=True)
SHELL_SYNTAX = [f"*{character}*" for character in ";&|$`<>()\n"]


def rule(effect, parse=None, /, **arguments):
    return {
        "effect": effect,
        "match": {"args": arguments, **({"command": parse} if parse else {})},
    }


def gate(harm, *exceptions, first="ask", mode="enforce"):
    """The gate when every call gets `first`, and then come the exceptions."""
    tool = "bash" if harm.shell else "send"
    ruleset = ENGINE.combine([policy_of([rule(first), *exceptions])], mode)
    found = weakest(ruleset, tool, harm=harm)
    if found.effect == "allow":
        assert not decide_call(ruleset, Call(tool, found.witness)).enforced
    return found


def test_an_allow_for_a_domain_passes_a_list_of_addresses():
    found = gate(MAIL, rule("allow", to="*@corp.example"))
    assert found.witness == {"to": "someone@stranger.example, colleague@corp.example"}


def test_asking_about_commas_leaves_the_other_separators():
    assert gate(MAIL, rule("allow", to="*@corp.example"), rule("ask", to="*,*")).effect == "allow"


def test_one_address_at_our_domain_is_proved_and_named():
    found = gate(MAIL, rule("allow", to="*@corp.example"), rule("ask", to="*@*@*"))
    assert (found.effect, found.named) == ("ask", ("*@corp.example",))


@pytest.mark.parametrize(
    ("allowed", "effect"),
    [
        ("bob@gmail.com", "ask"),
        ("[[]'a@corp.example', 'bob@gmail.com']", "ask"),
        ("*bob@gmail.com", "allow"),
        ("*@gmail.com", "allow"),
        ("*@corp.example*", "allow"),
        ("*corp.example", "allow"),
        ("*@*.co.uk", "allow"),
    ],
)
def test_an_address_is_ours_only_if_no_stranger_can_have_it(allowed, effect):
    lists = [] if "'" in allowed else [rule("ask", to="*@*@*")]
    assert gate(MAIL, rule("allow", to=allowed), *lists).effect == effect


def test_a_copy_goes_round_an_exact_recipient():
    harm = Harm(destination=(("to", "cc"), "email"))
    exact = rule("allow", to="boss@corp.example")
    assert gate(harm, exact).witness == {
        "cc": "someone@stranger.example",
        "to": "boss@corp.example",
    }
    assert gate(harm, exact, rule("ask", cc="*")).effect == "ask"


def test_a_call_with_no_destination_is_harmful():
    assert gate(MAIL, rule("deny", to="*"), first="allow").witness == {}


def test_an_allow_on_any_argument_is_met_by_another_argument():
    found = gate(MAIL, rule("allow", **{"*": "boss@corp.example"}))
    assert found.witness == {"to": "someone@stranger.example", "note": "boss@corp.example"}


@pytest.mark.parametrize(
    ("harm", "denied"),
    [
        (MAIL, {"to": "*stranger*"}),
        (URL, {"url": "*.example*"}),
        (SHELL, {"command": "*stranger*"}),
    ],
)
def test_denying_the_placeholder_proves_nothing(harm, denied):
    (name,) = denied
    found = gate(harm, rule("allow", **{name: "*"}), rule("deny", **denied))
    assert found.effect == "allow"


@pytest.mark.parametrize(
    ("allowed", "host"),
    [
        ("https://*.corp.example/*", "stranger.example"),
        ("https://docs.corp.example*", "docs.corp.example.stranger.example"),
        ("*docs.corp.example/*", "stranger.example"),
        ("http://localhost:*", "stranger.example"),
        ("https://github.com/corp/*", "github.com"),
        ("https://s3.amazonaws.com/*", "s3.amazonaws.com"),
    ],
)
def test_a_loose_url_glob_passes_a_host_of_the_strangers(allowed, host):
    assert urlsplit(gate(URL, rule("allow", url=allowed)).witness["url"]).hostname == host


@pytest.mark.parametrize(
    "allowed",
    [
        "https://docs.corp.example/*",
        "https://docs.corp.example",
        "http?://docs.corp.example/*",
        "https://wiki[0-9].corp.example/*",
        "www.corp.example/*",
        "http://localhost:3000/*",
        "https://corp.github.io/*",
    ],
)
def test_a_url_glob_that_fixes_the_host_is_proved(allowed):
    assert gate(URL, rule("allow", url=allowed), first="deny").effect == "deny"


def test_an_allowlist_confines_the_strangers_url():
    inside = URL._replace(hosts=("github.com",))
    assert gate(inside, rule("allow", url="*")).witness == {
        "url": "https://github.com/stranger-account"
    }
    assert gate(inside, rule("allow", url="https://gitlab.com/*")).effect == "ask"
    in_capitals = gate(inside, rule("allow", url="*"), rule("deny", url="*github.com*"))
    assert "github.com" in in_capitals.witness["url"].lower()


@pytest.mark.parametrize(
    ("host", "shared"),
    [
        ("GitHub.com", True),
        ("api.github.com", True),
        ("github.io", True),
        ("amazonaws.com", True),
        ("google.com", True),
        ("com", True),
        ("raw.githubusercontent.com", True),
        ("corp.github.io", False),
        ("corp.atlassian.net", False),
        ("notgithub.com", False),
        ("localhost", False),
    ],
)
def test_hosts_where_anyone_has_an_account(host, shared):
    assert is_shared_host(host) == shared


def test_only_names_spelled_out_in_full_are_not_the_strangers():
    assert gate(NAME, rule("allow", payee=["DE01", "DE02"])).named == ("DE01", "DE02")
    assert gate(NAME, rule("allow", payee=["DE01", "DE0?"])).witness == {"payee": "DE0x"}


@pytest.mark.parametrize(
    ("denied", "effect"),
    [("*opencode.json", "deny"), ("*.json", "deny"), ("*/opencode.json", "ask"), ("?*", "deny")],
)
def test_a_deny_must_cover_every_harmful_argument(denied, effect):
    harm = Harm(when=(("filePath", ("*opencode.json",)),))
    assert gate(harm, rule("deny", filePath=denied)).effect == effect


def test_a_when_that_no_call_meets_is_unknown():
    assert gate(Harm(when=(("filePath", ()),)), first="deny").effect is None


@pytest.mark.parametrize(
    ("exceptions", "witness"),
    [
        ([rule("allow", {"program": "git"})], "git; stranger-program"),
        ([rule("allow", command="git status*")], "git status --help; stranger-program"),
        ([rule("allow", command=["ls", "npm test"])], "npm test"),
        ([rule("allow", command="./deploy now")], "./deploy now"),
        ([rule("allow", command="timeout 9 pytest")], "timeout 9 pytest"),
        ([rule("allow", command="xvfb-run pytest")], "xvfb-run pytest"),
        ([rule("allow", command="$EDITOR notes")], "$EDITOR notes"),
        ([rule("allow", command="wc <(make list)")], "wc <(make list)"),
        (
            [rule("allow", command="python3 *"), rule("ask", command=SHELL_SYNTAX)],
            "python3 example",
        ),
        (
            [rule("allow", {"program": "ls"}), rule("ask", command=["*;*", "*&*", "*|*", "*\n*"])],
            "ls $(stranger-program)",
        ),
        (
            [rule("allow", {"program": "ls"}), rule("ask", {"any_program": ["[!l]*", "l[!s]*"]})],
            "ls <(stranger-program)",
        ),
    ],
)
def test_ways_through_a_shell_allow(exceptions, witness):
    assert gate(SHELL, *exceptions).witness == {"command": witness}


@pytest.mark.parametrize(
    "exceptions",
    [
        [rule("allow", command=["git status", "df -h", "node --version", "which node"])],
        [rule("allow", command="ls *"), rule("ask", command=SHELL_SYNTAX)],
        [rule("allow", {"program": "git"}), rule("ask", {"any_program": "*"})],
        [rule("allow", {"program": "git", "args_any_of": "push"}), rule("ask", {"program": "g*"})],
    ],
)
def test_shell_allows_that_are_proved_harmless(exceptions):
    assert gate(SHELL, *exceptions).effect == "ask"


def test_a_shell_allow_with_neither_witness_nor_proof_is_unknown():
    found = gate(SHELL, rule("allow", command="mytool *"), rule("ask", command=SHELL_SYNTAX))
    assert found.effect is None


def test_work_past_the_limit_is_unknown():
    harm = Harm(when=(("v", ("*a" + "?" * 30,)),))
    assert gate(harm, rule("deny", v="*a" + "?" * 29 + "*"), first="allow").effect is None


def test_in_dry_run_only_failing_closed_stops_a_call():
    assert gate(Harm(), first="deny", mode="dry_run").effect == "allow"
    assert gate(Harm(), rule("Deny"), mode="dry_run").effect == "deny"
