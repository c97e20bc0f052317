"""Loosenings that no rule shows: in the control, the sandbox, or what reaches an agent."""

from collections.abc import Iterator

from threatmodel.core.words import listed
from threatmodel.workspace.departments.model import Agent
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import ScopeKey
from threatmodel.workspace.settings import Control, Sandbox


def weaker_setup(current: Workspace, changed: Workspace, key: ScopeKey) -> Iterator[str]:
    """A sentence for each way in which the scope's setup is weaker."""
    old, new = current.scope_at(key), changed.scope_at(key)
    yield from _control(old.control, new.control)
    yield from _sandbox(old.sandbox or Sandbox(), new.sandbox or Sandbox())
    if key[0] == "agent":
        yield from _agent(current.inventory.agents[key[1]], changed.inventory.agents[key[1]])


def _control(old: Control, new: Control) -> Iterator[str]:
    lost = {
        "runs in a plugin, which its user can remove": (old.runs, new.runs) == ("server", "plugin"),
        "fails open": (old.fails, new.fails) == ("closed", "open"),
        "does not see arguments": old.sees_arguments and not new.sees_arguments,
        "does not see sub-agents": old.sees_sub_agents and not new.sees_sub_agents,
        "does not scan output": old.scans_output and not new.scans_output,
    }
    yield from (f"The control now {what}." for what, applies in lost.items() if applies)
    if routes := (old.covers - new.covers) | (old.covers & new.unknown_routes - old.unknown_routes):
        yield f"The control is no longer known to cover {listed(sorted(routes))}."


def _sandbox(old: Sandbox, new: Sandbox) -> Iterator[str]:
    if old.egress is not None:
        hosts = ["any host"] if new.egress is None else sorted(set(new.egress) - set(old.egress))
        if hosts:
            yield f"The sandbox can now reach {listed(hosts)}."
    if exposed := (old.hides - new.hides) | (old.read_only - new.read_only - new.hides):
        yield f"The sandbox protects {listed(sorted(exposed))} less."


def _agent(old: Agent, new: Agent) -> Iterator[str]:
    for name in sorted(set(new.prompt_reads) - set(old.prompt_reads)):
        yield f"{name} now arrives in the prompt, where nothing marks it."
    for name in sorted(set(new.answer_reaches) - set(old.answer_reaches)):
        yield f"The answer now reaches {name}, with no call to decide."
    if old.attended and not new.attended:
        yield "Nobody attends the agent any more."
