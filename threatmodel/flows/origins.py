"""Where each value that steers a recorded call came from. Only these links outlive a session."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl

from threatmodel.core.memory import collector_paused
from threatmodel.core.progress import progress
from threatmodel.flows.family_texts import FamilyTexts
from threatmodel.flows.session_order import Step, in_order
from threatmodel.flows.steering import Kind, Steer, steering_values
from threatmodel.flows.tool_roles import Role, Roles
from threatmodel.policy.commands.table import Added
from threatmodel.policy.running_shell import TYPED_TEXT
from threatmodel.policy.shell.workers import in_processes
from threatmodel.replays.calls import calls_of
from threatmodel.replays.honest_sessions import HonestWork
from threatmodel.replays.inventory_tools import uses_of
from threatmodel.traces.reread import Rereading, rereadings
from threatmodel.traces.stored import arguments
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace

Origin = Literal["user", "trusted", "outside", "routine", "agent", "unknown"]
"""`outside` is a flow. `routine` is outside text too, but only names everyday work on a project.
`agent`: it is in no earlier text. `unknown`: nor in those recorded, but one is absent or cut.
"""


class Traced(NamedTuple):
    """One steering value of one call."""

    row: int
    """The call's row in `traces.calls`."""
    argument: str
    """As the rules see it. Empty if the call's arguments were not recorded."""
    value: str
    """Unmasked. It is the whole argument, an item of its list, or a part of its text."""
    kind: Kind
    is_destination: bool
    origin: Origin
    from_row: int | None = None
    """The call whose result first had it. None for a prompt."""
    sources: tuple[str, ...] = ()
    """The inventory's outside sources that this text may be from."""
    sinks: tuple[str, ...] = ()
    """Of a flow: what its call can change."""
    has_prompt: bool = True
    """Whether the user's words were recorded at all."""
    is_whole: bool = True
    """False if only a part was found: a URL's site, or the script that a command runs."""


def roles_of(traces: Traces, workspace: Workspace) -> list[Role]:
    """The role of each row's tool."""
    uses, places = uses_of(traces, workspace)
    roles = list(map(Roles(workspace.inventory).of, uses))
    return [roles[place] for place in places.tolist()]


def trace_values(
    traces: Traces, workspace: Workspace, only: Set[int] | None = None
) -> list[Traced]:
    """Every steering value of every counted call that has an effect, in the order of the rows.

    The traces' files are read again, since no prompt or result was kept the first time.
    With `only`, just those rows are traced, and only in sessions that have recorded some text.
    """
    roles = roles_of(traces, workspace)
    facts = traces.calls.select(
        *("session", "parent_session", pl.col("time").to_physical(), "turn", "engine_tool"),
        *(
            "ok",
            "copied",
            pl.Series("incomplete", calls_of(traces).incomplete),
            pl.coalesce("top", "cwd"),
        ),
    ).rechunk()
    every = rereadings(traces, HonestWork(traces, workspace).session.tolist(), only)

    def share(texts: Rereading) -> _Share:
        rows = texts.calls["row"]
        own = pl.DataFrame([rows, arguments(traces, rows).fill_null("{}")]).hstack(facts[rows])
        wanted = None if only is None else set(filter(only.__contains__, rows.to_list()))
        return _Share(texts, [roles[row] for row in rows], own, workspace.commands, wanted)

    found: list[Traced] = []
    with progress("Following values", sum(each.calls.height for each in every)) as advance:
        if len(every) == 1:
            found = share(every[0]).traced(advance)
        else:
            with in_processes(_Share.traced, map(share, every), len(every)) as results:
                for texts, values in zip(every, results, strict=True):
                    found += values
                    advance(texts.calls.height)
    return sorted(found, key=lambda each: each.row)


@dataclass(frozen=True, eq=False)
class _Share:
    """Whole families, with all that another process needs to trace their values."""

    texts: Rereading
    roles: list[Role]
    facts: pl.DataFrame
    """The other fields of each call's `Step`."""
    added: Added
    only: Set[int] | None

    @collector_paused()
    def traced(self, advance: Callable[[int], None] = lambda calls: None) -> list[Traced]:
        rows, only = self.facts["row"].to_list(), self.only
        place = dict(zip(rows, range(len(rows)), strict=True))
        roles, facts = self.roles, self.facts.rows()
        found: list[Traced] = []
        for texts in self.texts.texts():
            advance(len(texts))
            if only is None or any(map(any, texts.values())):
                steps = [Step(texts[r], roles[place[r]], *facts[place[r]]) for r in sorted(texts)]
                found += _Family(in_order(steps), self.added).traced(only)
        return found


