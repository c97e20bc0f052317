"""The saved page, the SVG and a notebook's frame, in Chromium and in Firefox."""

from dataclasses import replace
from html import unescape

import pytest
from playwright.sync_api import expect

import threatmodel as tm
from tests.drawn_paths import path, paths
from tests.firefox import DOWN, ENTER, RIGHT, TAB, dark_firefox
from threatmodel.paths.picture.page import picture, picture_page
from threatmodel.paths.picture.svg import picture_svg, still_picture
from threatmodel.render.html import to_html

MARKUP = '</script><img src="x" onerror="document.title=1">href'
WHITE, BLACK = "rgb(255, 255, 255)", "rgb(17, 17, 17)"
TWO = paths(
    path(witness={"to": "stranger.example"}),
    path("it.logs", "it.servers", ["operator"], "deny", outcome="Servers fall"),
)


@pytest.fixture
def visit(page, write):
    return lambda text, name="page.html": page.goto(write(name, text.encode()).as_uri())


def lit(page):
    return set(
        page.locator("[data-paths]:not(.tm-dim)").evaluate_all("s => s.map(e => e.dataset.paths)")
    )


def test_any_corner_of_a_box_lights_and_tells_its_path(page, visit):
    visit(picture_page(TWO))
    assert 'pay {"to": "stranger.example"}' in page.inner_text(".tm-story")
    assert lit(page) == {"0", "1"}
    box = page.locator(".tm-box[data-kind=outcome]").last
    size = box.bounding_box()
    box.hover(position={"x": 6, "y": 6})
    assert lit(page) == {"1"}
    box.click(position={"x": size["width"] - 6, "y": size["height"] - 6})
    page.locator("h1").hover()
    assert lit(page) == {"1"}
    assert "rule deny-pay denies it" in page.inner_text(".tm-story")
    assert page.outside == []


def test_the_keyboard_reaches_every_path_and_the_menu_changes_the_focus(page, visit):
    visit(picture_page(TWO))
    page.focus("select")
    for key in ("Tab", "ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert "operator" in page.get_attribute("[aria-pressed=true]", "aria-label")
    assert "Servers fall" in page.inner_text(".tm-story")
    page.keyboard.press("Escape")
    assert page.locator("[aria-pressed=true]").count() == 0
    page.select_option("select", label="Servers fall (it.servers)")
    assert page.locator(".tm-box").count() == 6


def test_the_pointer_the_keyboard_and_the_dark_theme_in_firefox(program, write, tmp_path):
    story = "document.querySelector('.tm-story').innerText"
    with dark_firefox(program("firefox-esr", "firefox"), tmp_path) as firefox:
        firefox.visit(write("page.html", picture_page(TWO).encode()))
        firefox.evaluate("document.querySelector('select').focus() ?? null")
        firefox.press(TAB, DOWN, RIGHT, ENTER)
        assert "Servers fall" in firefox.evaluate(story)
        box = firefox.evaluate("document.querySelector('[data-kind=sink]').getBoundingClientRect()")
        firefox.click(box["right"] - 10, box["bottom"] - 10)
        assert "Money goes" in firefox.evaluate(story)
        dimmed = "[...document.querySelectorAll('.tm-box.tm-dim')].map(box => box.dataset.paths)"
        assert firefox.evaluate(dimmed) == ["1"] * 6

        firefox.visit(write("slide.svg", picture_svg(TWO).encode()))
        assert firefox.evaluate("getComputedStyle(document.querySelector('rect')).fill") == BLACK


def test_a_departments_pages_reach_all_its_outcomes(page, visit):
    visit(picture_page(paths(*(path(sink=f"shop.sink{n}") for n in range(25)))))
    page.select_option("select", label="shop")
    for _ in range(3):
        page.get_by_label("Next page").click()
    assert "Outcomes 22 to 25 of 25" in page.inner_text(".tm-note")


def test_a_long_story_is_not_cut_in_a_narrow_window(page, visit):
    page.set_viewport_size({"width": 520, "height": 720})
    visit(picture_page(paths(path(agents=[f"agent{n}" for n in range(9)]))))
    panel, last = (page.locator(each).last.bounding_box() for each in (".tm-panel", "li"))
    assert last["y"] + last["height"] <= panel["y"] + panel["height"]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize(("light", "paper"), [("true", WHITE), ("false", BLACK)])
def test_pictures_follow_the_notebooks_theme(page, visit, light, paper):
    page.emulate_media(color_scheme="null")
    visit(f'<body data-jp-theme-light="{light}">{to_html([still_picture(TWO), picture(TWO)])}')
    expect(page.locator("svg > rect")).to_have_css("fill", paper)
    expect(page.frame_locator("iframe").locator("body")).to_have_css("background-color", paper)


def test_planted_markup_stays_text(page, visit):
    planted = path(
        f"{MARKUP}.a", f"x.{MARKUP}", [MARKUP], outcome=MARKUP, writer=MARKUP, witness={MARKUP: 1}
    )
    result = replace(paths(planted), candidates=(MARKUP,))
    visit(picture_page(result))
    assert page.locator("[data-kind=outcome] title").text_content() == MARKUP
    assert MARKUP in page.inner_text(".tm-story")
    assert MARKUP in page.inner_text("h1")
    assert page.locator("img").count() == 0
    visit(to_html([picture(result)]), "cell.html")
    frame = page.frame_locator("iframe[sandbox='allow-scripts']")
    expect(frame.locator(".tm-made-with")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0


def test_credentials_are_masked_even_where_the_text_is_cut():
    secret = "not" + "-a-real-password" * 8
    address = f"https://user:{secret}@host.example"
    planted = path(f"x.{address}", agents=[address], outcome=address, witness={"url": address})
    assert "a-real" not in picture_page(paths(planted))


def test_a_page_that_cannot_hold_everything_says_where_it_ends():
    html = picture_page(paths(*(path(sink=f"shop.sink{n}") for n in range(700))))
    assert "This copy ends here" in html
    assert "This copy ends here" not in picture_page(TWO)


def test_a_picture_names_its_candidate(cli, tmp_path):
    cli("init", "example")
    cline = tm.load(tmp_path / "example/incidents/cline")
    fixed = cline.with_candidate(tmp_path / "example/incidents/cline/candidates/fix.yaml")
    for draw in (picture_page, picture_svg):
        assert "with the candidate 'fix.yaml'" in unescape(draw(fixed.paths()))
        assert "with the candidate" not in draw(cline.paths())


def test_only_a_walked_path_has_a_thick_line_whichever_is_chosen(page, visit):
    def widths():
        lines = page.locator(".tm-wire [stroke]")
        return lines.evaluate_all("lines => lines.map((e) => getComputedStyle(e).strokeWidth)")

    visit(picture_page(replace(TWO, find_walked=lambda: {("it.logs", "it.servers"): 1})))
    at_first = widths()
    assert set(at_first) == {"2px", "6px"}
    page.locator(".tm-box[data-kind=outcome]").last.click()
    assert widths() == at_first
