"""The table of calls, its offers and the menus in real JupyterLab and Voilà."""

import json

from playwright.sync_api import expect

from tests.firefox import dark_firefox
from tests.widgets.test_in_browser import press, serve, until

__all__ = ["serve"]


def test_from_a_figure_to_a_call_to_a_rule_in_a_notebook(page, serve, write):
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    notebook = {
        "cells": [cell | {"source": "import threatmodel as tm\ntm.load('..').simulator()"}],
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
        "nbformat": 4,
        "nbformat_minor": 4,
    }
    write("shop/notebooks/calls.ipynb", json.dumps(notebook))
    address, token = serve("lab", "--allow-root")
    page.goto(f"{address}?token={token}")
    page.get_by_text("| Idle").wait_for()
    page.locator(".jp-Cell .cm-content").press("Control+Enter")
    asks, rows = page.locator(".tm-tile b").first, page.locator(".tm-call-table tbody tr")

    page.get_by_role("button", name="Money is lost").click()
    press(page, "Ways to close the chosen path…")
    page.locator(".tm-offer", has_text="Mark read_mail").first.get_by_role("button").click()
    expect(asks).to_have_text("2")

    page.locator(".tm-mark").first.click()
    expect(rows).to_contain_text(["read_mail"])
    page.locator(".tm-tile").first.press("Enter")
    expect(rows).to_have_count(2)
    with page.expect_download() as download:
        press(page, "Download as CSV")
    assert len(download.value.path().read_text("utf-8-sig").splitlines()) == 3
    page.get_by_placeholder("Search these calls").fill("ask-pay")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(1)
    rows.first.press("Enter")
    expect(page.get_by_text("Timeline of session a")).to_be_visible()
    press(page, "Allow calls like this one…")
    expect(page.locator(".tm-offer")).to_contain_text("Money is lost, from shop.mail (ask → open)")
    page.get_by_role("button", name="Try this").dblclick()
    expect(asks).to_have_text("1")

    press(page, "New rule")
    page.get_by_placeholder("choose or type a tool").fill("read_mail")
    page.keyboard.press("Enter")
    press(page, "Try this")
    expect(asks).to_have_text("2")
    page.locator(".tm-code textarea").fill("{id: a, match: {tool: read_mial}, effect: ask}")
    expect(page.locator(".tm-under-editor .tm-lint")).to_contain_text("Did you mean 'read_mail'?")
    assert page.outside == []


def test_a_call_is_allowed_under_a_harnesss_rules_in_firefox(
    program, serve, write, record, tmp_path
):
    write("opencode.json", '{"permission": {"bash": "ask"}}')
    record("calls.jsonl", ("s", "bash", {"command": "npm test"}))
    address, token = serve("app", "calls.jsonl", "--policy", "opencode.json")
    (profile := tmp_path / "profile").mkdir()
    with dark_firefox(program("firefox-esr", "firefox"), profile) as firefox:
        firefox.visit(f"{address}?token={token}")
        for selector in (".tm-call-table tbody tr", ".tm-bar .tm-main", ".tm-offer button"):
            found = f"document.querySelector('{selector}')"
            until(lambda found=found: firefox.evaluate(f"!!{found}?.offsetParent"))
            firefox.evaluate(f"{found}.click() ?? null")
        until(lambda: firefox.evaluate("!!document.querySelector('.tm-changed')"))
        assert firefox.evaluate("document.querySelector('.tm-tile b').textContent") == "0"
