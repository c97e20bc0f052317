"""The report's first page, and the first screen of a check."""

import re
from html import unescape

import threatmodel as tm
from threatmodel.verdict.report.decision import decision_html
from threatmodel.verdict.report.page import report_html
from threatmodel.workspace.example import create_example

JARGON = r"\b(tier|sink|taint|unbound|interval|engine|gate|threatmodel|[0-9a-f]{12})\b"


def words(check):
    text = re.sub(r"(?s)<style>.*?</style>|<[^>]+>", " ", decision_html(check))
    return " ".join(unescape(text).split())


def test_it_says_what_is_switched_on_for_whom_and_who_approves_each_outcome(co):
    co.sales["sinks"]["prices"] = {"outcome": "Prices drop", "severity": "low", "tier": "never"}
    page = words(co.check(scope="sales"))
    assert "For: 1 AI agent of sales: seller." in page
    assert "Money leaves high A person is asked Sales lead" in page
    assert "Prices drop low No outside text reaches it Nobody: it must never happen" in page
    assert "Risks accepted None." in page
    assert "Switch the rules on. (advised)" in page


def test_an_accepted_risk_is_listed_and_still_shown_as_open(co):
    co.top["rules"] = []
    assert re.search(r"Not yet\.[^(]*\(advised\)", words(co.check(scope="sales")))
    co.accept(co.check().reasons[0], expires="2030-01-01")
    page = words(co.check(scope="sales"))
    assert "Money leaves high Nothing stops it" in page
    assert "Money leaves (from sales.inbox) Sales lead Refunds are small 2030-01-01" in page


def test_a_leads_half_alone_names_no_stand_in(co):
    del co.sales["tools"], co.sales["agents"]
    co.calls = []
    page = words(co.check(scope="sales"))
    assert "which IT has not named yet" in page
    assert not re.search(JARGON, page)


def test_a_harness_s_own_rules_are_rolled_out_and_nothing_is_switched(co):
    co.write("policies/settings.json", '{"permissions": {"deny": ["WebFetch"]}}')
    co.top = {"policies": ["settings.json"]}
    page = words(co.check(scope="sales"))
    assert "What would be rolled out" in page
    assert not re.search("enforc|engine|taint|switch", page, re.IGNORECASE)


def test_the_example_s_first_screen_is_plain_and_each_page_fits_one_sheet(page, tmp_path):
    create_example(root := tmp_path / "example")
    workspace = tm.load(root)
    assert not re.search(JARGON, repr(workspace.check()).partition("Details:")[0])
    good = workspace.with_candidate(root / "candidates/good.yaml")
    for each in (workspace, good):
        for scope in (None, "procurement"):
            page.set_content(report_html(each.check(scope=scope)))
            page.add_style_tag(content=".evidence { display: none }")
            assert page.pdf(format="A4").count(b"/Type /Page\n") == 1