class _Family:
    """A session with its sub-agents. What one of them has read, it may have told the others."""

    def __init__(self, steps: list[Step], added: Added) -> None:
        self._steps, self._texts = steps, FamilyTexts(steps, added)

    def traced(self, only: Set[int] | None) -> Iterator[Traced]:
        values = {
            number: self._values(number)
            for number, step in enumerate(self._steps)
            if step.role.has_effect and not step.copied and (only is None or step.row in only)
        }
        self._texts.sought.update(f for own in values.values() for each in own for f in each.forms)
        for number, own in values.items():
            for each in own:
                yield self._trace(each, number)
            step = self._steps[number]
            if step.is_incomplete and (number or step.parent):
                yield Traced(step.row, "", "", "text", False, "unknown")

    def _values(self, number: int) -> list[Steer]:
        step, given = self._steps[number], self._texts.arguments(number)
        if step.role.shell:
            name = TYPED_TEXT if TYPED_TEXT in given else "command"
            values = self._texts.command(number).steering_values(name, step.folder)
        else:
            values = steering_values(step.tool, given, step.role, step.folder)
        return [each for each in dict.fromkeys(values) if each.forms]

    def _trace(self, value: Steer, number: int) -> Traced:
        step, texts = self._steps[number], self._texts
        for form in value.forms:
            origin, source = self._origin(form, value, number)
            if origin != "agent":
                break
        if origin == "agent" and self._may_be_unrecorded(value, number):
            origin = "unknown"
        sources: tuple[str, ...] = ()
        sinks: tuple[str, ...] = ()
        if origin == "outside":
            file = value.value if value.kind == "file" else None
            online = value.kind in ("URL", "host")
            sinks = texts.role(number).sinks(texts.arguments(number), file, online)
            sources = step.role.prompt_sources
        return Traced(
            *(step.row, value.argument, value.value, value.kind, value.is_destination, origin),
            from_row=None if source is None else self._steps[source].row,
            sources=sources if source is None else texts.reader(source).sources,
            sinks=sinks,
            has_prompt=texts.has_prompt,
            is_whole=form == value.forms[0] or value.kind == "file",
        )

    def _may_be_unrecorded(self, value: Steer, number: int) -> bool:
        gap = self._texts.first_gap(remote=value.is_routine)
        if gap is not None and self._sees(number, gap):
            return True
        told = (self._texts.relayed.first(form, number) for form in value.forms)
        return any(step is not None and self._sees(number, step) for step in told)

    def _origin(self, form: str, value: Steer, number: int) -> tuple[Origin, int | None]:
        texts = self._texts
        if texts.typed.first(form, number) is not None:
            return "user", None
        if texts.results.first(form, number) is None and texts.pasted.first(form, number) is None:
            return "agent", None
        # Once the agent has stored a value, a trusted tool may only be giving it back.
        wrote = texts.written.steps_with(form, number)
        until = next((step for step in wrote if self._steps[step].role.has_effect), number)
        for step in texts.heard("trusted", form, until):
            if not self._sees(until, step):
                break
            if not texts.written.holds(step, form):
                return "trusted", step
        if texts.pasted.first(form, number) is not None:
            return "outside", None
        first = next(texts.heard("outside", form, until, in_prose=value.is_label), None)
        if first is None:
            return "agent", None
        # What the agent wrote before any text had it is its own, whoever repeats it.
        own = (
            texts.written.first(form, until),
            next(texts.heard("none", form, until), None),
            until,
        )
        if not self._sees(min(step for step in own if step is not None), first):
            return "agent", None
        reader = texts.reader(first)
        # Work on a file that an issue names is told once, and not at each edit.
        is_repeat = until < number and value.kind == "file"
        is_handle = value.kind == "id" and not reader.known
        if value.is_routine and (reader.reads_files or is_handle or is_repeat):
            return "routine", first
        if value.kind == "file" and self._steps[first].tool == "glob":
            return "routine", first
        return "outside", first

    def _sees(self, number: int, earlier: int) -> bool:
        """Whether a call was issued after an earlier one's result had come back."""
        if earlier < 0 or earlier >= number:
            return earlier < 0
        step, other = self._steps[number], self._steps[earlier]
        return (step.session, step.turn) != (other.session, other.turn)
