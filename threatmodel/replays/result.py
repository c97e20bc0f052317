"""A replay as its user gets it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from threatmodel.core.findings import Finding, distinct
from threatmodel.render.result import Result
from threatmodel.replays.cluster import Scheduler
from threatmodel.replays.decision_table import for_users, with_arguments
from threatmodel.replays.decisions import Decisions
from threatmodel.replays.disagreements.comparison import Comparison, compare_recorded
from threatmodel.replays.honest_sessions import HonestWork
from threatmodel.replays.interruptions import breakdown
from threatmodel.replays.outside_text import OutsideText, Unmarked, outside_text
from threatmodel.replays.prompts import Prompts
from threatmodel.replays.unseen_arguments import unseen_arguments
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.untranslated_names import untranslated_names

if TYPE_CHECKING:
    import pandas as pd

    from threatmodel.replays.explain.call import Explanation
    from threatmodel.replays.explain.session import Timeline


class Replay(Result, Decisions):
    """Which recorded calls the rules ask about or deny."""

    @cached_property
    def warnings(self) -> tuple[Finding, ...]:
        """Worked out when first asked for, since a search tries many replays and shows one."""
        misspelt = untranslated_names(self.workspace, self.traces)
        return distinct([*super().warnings, *misspelt, *unseen_arguments(self)])

    @cached_property
    def honest(self) -> HonestWork:
        return HonestWork(self.traces, self.workspace)

    @cached_property
    def prompts(self) -> Prompts | None:
        """The load of the agents whose budget is per call. None if no call is theirs."""
        return self.honest.prompts(self, self.per_call) if self.per_call.any() else None

    @cached_property
    def outside_text(self) -> OutsideText:
        return outside_text(self)

    @property
    def unmarked(self) -> Unmarked:
        return self.outside_text.unmarked

    def summary(self) -> dict[str, Any]:
        return super().summary() | ({"prompts": self.prompts.to_json()} if self.prompts else {})

    def to_json(self) -> dict[str, Any]:
        return self.summary()

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each call, in order. Credentials are masked."""
        return for_users(with_arguments(self, self.rows))

    decisions = table

    @property
    def interruptions(self) -> "pd.DataFrame":
        """The calls that were asked or denied, with their arguments. Credentials are masked."""
        return for_users(with_arguments(self, self.rows.filter(pl.col("effect") != "allow")))

    def by(self, key: str) -> "pd.DataFrame":
        """Asks and denies by `rule`, `tool`, `agent`, `department` or `week`."""
        return for_users(breakdown(self, self.honest, key))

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


def replay(
    traces: Traces,
    workspace: Workspace,
    recorded_provenance: bool = False,
    scheduler: Scheduler | None = None,
) -> Replay:
    """Decide every call. With `recorded_provenance`, use the provenance in the traces."""
    return Replay.of(traces, workspace, recorded_provenance, scheduler)
