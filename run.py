"""Set everything up and run it, with nothing but Python 3.11 or later and pip.

python3 run.py          the three answers for the example company
python3 run.py test     the tests; further arguments go to pytest
"""

from __future__ import annotations

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = SCRIPTS / ("python.exe" if os.name == "nt" else "python")
STAMP = VENV / "installed.txt"
EXAMPLE = ROOT / "example"
PICTURE = EXAMPLE / "paths.html"


def run(*command: object, stdout: int | None = None) -> None:
    """Run a step. If it fails it has said why, so just pass on its exit code."""
    if code := subprocess.call([str(word) for word in command], cwd=ROOT, stdout=stdout):
        sys.exit(code)


def install(extra: str = "") -> None:
    """Make .venv hold the package and `extra`, unless a finished install of them is there."""
    # An environment holds absolute paths, so a checkout that was moved needs a new install too.
    state = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    done = STAMP.read_text(encoding="utf-8").split() if STAMP.exists() else []
    if PYTHON.exists() and {state, extra or state} <= set(done):
        return
    # The stamp is absent while pip works, so that an install cut short is done again.
    STAMP.unlink(missing_ok=True)
    print(f"Installing into {VENV}. The first time takes a minute or two.", flush=True)
    if Path(sys.prefix).resolve() != VENV.resolve():  # Windows cannot replace a running python.exe.
        run(sys.executable, "-m", "venv", VENV)
    target = f".[{extra}]" if extra else "."
    run(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-e", target)
    STAMP.write_text(f"{state} {extra}\n", encoding="utf-8")


def threatmodel(*arguments: object) -> None:
    print("\n$ threatmodel", *arguments, flush=True)
    run(PYTHON, "-m", "threatmodel", *arguments)


def show_example() -> None:
    install()
    if not (EXAMPLE / "organization.yaml").exists():
        # What `init` says to try next is what this script is about to do.
        run(PYTHON, "-m", "threatmodel", "init", EXAMPLE.name, stdout=subprocess.DEVNULL)
        print(f"Put an invented company and its synthetic traces in {EXAMPLE}.")
    threatmodel("inventory", "-w", EXAMPLE.name, "--brief")
    threatmodel("replay", "-w", EXAMPLE.name, "--brief")
    threatmodel("paths", "-w", EXAMPLE.name, "--brief", "-o", PICTURE.relative_to(ROOT), "--force")
    # A short path needs no quotes, which each of Windows's shells would want written differently.
    where = "run" if Path.cwd().resolve() == ROOT else f"go to {ROOT} and run"
    print(f"\nFor the same in a notebook, {where}: {SCRIPTS.relative_to(ROOT) / 'threatmodel'} lab")
    print(f"The picture is in {PICTURE}. Open it in a browser.")


def run_tests(arguments: list[str]) -> None:
    install("test")
    # One more than two cores, since the tests in a browser spend much of their time waiting.
    run(PYTHON, "-m", "pytest", "-n", "3", "--dist", "loadfile", *arguments)


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this script is what an older Python meets first)
        sys.exit(f"threatmodel needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if not arguments:
        show_example()
    elif arguments[0] == "test":
        run_tests(arguments[1:])
    elif arguments[0] in ("-h", "--help"):
        print(__doc__)
    else:
        print(f"error: unknown argument {arguments[0]!r}.\n\n{__doc__}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    # Redirected output on Windows has a code page, which may lack letters of this folder's name.
    sys.stdout.reconfigure(errors="replace")
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
