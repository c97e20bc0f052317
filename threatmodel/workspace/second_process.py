"""Another process works on the recorded calls, while this one searches a large company's paths."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from threatmodel.policy.shell.workers import in_processes, start_early
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces

FEWEST_AGENTS = 200
"""With fewer, the paths are found in less time than a process takes to start."""
FEWEST_CALLS, MOST_BYTES = 5_000, 64 * 2**20
"""Larger traces would be held twice for little gain, since their work is shared out anyway."""

_Task = TypeVar("_Task")
_Done = TypeVar("_Done")


def get_ready(workspace: Workspace, module: str) -> None:
    """In a command, have the process import this module while the traces are read."""
    if len(workspace.inventory.agents) >= FEWEST_AGENTS and workspace.has_traces:
        start_early(module, 2)


def is_worth_it(workspace: Workspace, traces: "Traces") -> bool:
    if len(workspace.inventory.agents) < FEWEST_AGENTS or len(traces) < FEWEST_CALLS:
        return False
    return "args" in traces.calls and traces.calls.estimated_size() <= MOST_BYTES


def meanwhile(job: Callable[[_Task], _Done], tasks: Iterator[_Task], apart: bool) -> list[_Done]:
    """`map(job, tasks)`. If `apart`, the job runs there, while `tasks` goes on with its own work.

    Whatever that process has not begun by the end, or fails at, is done here.
    """
    with in_processes(job, tasks, 1 + apart) as results:
        return list(results)


def to_send(workspace: Workspace) -> Workspace:
    """Without the files as they were written, and without what has been worked out from it."""
    base, inventory = workspace.base and to_send(workspace.base), replace(workspace.inventory)
    return replace(workspace, inventory=inventory, department_files={}, base=base)
