"""A replay against the live system's decisions, from Python."""

from threatmodel.render.blocks import Block
from threatmodel.render.result import Shown
from threatmodel.replay import recorded
from threatmodel.replay.run import Replay
from threatmodel.views.recorded import describe


class Comparison(Shown, recorded.Comparison):
    def _describe(self) -> list[Block]:
        return describe(self)


def against_recorded(replay: Replay) -> Comparison:
    """Where the replay's decisions differ from those that the traces record."""
    return Comparison.of(recorded.compare_recorded(replay))
