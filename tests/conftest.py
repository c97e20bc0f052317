import gc
import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import pytest
from hypothesis import HealthCheck, settings

from threatmodel.canary.confine import namespace
from threatmodel.cli.main import main
from threatmodel.core.memory import OBJECTS_BETWEEN_SEARCHES

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    # Many containers set this, and each process that a test starts would compile the package anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    # As in a command. With Python's own setting, a fifth of the time goes to the collector.
    gc.set_threshold(OBJECTS_BETWEEN_SEARCHES)
    # xdist would put the files with the fewest tests last, and the slowest are among those.
    config.option.loadscopereorder = False


def pytest_collection_modifyitems(items):
    """Files that start outside programs go first, so that no worker ends long after the others."""
    slow = {item.path for item in items if "program" in item.fixturenames}
    items.sort(key=lambda item: item.path not in slow)
    gc.freeze()


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data that the project cannot hold. Its files are in data/."""
    folder = os.environ.get("THREATMODEL_SHARED")
    if not folder:
        pytest.skip("set THREATMODEL_SHARED to run against the outside data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def program():
    """Finds an outside program. Without it the test is skipped, or fails where CI requires it."""

    def find(*names):
        if found := next(filter(None, map(shutil.which, names)), None):
            return found
        return _missing(f"{names[0]} is not on the PATH")

    return find


@pytest.fixture
def opencode(program, isolated):
    program("git")
    return _fresh_harness("THREATMODEL_OPENCODE")


@pytest.fixture
def claude_code(program, isolated):
    program("git")
    return _fresh_harness("THREATMODEL_CLAUDE_CODE")


@pytest.fixture
def isolated():
    if not namespace():
        _missing("no network namespace can be had")


def _fresh_harness(variable):
    """A harness on the PATH is somebody's own, so the tests run only a copy that is named."""
    return os.environ.get(variable) or _missing(f"set {variable} to the path of a fresh copy")


def _missing(reason):
    (pytest.fail if os.environ.get("THREATMODEL_REQUIRE_TOOLS") else pytest.skip)(reason)


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs the command line in this process, in the test's folder. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Run(ended.value.code, *capfd.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    """Writes dedented text, or bytes, into the test's folder."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return path

    return write


@pytest.fixture(scope="module")
def browser(program):
    from playwright.sync_api import sync_playwright

    executable = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable,
            args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )


@pytest.fixture
def page(browser):
    """A 1366x768 page. `page.outside` lists its requests to other machines; none gets out."""
    context = browser.new_context(viewport={"width": 1366, "height": 768})
    page = context.new_page()
    page.set_default_timeout(120_000)
    page.outside = []
    local = ("file:", "data:", "blob:", "about:", "http://127.0.0.1:")
    context.on("request", lambda sent: sent.url.startswith(local) or page.outside.append(sent.url))
    yield page
    context.close()
