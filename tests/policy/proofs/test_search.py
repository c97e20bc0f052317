"""The prover against brute force: it never proves away a call that exists."""

from fnmatch import fnmatchcase
from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from tests import plain_engine, strategies
from threatmodel.core.terms import EFFECTS
from threatmodel.policy.call import Call
from threatmodel.policy.conditions import AnyProgram, ArgumentFits, CommandUnparseable, ProgramFits
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.languages.engine.documents import policy_of
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.proofs.automata import shortest_text
from threatmodel.policy.proofs.commands import find_command
from threatmodel.policy.proofs.destinations import StrangersAddress, StrangersUrl
from threatmodel.policy.proofs.gates import weakest
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.proofs.programs import StrangersCommand
from threatmodel.policy.proofs.search import Wins, find_call
from threatmodel.policy.proofs.text_kinds import ANY_TEXT
from threatmodel.policy.proofs.texts import find_text

TEXTS = ["".join(letters) for size in range(5) for letters in product("abc", repeat=size)]
globs = st.lists(st.sampled_from([*"ab*?", "[!a]", "[ab]"]), max_size=4).map("".join)
glob_lists = st.lists(globs, min_size=1, max_size=2).map(tuple)


@settings(max_examples=300)
@given(st.lists(glob_lists, max_size=2).map(tuple), st.lists(globs, max_size=3).map(tuple))
def test_a_text_is_found_exactly_when_one_exists(yes, no):
    def will_do(text):
        fitting = [any(fnmatchcase(text, glob) for glob in each) for each in (no, *yes)]
        return not fitting[0] and all(fitting[1:])

    found = find_text(yes, no)
    assert not any(map(will_do, TEXTS)) if found is None else will_do(found)


pieces = [
    "a",
    "@",
    "corp.example",
    "https://",
    "/",
    ".",
    ":",
    "8",
    ", ",
    "\\",
    "\n",
    "'",
    "ls",
    "$",
]


@settings(max_examples=90)
@given(
    st.sampled_from([StrangersAddress(), StrangersUrl(), StrangersCommand()]),
    st.lists(st.sampled_from(pieces), max_size=6).map("".join),
)
def test_the_automata_read_each_language_as_python_does(wanted, text):
    (language,) = wanted.languages(("*corp.example*",), ())
    assert (shortest_text((text,), (), language) == text) == language.has(text)


@settings(max_examples=150)
@given(strategies.rules, st.lists(strategies.calls, min_size=15, max_size=25))
def test_a_rule_that_wins_some_call_is_never_proved_dead(rules, calls):
    ruleset = ENGINE.combine([policy_of(rules)])
    decisions = [decide_call(ruleset, Call(**call)) for call in calls]
    winners = [each.rule for each in decisions if not each.fail_closed]
    for rule in (*ruleset.rules[-len(rules) - 1 :], None):
        found = find_call(Wins(ruleset, rule))
        assert not (found.proved and rule in winners)
        if found.call:
            call = {"origin": "workstation", **found.call.to_json()}
            answer = plain_engine.decide(rules, call)
            assert (answer["rule"], answer["fail_closed"]) == (rule and rule.id, False)


@settings(max_examples=200)
@given(
    st.sampled_from(["git ", "git p", "sudo git push ", "env a", "if a", "for x ", "git 2"]),
    st.lists(
        st.sampled_from([*" ;()|>&\n=x", "{ a; }", "; then b; fi", "in a; do b; done"]), max_size=3
    ),
    st.sampled_from(
        [ProgramFits(("git",)), ProgramFits(("*",), ("[p2]*",)), AnyProgram(("[!b]*",))]
    ),
)
def test_the_start_of_a_text_proves_no_more_than_the_parser_finds(start, rest, condition):
    call = Call("bash", {"command": start + "".join(rest)})
    no = (CommandUnparseable(), condition)
    if find_command((ArgumentFits("command", (f"{start}*",)),), no, ANY_TEXT) is None:
        assert any(map(call.meets, no))


def rules_on(keys, patterns, **more):
    arguments = st.dictionaries(
        st.sampled_from(keys),
        st.lists(st.sampled_from(patterns), min_size=1, max_size=2),
        max_size=2,
    )
    match = st.fixed_dictionaries({"args": arguments}, optional=more)
    return st.lists(
        st.fixed_dictionaries({"match": match, "effect": strategies.effects}), max_size=4
    )


def assert_no_call_beats_the_gate(rules, default_effect, tool, harm, harmful):
    def effect(arguments):
        return plain_engine.decide(
            rules, {"tool": tool, "args": arguments}, "enforce", default_effect
        )["effect"]

    found = weakest(ENGINE.combine([policy_of(rules)], "enforce", default_effect), tool, harm=harm)
    if found.effect:
        assert EFFECTS.index(found.effect) <= min(EFFECTS.index(effect(each)) for each in harmful)
    if found.witness is not None:
        assert effect(found.witness) == found.effect
    return found


@settings(max_examples=120)
@given(
    rules_on(
        ["to", "cc", "*", "?c"],
        ["*", "*@corp.example", "a@corp.example", "*,*", "*@*@*", "*.org", "s*"],
    ),
    strategies.effects,
)
def test_no_mail_to_a_stranger_gets_less_than_the_gate(rules, default_effect):
    theirs = ["x@evil.org", "s@evil.net", "x@evil.net;a@corp.example", "a@corp.example, x@evil.org"]
    values = [None, "a@corp.example", *theirs]
    harmful = [
        {name: value for name, value in zip(("to", "cc", "bc"), each, strict=True) if value}
        for each in product(values, values, values[:3])
        if set(each[:2]) & set(theirs) or each[:2] == (None, None)
    ]
    harm = Harm(destination=(("to", "cc"), "email"))
    assert assert_no_call_beats_the_gate(rules, default_effect, "send", harm, harmful).effect


@settings(max_examples=120)
@given(
    rules_on(
        ["command"],
        ["*", "ls", "ls *", "git *", "*;*", "*$*", "*evil*", "make"],
        command=strategies.commands,
    ),
    strategies.effects,
)
def test_no_command_of_a_strangers_gets_less_than_the_gate(rules, default_effect):
    forms = [
        "{1}",
        "{0}; {1}",
        "{0} | {1}",
        "{0} $({1})",
        "{0} <({1})",
        "A=`{1}` {0}",
        "{1} && {0}",
    ]
    commands = product(forms, ["ls", "ls -l", "git status", "git push | tee"], ["evil", "sh x"])
    harmful = [{"command": form.format(*words)} for form, *words in commands] + [
        {"command": "make"}
    ]
    assert_no_call_beats_the_gate(rules, default_effect, "bash", Harm(shell=True), harmful)
