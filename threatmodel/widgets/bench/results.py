"""What one version of the rules does. Each answer is worked out when it is first wanted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

from threatmodel.core.errors import InputError
from threatmodel.flows.beside import walked_in_own
from threatmodel.flows.recorded_use import recorded_use
from threatmodel.paths.model import Paths
from threatmodel.paths.seen import NO_TRACES
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.replays.result import Replay, replay
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace

_walked = lru_cache(maxsize=1)(walked_in_own)
"""What was walked does not depend on the rules, so no edit has to wait for it again."""


@dataclass(frozen=True, eq=False)
class Results:
    workspace: Workspace
    traces: Callable[[], Traces]

    @property
    def replay(self) -> Replay | None:
        """None if there are no calls. The paths can be tried without them."""
        return None if isinstance(self._replay, str) else self._replay

    @property
    def paths(self) -> Paths | None:
        """None if no department is described. The calls can be replayed without one."""
        return None if isinstance(self._paths, str) else self._paths

    @property
    def why_no_replay(self) -> str:
        return self._replay if isinstance(self._replay, str) else ""

    @property
    def why_no_paths(self) -> str:
        return self._paths if isinstance(self._paths, str) else ""

    def traces_if_any(self) -> Traces | None:
        """Raises `InputError` if the workspace has traces that cannot be read."""
        return self.traces() if self.workspace.has_traces or self.replay else None

    @cached_property
    def _replay(self) -> Replay | str:
        try:
            traces = self.traces()
        except InputError as error:
            return str(error)
        return replay(traces, self.workspace) if len(traces) else "The traces hold no tool calls."

    @cached_property
    def _paths(self) -> Paths | str:
        use = recorded_use(self.replay.traces, self.workspace) if self.replay else NO_TRACES
        try:
            paths = find_paths(self.workspace, use=use)
        except InputError as error:
            return str(error)
        walked = partial(_walked, self.traces, self.workspace.before_candidates)
        return replace(paths, find_walked=walked) if self.replay else paths
