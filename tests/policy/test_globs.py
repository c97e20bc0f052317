from fnmatch import fnmatchcase

import polars as pl
from hypothesis import example, given, settings
from hypothesis import strategies as st

from threatmodel.policy.globs import escape, fits, is_literal, regex

pieces = st.sampled_from([*"ab*?[]!-^\\\n.é&", "[a-c]", "[!a]", "[c-a]", "[]]", "[--/]"])
globs = st.lists(st.lists(pieces, max_size=5).map("".join), max_size=2).map(tuple)
texts = st.text("abc[]!-^\\\n.é/&", max_size=4)


@settings(max_examples=500)
@given(globs, st.lists(texts, max_size=8))
@example(("*",), [])
@example(("",), ["\n"])
@example(("[!]", "[]"), ["[!]", "[]"])
def test_one_text_and_a_column_are_both_matched_as_fnmatch_does(globs, drawn):
    texts = [*drawn, "", *"abc[]!-^\\\n.é/", *globs]
    expected = [any(fnmatchcase(text, glob) for glob in globs) for text in texts]
    assert [fits(globs, text) for text in texts] == expected
    assert pl.Series(texts).str.contains(regex(globs)).to_list() == expected


@given(st.text("a*?[]!", max_size=5), st.text("a*?[]!", max_size=5))
def test_escaped_text_matches_only_itself(text, other):
    assert fits((escape(text),), text)
    assert fits((escape(text),), other) == (text == other)


def test_an_unclosed_bracket_is_literal():
    assert is_literal("a[b")
    assert not is_literal("a[b]")
