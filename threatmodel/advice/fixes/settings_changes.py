"""Changes to a harness's own settings: what `suggest` would write, in a few steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Literal

from threatmodel.advice.settings.guarding import SANDBOX, guarding
from threatmodel.advice.settings.teams import Documents, Edit, Team, teams_of, with_documents
from threatmodel.core.words import counted, listed
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces

_DENIES = ("hidden", "protected", "denied_tool")
_ABOUT_TOOLS = (*_DENIES, "watched", "asked_tool", "tool", "site", "readable", "editable")


@dataclass(frozen=True, eq=False)
class SettingsChange:
    kind: Literal["sandbox", "ask", "deny"]
    sentence: str
    team: Team
    edit: Edit
    tool: ClassVar[None] = None


def settings_changes(
    workspace: Workspace, traces: "Traces | None", scope: str | None
) -> Iterator[SettingsChange]:
    """With traces, they have the hosts, folders and commands that cost no protection."""
    for team in teams_of(workspace):
        if set(team.agents) & set(workspace.agents_in(scope)) and team.unguarded(Edit()):
            edit = _learnt(team, traces) if traces else guarding(team)[0]
            yield from (each for each in _in_steps(team, edit) if team.documents(each.edit))


def documents_of(workspace: Workspace, changes: Sequence[SettingsChange]) -> Documents:
    """Teams can share a file, so each starts from what the one before has made of it."""
    documents: dict[str, str] = {}
    for team in dict.fromkeys(each.team for each in changes):
        edit = Edit().plus(*(each.edit for each in changes if each.team is team))
        documents |= replace(team, workspace=with_documents(workspace, documents)).documents(edit)
    return documents


def _learnt(team: Team, traces: "Traces") -> Edit:
    from threatmodel.advice.settings.learning import Learning

    learning = Learning(team, traces)
    return learning.edit(learning.fitted(learning.by_cost(learning.offers(learning.calls))[0]))


def _in_steps(team: Team, edit: Edit) -> Iterator[SettingsChange]:
    whose = f"in {team.language.title}'s settings for {listed(team.agents)}"
    commands = Edit(tuple(m for m in edit.measures if m.kind not in _ABOUT_TOOLS), edit.removed)
    rules = len({rule.name for rule in team.removed(edit)})
    less = f" Take out {counted(rules, 'allow rule')}." * bool(rules)
    if SANDBOX in edit.measures and team.sandbox(edit):
        sentence = f"Run commands in the sandbox, and ask before any leaves it, {whose}.{less}"
        yield SettingsChange("sandbox", sentence, team, commands)
    else:
        sentence = f"Ask before each command that does more than read, {whose}: it has no sandbox."
        yield SettingsChange("ask", sentence + less, team, commands)
    denies = Edit(tuple(m for m in edit.measures if m.kind in _DENIES))
    tools = [m.subject for m in denies.measures if m.kind == "denied_tool"]
    what = listed(["reading credentials", "changing them or the configuration", *tools])
    yield SettingsChange("deny", f"Deny {what}, {whose}.", team, denies)
    rest = Edit(tuple(m for m in edit.measures if m not in commands.measures + denies.measures))
    sentence = f"Ask before the other tools only where they can do harm, {whose}."
    yield SettingsChange("ask", sentence, team, rest)
