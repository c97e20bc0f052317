"""The filter before parsing may let any line through, but never drop one that counts."""

import gzip
import json
import shlex

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threatmodel.policy.commands.contacts import contacts, online_names
from threatmodel.policy.commands.mentions import may_run
from threatmodel.policy.commands.parts import _word
from threatmodel.policy.commands.table import Entry, names_that


def passing(lines, names, texts=()):
    return pl.DataFrame({"line": lines}).filter(may_run(pl.col("line"), names, texts))["line"]


def dropped(lines, added=()):
    online = set(passing(lines, online_names(added), ["://"]))
    reading = set(passing(lines, names_that(["brings_in"], added)))
    found = {line: contacts(line, added) for line in lines}
    return [
        line
        for line, each in found.items()
        if (each.is_online and line not in online) or (each.brings_in and line not in reading)
    ]


@pytest.mark.parametrize(
    "line",
    [
        'c"ur"l a.example',
        "cu\\rl a.example",
        "a=cu; ${a}rl a.example",
        "verb=push; git $verb",
        "git \\\n  push",
        "git -C 'a; b' push",
        "echo é;/usr/bin/git 'push'",
        "sh -c 'cd x\ngh issue view 1'",
        "python3 -m pip install x",
        "./unknown https://a.example",
        "(git fetch)",
    ],
)
def test_it_keeps_a_command_however_it_is_spelt(line):
    assert contacts(line).is_online
    assert not dropped([line])


def test_it_keeps_every_name_of_the_table_and_of_a_workspace():
    added = (Entry("my.tool c++", frozenset({"brings_in"}), ("t.example",)),)
    lines = [f"cd x && {name}{rest}" for name in online_names(added) for rest in ("", " a.example")]
    assert "cd x && my.tool c++" in lines
    assert not dropped(lines, added)


def test_it_drops_everyday_lines():
    lines = ['git commit -m "push"', "cat src/http/curl.go", "npm test", "ls $HOME", None]
    assert passing(lines, online_names(), ["://"]).is_empty()


def test_it_keeps_every_real_command_that_counts(shared):
    with gzip.open(shared / "data/commands.jsonl.gz") as lines:
        assert not dropped([json.loads(line)["command"] for line in lines])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("a \n\\'\"$", max_size=7), st.sampled_from("'\""))
def test_a_quoted_word_is_read_as_shlex_reads_it(inside, quote):
    text = f"''{quote}{inside}{quote}"
    try:
        expected = " ".join(shlex.split(text))
    except ValueError:
        expected = text
    assert _word(text, {}) == expected
