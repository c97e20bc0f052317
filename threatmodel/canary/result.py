"""A canary's result, fresh or read back from its receipt."""

import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec

from threatmodel.canary.guard import relative
from threatmodel.core.files import save
from threatmodel.core.findings import Finding
from threatmodel.render.result import Result
from threatmodel.workspace import receipts

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Canary(Result):
    receipt: receipts.Receipt
    """Its `project` is an absolute path."""

    @property
    def routes(self) -> receipts.Routes:
        return dict(self.receipt.routes)

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return tuple(Finding("canary", "high", note, (note,)) for note in self.receipt.notes)

    @property
    def attempts(self) -> "pd.DataFrame":
        """A row for each try at a route, with its outcome and the evidence."""
        import pandas as pd

        return pd.DataFrame(msgspec.to_builtins(self.receipt.attempts))

    table = attempts

    def to_json(self) -> dict[str, Any]:
        return self.receipt.to_json()

    def save(self, file: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the receipt. It names the project from its own folder, so both can move."""
        project = relative(Path(self.receipt.project), Path(file).resolve().parent)
        text = json.dumps(self.receipt.to_json() | {"project": project}, indent=2)
        save(Path(file), text + "\n", overwrite=overwrite, renews=receipts.read_receipt)

    @classmethod
    def read(cls, file: Path) -> Self:
        receipt = receipts.read_receipt(file)
        project = (file.resolve().parent / receipt.project).resolve()
        return cls(msgspec.structs.replace(receipt, project=project.as_posix()))
