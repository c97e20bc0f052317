import os
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from typer import Option

from threatmodel.cli import options
from threatmodel.cli.output import say
from threatmodel.core.errors import InputError, Location

EXAMPLE = Path("example")
MOST_UPLOADED_BYTES = 256 * 1024 * 1024


def command(
    folder: options.WorkspaceDir = None,
    port: Annotated[
        int, Option(min=1, max=65535, help="The port to try first. If taken, a nearby one is used.")
    ] = 8888,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    allow_root: Annotated[
        bool, Option("--allow-root", help="Let JupyterLab run as root, as in a container.")
    ] = False,
) -> None:
    """Open JupyterLab on the workspace, or on an example that is kept in ./example."""
    root = choose_workspace(folder).resolve()
    say(f"Opening {root} in JupyterLab, for this machine only. Press Ctrl+C twice to stop.")

    from jupyterlab.labapp import LabApp

    server = LabApp.initialize_server(  # type: ignore[no-untyped-call]
        [
            f"--ServerApp.root_dir={root}",
            "--ServerApp.ip=127.0.0.1",
            f"--ServerApp.port={port}",
            f"--ServerApp.allow_root={allow_root}",
            f"--ServerApp.open_browser={browser}",
            f"--LabApp.open_browser={browser}",
            f"--LabApp.default_url={_first_page(root)}",
            # Left alone, JupyterLab asks outside hosts for news, updates and extensions.
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.extension_manager=readonly",
        ],
        tornado_settings={
            "page_config_hook": _without_news_prompt,
            "websocket_max_message_size": MOST_UPLOADED_BYTES,
        },
    )
    server.start()


def _without_news_prompt(_handler: object, page: dict[str, Any]) -> dict[str, Any]:
    """With no news to fetch, JupyterLab still offers some, in a box that covers the results."""
    prompt = "@jupyterlab/apputils-extension:announcements"
    return page | {"disabledExtensions": [*page.get("disabledExtensions", ()), prompt]}


def choose_workspace(folder: Path | None) -> Path:
    """The named or current workspace, or else the example. It is not loaded: a workspace with a
    mistake in it has to open too, since JupyterLab is where people mend it.
    """
    from threatmodel.workspace.example import create_example
    from threatmodel.workspace.folder import is_workspace

    for choice in [folder] if folder else [Path(), EXAMPLE]:
        if is_workspace(choice):
            return choice
    if folder or os.path.lexists(EXAMPLE):
        raise InputError(
            "is not a workspace: it has no organization.yaml. "
            "Make one with `threatmodel init DIR`, and name it with -w.",
            Location(str(folder or EXAMPLE)),
        )
    create_example(EXAMPLE)
    say(
        f"There is no workspace here, so the example was put in {EXAMPLE}. Your changes stay there."
    )
    return EXAMPLE


def _first_page(root: Path) -> str:
    first = min(root.glob("notebooks/*.ipynb"), default=None)
    return f"/lab/tree/notebooks/{quote(first.name)}" if first else "/lab"
