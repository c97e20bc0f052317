import pytest

from tests.drawn_paths import path, paths
from threatmodel.paths.picture.page import picture, picture_page
from threatmodel.paths.picture.style import PALETTES
from threatmodel.render.html import to_html

MARKUP = '</script><img src="https://stranger.example/x" onerror="document.title=1">href'

COUNT_PIXELS = """(colour) => {
  const canvas = document.querySelector("canvas");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const wanted = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  let count = 0;
  for (let at = 0; at < data.length; at += 4) count += wanted.every((v, i) => data[at + i] === v);
  return count;
}"""
WHERE_IS = """([kind, name]) => {
  const box = picture.scene.boxes.find((box) => box.kind === kind && box.name === name);
  return picture.network.canvasToDOM({ x: box.x + box.width / 2, y: box.y + box.height / 2 });
}"""


def visit(page, write, html):
    page.goto(write("page.html", html.encode()).as_uri())


def click(frame, kind, name):
    frame.locator("canvas").click(position=frame.evaluate(WHERE_IS, [kind, name]))


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_graph_is_drawn_with_no_network_request(page, write, theme):
    page.emulate_media(color_scheme=theme)
    visit(page, write, picture_page(paths(path())))
    page.wait_for_selector("[data-drawn='6']")
    assert page.evaluate(COUNT_PIXELS, PALETTES[theme]["open"]) > 5_000
    assert page.evaluate(COUNT_PIXELS, PALETTES[theme]["deny"]) == 0
    assert page.outside == []


def test_a_click_tells_the_path_and_the_menu_changes_the_focus(page, write):
    other = path("it.logs", "it.servers", ["operator"], "deny", outcome="Servers fall")
    visit(page, write, picture_page(paths(path(witness={"to": "stranger.example"}), other)))
    assert 'pay {"to": "stranger.example"}' in page.inner_text(".tm-story")
    click(page, "agent", "operator")
    assert "rule deny-pay denies it" in page.inner_text(".tm-story")
    page.select_option("select", label="Servers fall")
    page.wait_for_selector("[data-drawn='6']")
    assert "Source 1 of 1" in page.inner_text(".tm-note")


def test_planted_markup_stays_text_in_a_notebooks_frame(page, write):
    planted = path(
        f"{MARKUP}.a", f"x.{MARKUP}", [MARKUP], outcome=MARKUP, writer=MARKUP, witness={MARKUP: 1}
    )
    visit(page, write, to_html([picture(paths(planted))]))
    frame = page.wait_for_selector("iframe[sandbox='allow-scripts']").content_frame()
    frame.wait_for_selector("[data-drawn='6']")
    frame.locator("canvas").hover(position=frame.evaluate(WHERE_IS, ["agent", MARKUP]))
    assert frame.wait_for_selector(".vis-tooltip").text_content() == MARKUP
    assert MARKUP in frame.inner_text(".tm-story")
    assert frame.locator("img").count() == page.locator("img").count() == 0
    assert page.outside == []


def test_credentials_are_masked_even_where_the_text_is_cut():
    secret = "not" + "-a-real-password" * 8
    address = f"https://user:{secret}@host.example"
    planted = path(f"x.{address}", agents=[address], outcome=address, witness={"url": address})
    assert "a-real" not in picture_page(paths(planted))
