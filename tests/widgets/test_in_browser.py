"""The widgets in real JupyterLab and Voilà, started by our own commands."""

import json
import re
import time
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

import threatmodel as tm
from tests.firefox import TAB, dark_firefox
from tests.servers import serving

PATIENCE = 120
MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture
def serve(shop, tmp_path):
    """Starts a command on the shop, and gives the address that it prints, with its token."""

    def serve(*command):
        workspace = () if "--policy" in command else ("-w", shop)
        process, *address = servers.enter_context(serving([*command, *workspace], tmp_path))
        serve.started.append(process)
        return address

    serve.log, serve.started = tmp_path / "server.log", []
    with ExitStack() as servers:
        yield serve


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def edit_a_rule_and_see_the_count_change(page):
    asks = page.locator(".tm-tile b").first
    expect(asks).to_have_text("1")
    page.get_by_role("combobox", name="Focus").first.select_option(index=3)
    expect(page.locator(".tm-sentence").first).to_contain_text("Prices leak")
    page.locator(".tm-code textarea").fill("{id: ask-pay, match: {tool: pay}, effect: ask}")
    page.keyboard.press("Control+Enter")
    expect(asks).to_have_text("3")
    expect(page.locator(".tm-sentence").first).to_contain_text("ASK Money is lost")
    expect(page.locator(".tm-box[data-kind=gate]").first).to_contain_text("was ▲ OPEN")


def save_a_department(page):
    press(page, "3 Changing")
    approver(page).fill("Shop owner")
    approver(page).blur()
    press(page, "Save and finish")
    expect(page.get_by_text("Saved the department shop")).to_be_visible()


def upload_a_trace(page, shop, padding=0):
    with page.expect_file_chooser() as asked:
        page.get_by_role("button", name="Upload traces").click()
    trace = b'{"session": "new", "tool": "pay"}' + b" " * padding + b"\n"
    asked.value.set_files({"name": "new.jsonl", "mimeType": "text/plain", "buffer": trace})
    expect(page.get_by_text("Saved traces/new.jsonl")).to_be_visible()
    assert (shop / "traces/new.jsonl").read_bytes() == trace


def approver(page):
    return page.locator(".tm-field", has_text="Who approves?").locator("input")


def test_the_widgets_work_in_jupyterlab_with_no_network(page, serve, shop, write):
    code = "import threatmodel as tm\nshop = tm.load('..')\n"
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    notebook = {
        "cells": [
            cell | {"source": code + "display(shop.simulator(), shop.form(), shop.uploader())"}
        ],
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
        "nbformat": 4,
        "nbformat_minor": 4,
    }
    write("shop/notebooks/widgets.ipynb", json.dumps(notebook))
    address, token = serve("lab", "--allow-root")
    page.goto(f"{address}?token={token}")
    page.get_by_text("| Idle").wait_for()
    page.locator(".jp-Cell .cm-content").press("Control+Enter")

    edit_a_rule_and_see_the_count_change(page)
    save_a_department(page)
    assert tm.load(shop).model.inventory.sinks["shop.payments"].approver == "Shop owner"
    # Past the 10 MiB at which a Jupyter server, left alone, drops the connection.
    upload_a_trace(page, shop, padding=11 * 1024 * 1024)
    assert page.outside == []


def test_the_app_needs_its_token_and_works_with_no_network(page, serve, shop):
    for file, name in (("departments/shop.yaml", "letters"), ("policies/rules.yaml", "ask-send")):
        text = (shop / file).read_text("utf-8")
        (shop / file).write_text(text.replace(name, f'"{MARKUP}"'), "utf-8")
    address, token = serve("app")
    page.add_init_script("window.alert = () => (localStorage.ran = 'yes')")
    refused = []
    page.on("requestfailed", lambda sent: sent.failure == "csp" and refused.append(sent.url))
    assert "/login" in page.request.get(address, max_redirects=0).headers["location"]

    page.goto(f"{address}?token={token}")
    press(page, "Paths")
    expect(page.locator(".tm-count")).to_contain_text("2 of 2 paths")
    page.get_by_role("cell", name="Prices leak").click()
    expect(page.locator(".tm-sentence")).to_contain_text("Prices leak")
    page.locator(".tm-box[data-kind=outcome]").first.click()
    expect(page.locator(".tm-count")).to_contain_text("1 of 2 paths")

    press(page, "Simulator")
    edit_a_rule_and_see_the_count_change(page)
    press(page, "Departments")
    save_a_department(page)
    expect(page.locator(".tm-entries")).to_contain_text(MARKUP)

    page.reload()
    press(page, "Departments")
    press(page, "3 Changing")
    expect(approver(page)).to_have_value("Shop owner")

    press(page, "Upload")
    upload_a_trace(page, shop)
    assert page.evaluate("localStorage.ran") is None
    # Voilà's own stylesheet links are stopped in the browser, before any connection is made.
    assert set(page.outside) <= set(refused)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def test_no_click_or_reload_loses_work_and_a_lost_server_is_plain(page, serve, shop):
    address, token = serve("app")
    page.goto(f"{address}?token={token}")
    press(page, "Simulator")
    edit_a_rule_and_see_the_count_change(page)
    box, rules = page.locator(".tm-code textarea"), page.locator(".tm-work option")
    rules.nth(2).click()
    expect(box).to_have_value(re.compile("ask-send"))
    box.fill(mistyped := "match: {tool: *}  # It took a while.")
    rules.nth(1).click()
    expect(box).to_have_value(re.compile("allow-send"))
    page.get_by_role("button", name="Remove").dblclick()
    expect(page.get_by_role("button", name="Remove")).to_be_disabled()
    rules.nth(1).click()
    expect(box).to_have_value(mistyped)
    box.press("End")
    box.press("!")
    page.get_by_role("button", name="Paths", exact=True).first.click()
    expect(page.get_by_text("Only through")).to_be_visible()
    expect(page.get_by_text("with the candidate 'unsaved changes'")).to_be_visible()
    press(page, "Simulator")
    expect(box).to_have_value(f"{mistyped}!")

    page.reload()
    press(page, "Simulator")
    expect(box).to_have_value(f"{mistyped}!")
    expect(rules).to_have_count(2)
    until(lambda: "Kernel shutdown" in serve.log.read_text("utf-8"))

    press(page, "Save")
    press(page, "Save the file")
    expect(page.get_by_text("Saved as candidates/")).to_be_visible()
    serve.started[0].terminate()
    expect(page.get_by_role("alert")).to_contain_text("The connection is lost")
    expect(page.get_by_text("Saved as candidates/")).to_be_hidden()


