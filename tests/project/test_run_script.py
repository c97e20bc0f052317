"""run.py on a scratch checkout. Only making the environment and pip are stood in for."""

import importlib.util
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture
def script(tmp_path, write):
    write("pyproject.toml", "first")
    copy = shutil.copy(Path(__file__).parents[2] / "run.py", tmp_path)
    spec = importlib.util.spec_from_file_location("run", copy)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def installs(script):
    """What pip was asked to install, in order."""
    asked = []

    def run(*command):
        script.SCRIPTS.mkdir(parents=True, exist_ok=True)
        script.PYTHON.touch()
        if "pip" in command:
            asked.append(command[-1])

    script.run = run
    return asked


def test_it_installs_only_what_is_not_there_yet(script, installs):
    for extra in ("", "", "test", "test", ""):
        script.install(extra)

    assert installs == [".", ".[test]"]


def test_it_installs_again_when_the_project_file_changed(script, installs, write):
    script.install("test")
    write("pyproject.toml", "second")
    script.install()
    script.install("test")

    assert installs == [".[test]", ".", ".[test]"]


def test_it_installs_again_after_an_install_that_was_cut_short(script, installs):
    script.install()
    working, script.run = script.run, lambda *command: sys.exit(1)
    with pytest.raises(SystemExit):
        script.install("test")
    script.run = working
    script.install()

    assert installs == [".", "."]


def test_on_windows_it_uses_scripts_and_never_replaces_the_running_python(script, monkeypatch):
    with monkeypatch.context() as windows:
        windows.setitem(sys.modules, "os", SimpleNamespace(name="nt"))
        script.__spec__.loader.exec_module(script)
    commands = []
    script.run = lambda *command: commands.append(command[:3])
    script.VENV.mkdir()
    monkeypatch.setattr(sys, "prefix", str(script.VENV))

    script.install()

    assert commands == [(script.VENV / "Scripts" / "python.exe", "-m", "pip")]


def test_it_gives_the_three_answers_and_ends_with_the_picture(script, capfd):
    script.install = lambda: None
    script.PYTHON = sys.executable

    script.main([])

    out = capfd.readouterr().out
    commands = [line.split()[2] for line in out.splitlines() if line.startswith("$ threatmodel")]
    assert commands == ["inventory", "replay", "paths"]
    assert str(script.PICTURE) in out.splitlines()[-1]
    assert b"tm-scene" in script.PICTURE.read_bytes()


def test_a_failed_step_ends_the_run_with_its_exit_code(script, write, capfd):
    script.install = lambda: None
    script.PYTHON = sys.executable
    write("example/organization.yaml", "version: [")

    with pytest.raises(SystemExit) as ended:
        script.main([])

    assert ended.value.code == 2
    assert "The picture is in" not in capfd.readouterr().out
