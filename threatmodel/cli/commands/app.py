from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from typer import Option

from threatmodel.cli import options
from threatmodel.cli.commands.lab import MOST_UPLOADED_BYTES, choose_workspace
from threatmodel.cli.output import say

# Voilà's pages link stylesheets on other hosts. This keeps the browser from asking for them.
_ONLY_THIS_SERVER = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'self'"
)


def command(
    folder: options.WorkspaceDir = None,
    port: Annotated[
        int, Option(min=1, max=65535, help="The port to try first. If taken, a nearby one is used.")
    ] = 8866,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    theme: Annotated[Literal["light", "dark"], Option(help="The page's colours.")] = "light",
) -> None:
    """Serve the paths, the simulator, the department form and the report, with no code."""
    root = choose_workspace(folder).resolve()
    say(f"Serving {root}, for this machine only. Press Ctrl+C to stop.")

    from voila.app import Voila

    # Voilà serves files from beside its notebook, so that stands alone in a folder of its own.
    with TemporaryDirectory() as alone:
        Voila.launch_instance(
            [
                str(_notebook(Path(alone), root)),
                "--Voila.ip=127.0.0.1",
                f"--port={port}",
                "--Voila.auto_token=True",
                f"--Voila.open_browser={browser}",
                f"--theme={theme}",
            ],
            tornado_settings={
                "headers": {"Content-Security-Policy": _ONLY_THIS_SERVER},
                "allow_remote_access": False,
                "websocket_max_message_size": MOST_UPLOADED_BYTES,
            },
        )


def _notebook(folder: Path, root: Path) -> Path:
    import json

    from threatmodel.core.files import save

    # From inside the workspace, messages name its files by their short paths.
    code = f"import os\nfrom threatmodel.api.widgets import app\nos.chdir({str(root)!r})\napp()"
    cell = {"cell_type": "code", "source": code, "metadata": {}, "outputs": []}
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {
        "cells": [cell | {"execution_count": None}],
        "metadata": {"kernelspec": kernel},
        "nbformat": 4,
        "nbformat_minor": 4,
    }
    save(path := folder / "threatmodel.ipynb", json.dumps(notebook))
    return path
