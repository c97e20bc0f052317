"""The commands under "Start": init, lab and app."""

import json
import os
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal
from urllib.parse import quote

from typer import Argument, Option

import threatmodel as tm
from threatmodel.cli import options
from threatmodel.cli.output import print_json, say
from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import save
from threatmodel.core.masking import printable

EXAMPLE = Path("example")
_MOST_UPLOADED_BYTES = 256 * 1024 * 1024
# Voilà's pages link stylesheets on other hosts. This keeps the browser from asking for them.
_ONLY_THIS_SERVER = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'self'"
)
_NEXT_STEPS = {
    "inventory": "what the agents read and can change",
    "replay": "which asks the rules would fire",
    "paths": "the worst that a stranger's text can cause",
    "lab": "the same three answers in a notebook, and the workshop",
}
_TEAM_STEPS = """\
  threatmodel flows                                     # the planted instruction that was followed
  threatmodel draft --confirm -o departments/shop.yaml  # once you have read its guesses
  threatmodel suggest -o candidates/safer.yaml
  threatmodel check --candidate candidates/safer.yaml
  threatmodel export --candidate candidates/safer.yaml --to claude-code -o out"""
_FIRST_STEPS = """Put your transcripts in traces/ and your rules in policies/company.md. Then:
  threatmodel replay                          # which asks the rules would fire
  threatmodel draft -o departments/NAME.yaml  # a first department, from the traces
  threatmodel check                           # may we enforce?

Department leads fill in templates/blank.xlsx, and upload it in 'threatmodel app'."""

Port = Annotated[
    int, Option(min=1, max=65535, help="The port to try first. If taken, a nearby one is used.")
]
Browser = Annotated[bool, Option(help="Open the page in a browser.")]


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to make the workspace.")],
    empty: Annotated[
        bool, Option("--empty", help="Leave the example out, to describe your own agents.")
    ] = False,
    projects: Annotated[
        list[Path] | None,
        Option(
            "--from",
            metavar="PROJECT",
            help="Read this project's settings, MCP servers and transcripts. Repeatable.",
        ),
    ] = None,
    traces: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="With --from: these transcripts, not its own. Repeatable."),
    ] = None,
    coding_team: Annotated[
        bool, Option("--coding-team", help="Use a synthetic team's project in place of yours.")
    ] = False,
    output_format: options.Format = "text",
) -> None:
    """Make a workspace: from your project, with an example company, or empty."""
    if coding_team and (empty or projects or traces):
        raise InputError("--coding-team cannot go with --from, --traces or --empty.")
    if projects and not empty:
        from threatmodel.cli.from_project import init_from

        init_from(folder, projects, traces or [], output_format, f"cd {_quoted(folder)}")
        return
    if projects or traces:
        raise InputError("--from cannot go with --empty." if projects else "--traces needs --from.")
    files = (
        tm.create_coding_team(folder) if coding_team else tm.create_workspace(folder, empty=empty)
    )
    if output_format == "json":
        print_json({"workspace": str(folder), "files": [str(file) for file in files]})
        return
    if empty:
        print(printable(f"Made an empty workspace in {folder}. Run commands in that folder."))
        print(f"\n{_FIRST_STEPS}")
        return
    invented = "coding team" if coding_team else "company"
    made = f"Made a workspace in {folder}, with an invented {invented} and synthetic traces."
    print(printable(made))
    print("\nTry:")
    if folder != Path():
        print(printable(f"  cd {_quoted(folder)}"))
    if coding_team:
        print(_TEAM_STEPS)
        return
    for name, answer in _NEXT_STEPS.items():
        print(f"  threatmodel {name:<11} # {answer}")
    print("\nFor your own agents, start from 'threatmodel init DIR --from PROJECT'.")
    print("Department leads can fill in the Excel workbooks in templates/.")


def _quoted(folder: Path) -> str:
    return f'"{folder}"' if os.name == "nt" else shlex.quote(str(folder))


