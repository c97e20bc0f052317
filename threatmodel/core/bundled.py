"""The notebooks, templates and samples that ship with the package."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).parents[1]


def bundled(folder: Literal["notebooks", "department_templates", "sample_traces"]) -> Path:
    """The folder beside the package in a checkout, or inside it in a wheel."""
    checkout = _PACKAGE.parent
    in_checkout = (checkout / "pyproject.toml").exists() and (checkout / folder).is_dir()
    return checkout / folder if in_checkout else _PACKAGE / "bundled" / folder
