"""A canary's result, fresh or read back from its receipt."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from threatmodel.canary.guard import relative
from threatmodel.canary.view import describe
from threatmodel.core.files import save
from threatmodel.core.findings import Finding
from threatmodel.render.blocks import Block
from threatmodel.render.result import Result
from threatmodel.workspace import receipts

if TYPE_CHECKING:
    import pandas as pd

    from threatmodel.api.workspace import Workspace

File = str | PathLike[str]


@dataclass(frozen=True, repr=False)
class Canary(Result):
    receipt: receipts.Receipt
    """Its `project` is a whole path."""

    @property
    def routes(self) -> receipts.Routes:
        return dict(self.receipt.routes)

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return tuple(Finding("canary", "high", note, (note,)) for note in self.receipt.notes)

    @property
    def attempts(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(msgspec.to_builtins(self.receipt.attempts))

    def to_json(self) -> dict[str, Any]:
        return self.receipt.to_json()

    def save(self, file: File, *, overwrite: bool = False) -> None:
        """Write the receipt. It names the project from its own folder, so both can move."""
        project = relative(Path(self.receipt.project), Path(file).resolve().parent)
        text = json.dumps(self.receipt.to_json() | {"project": project}, indent=2)
        save(Path(file), text + "\n", overwrite=overwrite, renews=receipts.read_receipt)

    def blocks(self) -> list[Block]:
        return describe(self.receipt)


def read_receipt(file: File) -> Canary:
    """The result of an earlier canary."""
    receipt = receipts.read_receipt(Path(file))
    project = (Path(file).resolve().parent / receipt.project).resolve()
    return Canary(msgspec.structs.replace(receipt, project=project.as_posix()))


def run_canary(
    project: File,
    protect: str,
    workspace: "Workspace | None" = None,
    *,
    scope: str | None = None,
    include: Iterable[File] = (),
    environment: Mapping[str, str] | None = None,
    timeout: float = 120,
) -> Canary:
    """Ask the installed opencode to write into `protect` by each route, in a copy of the guard.

    This runs the project's plugins. The rules of `scope` answer one that asks the policy engine.
    """
    from threatmodel.canary import experiment as run
    from threatmodel.workspace.load import standalone

    rules = workspace.model if workspace else standalone()
    receipt = run.run_canary(
        Path(project),
        protect,
        rules.scope_at(rules.find_scope(scope)),
        include=map(Path, include),
        environment=environment or {},
        seconds=timeout,
        tell=print,
    )
    return Canary(receipt)
