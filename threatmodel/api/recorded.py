"""A replay against the live system's decisions, from Python."""

from threatmodel.render.blocks import Block
from threatmodel.render.result import Shown
from threatmodel.replays.decisions import Replay
from threatmodel.replays.disagreements import comparison as recorded
from threatmodel.replays.disagreements.view import describe


class Comparison(Shown, recorded.Comparison):
    def _describe(self) -> list[Block]:
        return describe(self)


def against_recorded(replay: Replay) -> Comparison:
    """Where the replay's decisions differ from those that the traces record."""
    return Comparison.of(recorded.compare_recorded(replay))
