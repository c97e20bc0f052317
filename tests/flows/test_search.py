"""A text is ruled out by its outline, which must never hide a value that its normal form has."""

import random

import pytest

from threatmodel.flows import search
from threatmodel.flows.search import Texts, normal

PIECES = [
    *"\\\n\r\t \"'.:/,-1bnÉΣİ→",
    *("\\n", "\\t", "\\\n ", "u00C9", "\\u0042", "http://", "HTTPS://", "www.", "&amp;", "evil"),
    "DE89 3704 0044 0532 0130 00",
]


@pytest.mark.parametrize("as_if_large", [False, True])
def test_a_search_finds_what_reading_every_text_finds(monkeypatch, as_if_large):
    for limit in ("_MANY_VALUES", "_MANY_BYTES", "_WORTH_AN_ARRAY") if as_if_large else ():
        monkeypatch.setattr(search, limit, 0)
    chance, found = random.Random(1), 0
    for _ in range(300):
        texts = {step: "".join(chance.choices(PIECES, k=12)) for step in range(0, 10, 2)}
        cuts = (normal(text)[chance.randrange(6) :][:20].strip() for text in texts.values())
        values = list(filter(None, cuts))
        searched = Texts(list(texts), texts.__getitem__, values)
        for value in values * 2:
            last = chance.randrange(10)
            expected = [step for step in texts if step <= last and searched.holds(step, value)]
            assert list(searched.steps_with(value, last)) == expected
            found += len(expected)
    assert found > 500
