import pytest

import threatmodel as tm


@pytest.fixture
def risk(co):
    """The one weak path of a company with no rules, accepted until the day of the check."""
    co.top["rules"] = []
    (finding,) = co.check().reasons
    co.accept(finding, expires="2027-03-15")
    return finding


def test_an_accepted_path_stays_in_sight_and_counts_again_once_expired(co, risk):
    result = co.check()
    assert (result.verdict, result.accepted) == ("ready", (risk,))
    assert "Refunds are small" in repr(result)
    (reason,) = co.check(date="2027-03-16").reasons
    assert "expired on 2027-03-15" in reason.message


def test_rewording_and_unrelated_entries_keep_the_id(co, risk):
    co.sales["sinks"]["refunds"]["outcome"] = "Other words"
    co.sales["agents"] = {"clerk": {"tools": ["look_up"]}, **co.sales["agents"]}
    co.work(20, agent="clerk")
    assert co.outcome() == co.outcome(scope="sales") == ("ready",)


def second_tool(sales):
    sales["tools"]["zz_credit"] = {"writes": ["refunds"]}
    sales["agents"]["seller"]["tools"].append("zz_credit")


def longer_way(sales):
    sales["tools"]["hand_over"] = {"delegates_to": ["seller"]}
    sales["agents"]["sorter"] = {"tools": ["read_mail", "hand_over"]}


@pytest.mark.parametrize(
    "worsen",
    [
        second_tool,
        longer_way,
        lambda sales: sales["sinks"]["refunds"].update(severity="critical"),
        lambda sales: sales["sinks"]["refunds"].update(tier="never"),
    ],
)
def test_a_new_way_or_a_worse_harm_is_not_covered(co, risk, worsen):
    worsen(co.sales)
    result = co.check()
    assert (result.verdict, result.accepted) == ("not_ready", ())
    assert "unmatched-acceptance" in co.caveats()


def test_an_accepted_ask_does_not_cover_an_open_path(co):
    co.sales["sinks"]["refunds"]["tier"] = "never"
    co.accept(co.check().reasons[0])
    assert co.outcome() == ("ready",)
    assert co.outcome({"remove_rules": ["confirm-refunds"]}) == ("not_ready", "path-below-tier")


def test_an_id_is_no_pattern(co, risk):
    co.accept(risk, id="path-below-tier:*")
    assert co.outcome() == ("not_ready", "path-below-tier")


def test_a_lack_of_traces_cannot_be_accepted(co):
    co.calls.clear()
    co.accept(co.check().reasons[0])
    assert co.outcome() == ("not_enough_evidence", "no-traffic")
    assert "not-acceptable" in co.caveats()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"expires": "2027-02-30"}, r"accepted.yaml:6: .*not a date"),
        ({"expires": "03/04/2027"}, "could be more than one"),
        ({"expiry": "2027-01-01"}, "Did you mean 'expires'"),
        ({"owner": " "}, "'owner' is needed"),
    ],
)
def test_a_faulty_acceptance_is_refused(co, risk, keys, message):
    co.accept(risk, **keys)
    with pytest.raises(tm.InputError, match=message):
        co.check()
