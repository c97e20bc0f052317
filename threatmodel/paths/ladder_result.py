"""The ladder as a result of its own, which is what `paths --ladder` prints."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from threatmodel.core.findings import Finding
from threatmodel.paths.model import Paths
from threatmodel.paths.view import describe_ladder
from threatmodel.render.blocks import Block
from threatmodel.render.result import Excerpt, Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Ladder(Result):
    paths: Paths
    warnings: tuple[Finding, ...] = ()

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.to_json(), columns=["id", "severity", "message", "remedy"])

    def to_json(self) -> list[dict[str, Any]]:
        return [finding.to_json() for finding in self.paths.ladder]

    def blocks(self) -> list[Block]:
        return describe_ladder(self.paths)

    def brief(self) -> Excerpt:
        """It is one table, so there is nothing to leave out."""
        return Excerpt(tuple(self.blocks()), self.warnings)
