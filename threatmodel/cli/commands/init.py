import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from threatmodel.cli import options
from threatmodel.cli.output import print_json
from threatmodel.core.masking import printable

_NEXT_STEPS = {
    "inventory": "what the agents read and can change",
    "replay": "which asks the rules would fire",
    "paths": "the worst that a stranger's text can cause",
    "lab": "the same three answers in a notebook, and the workshop",
}
_FIRST_STEPS = """Put your transcripts in traces/ and your rules in policies/company.md. Then:
  threatmodel replay                          # which asks the rules would fire
  threatmodel draft -o departments/NAME.yaml  # a first department, from the traces
  threatmodel check                           # may we enforce?

Department leads fill in templates/blank.xlsx, and upload it in 'threatmodel app'."""


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to make the workspace.")],
    empty: Annotated[
        bool, Option("--empty", help="Leave the example out, to describe your own agents.")
    ] = False,
    output_format: options.Format = "text",
) -> None:
    """Make a workspace with an example company and the workshop, or an empty one."""
    from threatmodel.workspace.example import create_empty, create_example

    files = create_empty(folder) if empty else create_example(folder)
    if output_format == "json":
        print_json({"workspace": str(folder), "files": [str(file) for file in files]})
        return
    if empty:
        print(printable(f"Made an empty workspace in {folder}. Run commands in that folder."))
        print(f"\n{_FIRST_STEPS}")
        return
    print(
        printable(f"Made a workspace in {folder}, with an invented company and synthetic traces.")
    )
    print("\nTry:")
    if folder != Path():
        print(printable(f"  cd {_quoted(folder)}"))
    for name, answer in _NEXT_STEPS.items():
        print(f"  threatmodel {name:<11} # {answer}")
    print("\nFor your own agents, start from 'threatmodel init DIR --empty'.")
    print("Department leads can fill in the Excel workbooks in templates/.")


def _quoted(folder: Path) -> str:
    return f'"{folder}"' if os.name == "nt" else shlex.quote(str(folder))
