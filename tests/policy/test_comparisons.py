import json
import operator
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threatmodel.policy.globs import fits
from threatmodel.policy.languages.engine.comparisons import meant_numbers
from threatmodel.policy.languages.engine.documents import policy_of
from threatmodel.policy.languages.engine.number_globs import number_globs

SIGNS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
SIGNS |= {"!=": operator.ne, "=": operator.eq}
BOUNDS = st.builds(
    lambda digits, places: Decimal(digits).scaleb(-places),
    st.one_of(st.integers(-12, 12), st.integers(-1200, 1200), st.integers(-(10**9), 10**9)),
    st.sampled_from([0, 0, 0, 1, 2, 4, -2]),
)
NUMBERS = st.lists(st.one_of(st.integers(), st.floats(allow_nan=False), st.floats(-200, 200)))


def globs_for(text):
    return tuple(number_globs(meant_numbers("amount", text)))


def around(bound):
    """Numbers near the bound, and those that begin with the same digits."""
    steps = [sign * Decimal(10) ** power for power in range(-9, 4) for sign in (0, 1, -1)]
    near = [bound + step for step in steps]
    near += [each.scaleb(power) for each in near[::4] for power in (-105, -7, -1, 1, 2, 16, 105)]
    return [kind(sign * each) for each in near for sign in (1, -1) for kind in (int, float)]


def assert_exact(text, numbers, is_meant):
    globs = globs_for(text)
    for number in [*numbers, 0, 0.0, -0.0, 1e-05, 1e16, 0.0001, float("inf"), float("-inf")]:
        assert fits(globs, str(number)) == is_meant(Decimal(str(number))), (text, number, globs)


@settings(max_examples=300)
@given(st.sampled_from(sorted(SIGNS)), BOUNDS, NUMBERS)
def test_the_globs_fit_exactly_the_numbers_that_compare_so(sign, bound, numbers):
    assert_exact(f"{sign}{bound:f}", numbers + around(bound), lambda n: SIGNS[sign](n, bound))


@settings(max_examples=150)
@given(st.lists(BOUNDS, min_size=2, max_size=2, unique=True).map(sorted), NUMBERS)
def test_the_globs_fit_exactly_the_numbers_in_a_range(bounds, numbers):
    low, high = bounds
    numbers = numbers + around(low) + around(high)
    assert_exact(f"{low:f}..{high:f}", numbers, lambda n: low <= n <= high)
    assert_exact(f">{low:f} and <{high:f}", numbers, lambda n: low < n < high)
    assert_exact(f"<{low:f} or >={high:f}", numbers, lambda n: not low <= n < high)


@pytest.mark.parametrize("text", [">100", ">=1000", "<=500", "<0", ">99.99", "10..50", "!=0"])
def test_the_globs_for_everyday_bounds_are_few(text):
    assert len(globs_for(text)) <= 14


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("> $1,000", ">1000"),
        ("over 10k", ">10000"),
        ("≥1e3 EUR", ">=1000"),
        ("100+", ">=100"),
        ("100-500", "100..500"),
        ("[1-100]", "1..100"),
        ("between 1 and 5", "1..5"),
        (">=1,<=5", "1..5"),
    ],
)
def test_other_ways_to_write_a_comparison_are_understood(text, plain):
    assert globs_for(text) == globs_for(plain)


@pytest.mark.parametrize("text", ["100", "[1-9]", "2027-12", "18+", "ge0", "<html>", "1.2.3"])
def test_ordinary_values_are_no_comparisons(text):
    assert meant_numbers("label", text) is None


def warning_for(amount):
    (warning,) = policy_of([{"match": {"args": {"amount": amount}}, "effect": "ask"}]).warnings
    return warning


def test_the_warning_gives_a_list_that_can_be_pasted():
    warning = warning_for(["all", ">100"])
    globs = tuple(json.loads(warning.remedy.partition("amount: ")[2]))
    fitting = [each for each in ("all", 5, 100, 100.5, 5000, -500) if fits(globs, str(each))]
    assert (warning.check, fitting) == ("misread-value", ["all", 100.5, 5000])


@pytest.mark.parametrize("text", [">1e30", "<0.0000001", ">5 and <1"])
def test_a_comparison_that_gets_no_globs_is_still_reported(text):
    warning = warning_for(text)
    assert (warning.check, "[" in warning.remedy) == ("never-matches", False)
