import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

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
