from threatmodel.core.words import listed, share, shortened


def test_a_share_never_rounds_to_none_or_all():
    shares = [share(part, 1000) for part in (0, 1, 999, 1000)]
    assert [text.split()[-1] for text in shares] == ["(0%)", "(<1%)", "(>99%)", "(100%)"]


def test_a_long_list_says_how_many_it_leaves_out():
    assert listed("abcde", most=3) == "a, b and 3 more"
    assert listed("ab") == "a and b"


def test_shortened_text_shows_that_it_was_cut():
    assert shortened("a\n b") == "a b"
    assert shortened("a" + " " * 999 + "b", 10) == "a..."
