"""Times the widgets and the saved picture in Chromium, from a click to the last thing drawn.

    python -m benchmarks.browser [example] [company] [--screenshots FOLDER]

The workspaces are the synthetic ones of `everything`, served by `threatmodel app`. The times are
the page's own clock's, so they include Python, the connection, layout and painting.
"""

import argparse
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Locator, Page, sync_playwright

import threatmodel as tm
from benchmarks.everything import CALLS, write_workspace
from benchmarks.plain_loop import loop_seconds
from tests.servers import serving

Actions = Iterator[tuple[str, Callable[[], object], str]]
"""A name, what the reader does, and the element whose text then changes."""

_PARTS = ("example", "company")
_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
_OFFLINE = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_PATIENCE_MS = 180_000
_STOPWATCH = """
window.watch = { acted: 0, drawn: 0, text: (of) => document.querySelector(of)?.textContent ?? "" };
for (const name of ["click", "keydown", "change"])
  addEventListener(name, (event) => (watch.acted = event.timeStamp), true);
// A task that a frame's callback queues runs once that frame is painted.
const painted = () => setTimeout(() => (watch.drawn = performance.now()));
new MutationObserver(() => requestAnimationFrame(painted)).observe(document, {
  subtree: true, childList: true, attributes: true, characterData: true,
});
"""
_SETTLED = """([element, before]) => ![before, ""].includes(watch.text(element))
  && watch.drawn > watch.acted && performance.now() - watch.drawn > 600"""


def seconds_to_draw(page: Page, act: Callable[[], object], element: str) -> float:
    """From the last key or click, or else from the page's loading, until nothing more changes."""
    before = page.evaluate("(element) => window.watch?.text(element)", element)
    act()
    page.wait_for_function(_SETTLED, arg=[element, before], polling=200)
    return float(page.evaluate("watch.drawn - watch.acted")) / 1000


def in_the_app(page: Page, address: str) -> Actions:
    def button(name: str) -> Locator:
        return page.get_by_role("button", name=name, exact=True).first

    def rewrite(name: str, tool: str) -> None:
        rule = {"id": name, "match": {"tool": tool}, "effect": "deny"}
        page.locator(".tm-code textarea").fill(json.dumps(rule))
        page.keyboard.press("Control+Enter")

    yield "app: open", partial(page.goto, address), ".tm-tabs"
    yield "explorer: open", button("Paths").click, ".tm-count"
    yield from _in_the_picture(page, "explorer")
    yield "explorer: filter", page.get_by_label("Only paths guarded too weakly").click, ".tm-count"
    yield "explorer: a row", page.locator(".tm-listing tbody tr").last.click, ".tm-story"
    yield "explorer: a box", page.locator(".tm-box[data-kind=agent]").first.click, ".tm-count"
    yield "simulator: open", button("Simulator").click, ".tm-tile"
    scopes = page.get_by_role("combobox", name="Edit")
    for kind in ("agent", "department", "the organization"):
        scopes.select_option(scopes.locator("option", has_text=kind).first.get_attribute("value"))
        page.wait_for_timeout(600)
        yield f"simulator: add a rule for {kind}", button("Add").click, ".tm-status"
        yield "simulator: rewrite it", partial(rewrite, kind[:3], "bash"), ".tm-status"
    yield "simulator: a mark", button("Mark").or_(button("Unmark")).click, ".tm-status"
    yield "simulator: a mode", button("enforce").click, ".tm-status"
    yield "simulator: undo", button("Undo").click, ".tm-status"
    yield "calls: open", button("Calls").click, ".tm-calls"
    yield "calls: one call", page.locator(".tm-calls tr[data-go]").last.click, ".tm-calls"


def in_the_file(page: Page, file: Path) -> Actions:
    yield "saved picture: open", partial(page.goto, file.as_uri()), ".tm-note"
    source = page.locator(".tm-box[data-kind=source]").last
    yield "saved picture: a box", source.click, ".tm-story"
    yield from _in_the_picture(page, "saved picture")


def _in_the_picture(page: Page, title: str) -> Actions:
    yield f"{title}: next page", page.get_by_role("button", name="Next page").click, ".tm-note"
    focus = page.get_by_role("combobox", name="Focus")
    yield f"{title}: a department", partial(focus.select_option, index=2), ".tm-note"


def measure(page: Page, part: str, yardstick: float, screenshots: Path | None) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, file = Path(name, part), Path(name, "paths.html")
        write_workspace(folder, CALLS[part])
        tm.load(folder).paths().save(file)
        print(f"\n{part}")
        with serving(["app", "-w", folder], Path(name)) as (_, address, token):
            for actions in (in_the_app(page, f"{address}?token={token}"), in_the_file(page, file)):
                for title, act, element in actions:
                    seconds = seconds_to_draw(page, act, element)
                    print(f"  {title:<46}{seconds:>8.2f} s{seconds / yardstick:>8.2f}", flush=True)
                    if screenshots:
                        page.screenshot(path=screenshots / f"{part} {title.replace(':', '')}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=_PARTS, help=", ".join(_PARTS))
    parser.add_argument("--screenshots", type=Path, help="a folder for a picture of each step")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(_PARTS):
        parser.error(f"There is no part '{min(unknown)}'.")
    if not (program := next(filter(None, map(shutil.which, _BROWSERS)), None)):
        parser.error("Install Chromium first.")
    yardstick = loop_seconds()
    print(f"plain loop on 15,000 calls: {yardstick:.1f} s")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_OFFLINE)
        for part in options.parts:
            page = browser.new_page(viewport={"width": 1366, "height": 1100})
            page.set_default_timeout(_PATIENCE_MS)
            page.add_init_script(_STOPWATCH)
            measure(page, part, yardstick, options.screenshots)


if __name__ == "__main__":
    main()
