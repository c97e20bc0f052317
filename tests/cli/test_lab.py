import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.servers import own_port, wait_until_listening
from threatmodel.cli.start import choose_workspace


def test_the_named_or_current_workspace_opens_even_if_it_is_broken(write, monkeypatch):
    folder = write("org/organization.yaml", "version: [").parent
    assert choose_workspace(folder) == folder

    monkeypatch.chdir(folder)
    assert choose_workspace(None) == Path()
    assert not Path("example").exists()


def test_work_in_the_example_is_still_there_next_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    policy = choose_workspace(None) / "policies" / "company.md"
    policy.write_bytes(b"edited")

    assert choose_workspace(None) == Path("example")
    assert policy.read_bytes() == b"edited"


@pytest.mark.parametrize("arguments", [["-w", "example"], []])
def test_a_folder_that_is_no_workspace_is_refused_and_left_alone(cli, write, arguments):
    ours = write("example/notes.txt", "ours")

    run = cli("lab", *arguments)

    assert run.code == 2
    assert "example: is not a workspace" in run.err
    assert list(ours.parent.iterdir()) == [ours]


@pytest.fixture
def server(tmp_path):
    """What a real `threatmodel lab`, started in an empty folder, records about itself."""
    home = tmp_path / "jupyter"
    settings = {f"JUPYTER_{name}_DIR": str(home / name) for name in ("CONFIG", "DATA", "RUNTIME")}
    process = subprocess.Popen(
        [sys.executable, "-m", "threatmodel", "lab", "--no-browser", "--allow-root", *own_port()],
        cwd=tmp_path,
        env=os.environ | settings | {"IPYTHONDIR": str(home / "ipython")},
        stdin=subprocess.DEVNULL,
    )
    try:
        deadline = time.monotonic() + 120
        # The page that opens the browser is written after the record.
        while not list(home.glob("RUNTIME/jpserver-*-open.html")):
            assert process.poll() is None, "JupyterLab stopped"
            assert time.monotonic() < deadline, "JupyterLab did not start"
            time.sleep(0.1)
        record = json.loads(next(home.glob("RUNTIME/jpserver-*.json")).read_bytes())
        wait_until_listening(record["url"])
        yield record
    finally:
        process.terminate()
        process.wait(60)


def test_lab_runs_the_notebook_on_loopback_behind_a_token(page, server, tmp_path):
    assert server["hostname"] == "127.0.0.1"
    assert Path(server["root_dir"]) == (tmp_path / "example").resolve()
    assert page.request.get(f"{server['url']}api/contents").status == 403

    page.goto(f"{server['url']}?token={server['token']}")
    page.get_by_role("heading", name="Three answers before you enforce").wait_for()
    page.get_by_text("| Idle").wait_for()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).last.click()

    page.locator(".jp-OutputArea iframe").first.wait_for(state="attached")
    assert page.outside == []
    assert page.get_by_text("Jupyter news").count() == 0


def test_a_saved_lesson_keeps_its_pictures_with_no_kernel_trusted_or_not(page, server, tmp_path):
    expect.set_options(timeout=120_000)
    lesson, token = tmp_path / "example/notebooks/3-the-paths.ipynb", f"?token={server['token']}"
    revive = page.get_by_text("To use this again").first
    page.goto(f"{server['url']}lab/tree/notebooks/{lesson.name}{token}")
    page.get_by_text("| Idle").wait_for()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).last.click()
    page.get_by_text("You have not described your department").wait_for()
    page.get_by_label("(it.passwords)").check()
    expect(page.get_by_text("Right. HR's agent only files")).to_be_visible()
    expect(revive).to_be_hidden()
    with page.expect_response(
        lambda reply: reply.request.method == "PUT" and ".ipynb" in reply.url
    ):
        page.keyboard.press("Control+s")
    page.goto("about:blank")
    for session in page.request.get(f"{server['url']}api/sessions{token}").json():
        page.request.delete(f"{server['url']}api/sessions/{session['id']}{token}")
    # Any change that Jupyter did not make itself ends its trust.
    copy = lesson.with_name("untrusted.ipynb")
    copy.write_bytes(lesson.read_bytes().replace(b"15 minutes", b"16 minutes"))

    for notebook, picture in ((lesson, "svg.tm-scene"), (copy, "img[alt='The picture']")):
        page.goto(f"{server['url']}lab/tree/notebooks/{notebook.name}{token}&reset")
        page.get_by_text("| Idle").wait_for()
        page.get_by_role("heading", name="Explore").scroll_into_view_if_needed()
        expect(revive).to_be_visible()
        expect(page.locator(picture).first).to_be_visible()
        assert page.locator(picture).first.bounding_box()["height"] > 200
        expect(page.get_by_role("cell", name="finance.payments").first).to_be_visible()
        expect(page.get_by_text("model not found").first).to_be_hidden()
