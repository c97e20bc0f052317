import pytest

import threatmodel as tm


@pytest.fixture
def saved(co, tmp_path):
    co.check().save(tmp_path / "then.json")
    return tmp_path / "then.json"


def test_the_same_workspace_has_not_changed(co, saved):
    assert "Nothing has changed" in repr(co.check(earlier=saved))


def test_a_name_that_sounds_secret_survives_saving(co, tmp_path):
    co.sales["sinks"]["passwords"] = co.sales["sinks"].pop("refunds")
    co.sales["tools"]["refund"]["writes"] = ["passwords"]
    co.check().save(tmp_path / "then.json")
    assert co.check(earlier=tmp_path / "then.json").changes == ()


def test_it_tells_what_has_rotted(co, saved):
    co.add_support()
    co.work(40, agent="helper")
    co.top |= {"rules": [], "review_due": "2027-04-01", "thresholds": {"min_days": 1}}
    found = [(each.check, each.message) for each in co.check(earlier=saved).changes]
    assert found[:2] == [
        ("path-opened", "The path from sales.inbox to sales.refunds went from ask to open."),
        ("path-opened", "The path from support.inbox to support.refunds is new, and open."),
    ]
    assert {check for check, _ in found[2:]} == {
        *("agents-added", "tools-added", "sources-added", "sinks-added", "reviews-added"),
        *("thresholds-changed", "load-moved", "review-due"),
    }


def test_another_scope_is_refused(co, saved):
    with pytest.raises(tm.InputError, match="is a check of every scope"):
        co.check(earlier=saved, scope="sales")
