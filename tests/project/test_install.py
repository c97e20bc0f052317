"""The package as users get it: built, and installed away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from threatmodel.workspace.example import example_files

CHECKOUT = Path(__file__).parents[2]
# The libraries and the build backend are this environment's, so no network is needed.
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, check=False, **options)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def pip(command, *arguments):
    run(sys.executable, "-m", "pip", command, *OFFLINE, "--no-cache-dir", *arguments)


@pytest.fixture
def wheel(tmp_path):
    pip("wheel", "--wheel-dir", tmp_path / "dist", CHECKOUT)
    return next(tmp_path.glob("dist/*.whl"))


@pytest.fixture
def git_url(tmp_path, program):
    """A new repository of the files as they are now, so that uncommitted work is tested too."""
    repository = tmp_path / "repository"
    clutter = shutil.ignore_patterns(".git", ".venv", ".hypothesis", ".*_cache", "__pycache__")
    shutil.copytree(CHECKOUT, repository, ignore=clutter)
    git = [program("git"), "-C", repository, "-c", "commit.gpgsign=false"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "-c", "user.name=test", "-c", "user.email=test@ci.example", "commit", "-m", "Test")
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_an_installed_copy_makes_the_example_and_answers(origin, request, tmp_path):
    target = tmp_path / "installed"
    pip("install", "--no-compile", "--target", target, request.getfixturevalue(origin))
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}
    script = next(file for file in target.glob("*/threatmodel*") if file.is_file())

    where = "from threatmodel.core.bundled import bundled; print(bundled('notebooks').as_uri())"
    assert run(sys.executable, "-c", where, **outside).decode().startswith(target.as_uri())

    run(script, "init", "org", **outside)
    for name, original in example_files().items():
        copy, shipped = (tmp_path / "org" / name).read_bytes(), original.read_bytes()
        # The traces' dates move with the calendar.
        assert len(copy) == len(shipped) if name.parts[0] == "traces" else copy == shipped

    replay = json.loads(run(script, "replay", "-w", "org", "--format", "json", **outside))
    assert replay["ask"] > 0

    assert b"procurement.bank_details" in run(
        script, "paths", "-w", "org", "-o", "p.html", **outside
    )
    assert b"supplier_mail" in (tmp_path / "p.html").read_bytes()
