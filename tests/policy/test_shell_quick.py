"""The quick way either declines a command or agrees with bashlex."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threatmodel.policy.shell.parse import parse_command
from threatmodel.policy.shell.quick import Unsure, parse_quickly
from threatmodel.policy.shell.tree import parse_with_bashlex

INERT = ["a", "b/c", "X", "env", "x=", "x+=", "é=", "1", "²", "-", "~", "$a", "${a}", "$$", "\xa0"]
SPECIAL = [*"'\"\\`$#{}()<>! \t\r", "\\\n", "\\'", "$(a)", "$(a | b)", "`a`", "${", "$[", "$'"]
KEYWORDS = ["if", "then", "fi", "while", "do", "done", "for v in", "time", "case", "[[", "{", "}"]
OPERATORS = ["; ", ";", "\n", " && ", "||", " | ", "|&", "&", " &&\n", " \\\n", " # c\n", ";#c\n"]
LIST_OPERATORS = [";", " ; ", "\n", " \n\n ", "&&", " || ", "|", " | ", " # c\n"]
REDIRECTS = [">", "> ", "2>>", "&>", "<", "<<<", ">|", "2>&1", ">&-", ">&"]
HERE_DOCUMENTS = ["<<'E'\n", "<<-'E' ", "\"$(cat <<'E'\n", "\nE\n", "\n'E'\n", "\n\t'E'\n", ')"']
COMPOUNDS = [
    "%s",
    "(%s)",
    "{ %s; } >f",
    "! %s",
    "if a; then %s; else b; fi",
    "while a; do %s; done&>f",
    "for v in a $(b); do\n%s\ndone",
    'a "$(%s)"',
    "x=$(%s) a",
]


def joined(parts, most, between=""):
    return st.lists(parts, min_size=1, max_size=most).map(between.join)


def wrapped(forms, inner):
    return st.builds(str.__mod__, st.sampled_from(forms), inner)


def chain(commands):
    more = st.builds(str.__add__, st.sampled_from(OPERATORS), commands)
    return st.builds(str.__add__, commands, st.lists(more, max_size=2).map("".join))


text = joined(st.sampled_from(INERT * 4 + SPECIAL), 3)
words = joined(wrapped(["%s", "%s", "'%s'", '"%s"'], text), 2)
simple = joined(wrapped(["%s"] * 20 + [f"{redirect}%s" for redirect in REDIRECTS], words), 3, " ")
plain = st.sampled_from(["a", "b c", "env", "x=1", ">f", "2>&1 a", "a $(b | c)"])
spaced = [f"{keyword} " for keyword in KEYWORDS]

SCRIPTS = {
    "words": simple,
    "grammar": chain(wrapped(COMPOUNDS, chain(wrapped(COMPOUNDS, plain)))),
    "lists": joined(st.builds(str.__add__, plain, st.sampled_from(LIST_OPERATORS)), 9).map(
        "{}a".format
    ),
    "fragments": joined(st.sampled_from(INERT + SPECIAL + spaced + OPERATORS + REDIRECTS), 7),
    "here-documents": joined(st.sampled_from(HERE_DOCUMENTS * 3 + ["a "] * 9 + SPECIAL), 6),
}


@pytest.mark.parametrize("kind", SCRIPTS)
def test_the_quick_parse_is_bashlexs(kind):
    answers = []

    @settings(max_examples=400)
    @given(SCRIPTS[kind])
    def compare(script):
        with suppress(Unsure):
            answers.append(parse_quickly(script))
            assert answers[-1] == parse_with_bashlex(script)

    compare()
    assert len(answers) > 60, "too few scripts took the quick way for this to show anything"


@pytest.mark.parametrize(
    "script",
    [
        "a;# bashlex skips one character\nb",
        "a { x=$(b)",
        "a > 1>f",
        "a &2>f",
        "if&>f a; then b; fi&>f",
        "for X in a; do b | c; done",
        "for v in { x=1; do a; done",
        "cat <<'E'\nx\n'E'\nb",
        "cat <<'E'\nx\n'\\\nE'\nb",
        "a 'b'\"$(cat <<'E'\nx\nE\n)\"'c'",
        "a \\",
        "²=$(a) b",
    ],
)
def test_bashlexs_oddities_are_kept_or_left_to_it(script):
    assert parse_command(script) == parse_with_bashlex(script)
