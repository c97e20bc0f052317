"""A replay as its user gets it."""

from typing import TYPE_CHECKING, Any

from threatmodel.render.blocks import Block
from threatmodel.render.result import Result
from threatmodel.replays import decisions as run
from threatmodel.replays.disagreements.comparison import Comparison, compare_recorded
from threatmodel.replays.view import describe

if TYPE_CHECKING:
    from threatmodel.replays.explain.call import Explanation
    from threatmodel.replays.explain.session import Timeline


class Replay(Result, run.Replay):
    def to_json(self) -> dict[str, Any]:
        return self.summary()

    def timeline(self, session: str) -> "Timeline":
        """One session's calls in order, with their decisions."""
        from threatmodel.replays.explain.session import timeline

        return timeline(self, session)

    def explain(self, session: str, call: int) -> "Explanation":
        """Why one call of a session was decided as it was. Its number is in the timeline."""
        from threatmodel.replays.explain.session import explain_recorded

        return explain_recorded(self, session, call)

    def against_recorded(self) -> Comparison:
        """Where these decisions differ from those that the live system recorded."""
        return compare_recorded(self)

    def blocks(self) -> list[Block]:
        return describe(self)