def lab(
    folder: options.WorkspaceDir = None,
    port: Port = 8888,
    browser: Browser = True,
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
            "websocket_max_message_size": _MOST_UPLOADED_BYTES,
        },
    )
    server.start()


def _without_news_prompt(_handler: object, page: dict[str, Any]) -> dict[str, Any]:
    """With no news to fetch, JupyterLab still offers some, in a box that covers the results."""
    prompt = "@jupyterlab/apputils-extension:announcements"
    return page | {"disabledExtensions": [*page.get("disabledExtensions", ()), prompt]}


def choose_workspace(folder: Path | None) -> Path:
    """The named or current workspace, or else the example.

    It is not loaded. One with a mistake has to open too, since JupyterLab is where people mend it.
    """
    from threatmodel.api import is_workspace

    for choice in [folder] if folder else [Path(), EXAMPLE]:
        if is_workspace(choice):
            return choice
    if folder or os.path.lexists(EXAMPLE):
        raise InputError(
            "is not a workspace: it has no organization.yaml. "
            "Make one with `threatmodel init DIR`, and name it with -w.",
            Location(str(folder or EXAMPLE)),
        )
    tm.create_workspace(EXAMPLE)
    say(
        f"There is no workspace here, so the example was put in {EXAMPLE}. Your changes stay there."
    )
    return EXAMPLE


def _first_page(root: Path) -> str:
    first = min(root.glob("notebooks/*.ipynb"), default=None)
    return f"/lab/tree/notebooks/{quote(first.name)}" if first else "/lab"


def app(
    traces: options.TracePaths = None,
    folder: options.WorkspaceDir = None,
    policies: options.Policies = None,
    language: options.Language = None,
    port: Port = 8866,
    browser: Browser = True,
    theme: Annotated[Literal["light", "dark"], Option(help="The page's colours.")] = "light",
) -> None:
    """Serve the paths, the simulator, the department form and the report, with no code."""
    root, code = Path.cwd(), "api.app()"
    if traces or policies:
        # Opened here first, so that a mistake is reported in the terminal.
        workspace = options.Rules(folder, policies, language=language).open()
        if traces:
            workspace.traces(traces)
        named = [str(Path(each).absolute()) for each in traces or ()] or None
        files = [str(each) for each in policies or ()]
        code = f"api.from_policies(*{files!r}, language={language!r}).app({named!r})"
        if workspace.model.root:
            root, code = workspace.model.root.resolve(), f"api.load(lenient=True).app({named!r})"
    else:
        root = choose_workspace(folder).resolve()
    say(f"Serving {root}, for this machine only. Press Ctrl+C to stop.")

    from traitlets.config import Config
    from voila.app import Voila

    # Voilà serves files from beside its notebook, so that stands alone in a folder of its own.
    with TemporaryDirectory() as alone:
        Voila.launch_instance(
            [
                str(_notebook(Path(alone), root, code)),
                "--Voila.ip=127.0.0.1",
                f"--port={port}",
                "--Voila.auto_token=True",
                f"--Voila.open_browser={browser}",
                f"--theme={theme}",
            ],
            config=Config({"VoilaConfiguration": {"prelaunch_hook": _with_xsrf_cookie}}),
            tornado_settings={
                "headers": {"Content-Security-Policy": _ONLY_THIS_SERVER},
                "allow_remote_access": False,
                "websocket_max_message_size": _MOST_UPLOADED_BYTES,
            },
        )


def _with_xsrf_cookie(handler: Any, notebook: object, cwd: str) -> None:
    """Without this cookie, a page that closes is refused when it asks to stop its kernel."""
    _ = handler.xsrf_token


def _notebook(folder: Path, root: Path, app: str) -> Path:
    # From inside the workspace, messages name its files by their short paths.
    imports = "import os\nfrom threatmodel import api\nfrom threatmodel.core import progress"
    code = f"{imports}\nprogress.draw_no_bars()\nos.chdir({str(root)!r})\n{app}"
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