def test_a_harnesss_file_is_edited_reloaded_and_saved_in_firefox(program, serve, write, tmp_path):
    write("team.rules", "# Ours.\n")
    call = {"harness": "codex", "tool": "exec_command", "args": {"cmd": "git push"}}
    write("calls.jsonl", json.dumps(call | {"session": "s", "cwd": "/p"}))
    address, token = serve("app", "calls.jsonl", "--policy", "team.rules")
    rule = 'prefix_rule(["git"], decision="forbidden")'
    (profile := tmp_path / "profile").mkdir()
    with dark_firefox(program("firefox-esr", "firefox"), profile) as firefox:

        def click(selector, words=""):
            found = f"[...document.querySelectorAll('{selector}')]"
            found += f".find(e => e.offsetParent && e.textContent.trim() == '{words}')"
            box = until(lambda: firefox.evaluate(f"{found}?.getBoundingClientRect() ?? null"))
            firefox.click(box["x"] + box["width"] / 2, box["bottom"] - 8)

        def denies():
            return firefox.evaluate("document.querySelectorAll('.tm-tile b')[1]?.textContent ?? ''")

        firefox.visit(f"{address}?token={token}")
        assert until(denies) == "0"
        click(".tm-code textarea")
        firefox.press(*rule, TAB)
        until(lambda: denies() == "1")
        firefox.visit(address)
        assert until(denies) == "1"
        until(lambda: "Kernel shutdown" in serve.log.read_text("utf-8"))
        click("button", "Save")
        click("button", "Save the file")
        until((saved := tmp_path / "candidates/my-changes.rules").exists)
    assert saved.read_text("utf-8") == f"# Ours.\n{rule}"


def test_a_lead_answers_the_questions_and_loses_nothing_on_the_way(page, serve, shop):
    address, token = serve("app")
    page.goto(f"{address}?token={token}")
    press(page, "Describe a department")
    page.get_by_placeholder("such as: legal").fill("R&D/QA")
    page.keyboard.press("Enter")
    for name in ("quotes, orders", "spare"):
        page.get_by_placeholder("supplier quotes").fill(name)
        page.keyboard.press("Enter")
        expect(page.locator(".tm-entries .mod-active")).to_have_text(name)
    expect(page.get_by_role("button", name="Tools", exact=True)).to_be_hidden()
    page.get_by_role("button", name="Remove").dblclick()
    expect(page.get_by_text("Removed 'spare'")).to_be_visible()
    press(page, "Next")
    page.get_by_placeholder("bank details").fill("payments")
    page.keyboard.press("Enter")
    # The cursor stays in this box.
    page.get_by_placeholder("payment goes").fill("We pay a stranger")
    expect(page.locator(".tm-sentence")).to_contain_text("We pay a stranger")

    page.reload()
    page.set_viewport_size({"width": 420, "height": 800})
    press(page, "Departments")
    page.get_by_placeholder("supplier quotes").fill("mail")
    press(page, "Save")
    expect(page.get_by_text("Saved the department R&D/QA")).to_be_visible()
    saved = tm.load(shop).model.department_files["R&D/QA"].written
    assert list(saved.sources) == ["quotes, orders", "mail"]
    assert saved.sinks["payments"].outcome == "We pay a stranger"
    assert page.locator(".tm-form").evaluate("form => form.scrollWidth <= form.clientWidth")
