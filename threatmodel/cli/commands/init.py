import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from threatmodel.cli import options
from threatmodel.cli.output import print_json
from threatmodel.core.masking import printable

_NEXT_STEPS = {
    "inventory": "what the agents read and can change",
    "replay": "which asks the rules would fire",
    "paths": "the worst that a stranger's text can cause",
    "lab": "the same three answers in a notebook, and the workshop",
}


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to make the workspace.")],
    output_format: options.Format = "text",
) -> None:
    """Make a workspace with the example company, synthetic traces and notebooks."""
    from threatmodel.workspace.example import create_example

    files = create_example(folder)
    if output_format == "json":
        print_json({"workspace": str(folder), "files": [str(file) for file in files]})
        return
    print(
        printable(f"Made a workspace in {folder}, with an invented company and synthetic traces.")
    )
    print("\nTry:")
    if folder != Path():
        print(printable(f"  cd {_quoted(folder)}"))
    for name, answer in _NEXT_STEPS.items():
        print(f"  threatmodel {name:<11} # {answer}")
    print("\nTo make it yours, edit departments/ and policies/, and replace the files in traces/.")
    print("Department leads can fill in the Excel workbooks in templates/.")


def _quoted(folder: Path) -> str:
    return f'"{folder}"' if os.name == "nt" else shlex.quote(str(folder))
