"""Where each value that steers a recorded call came from. Only these links outlive a session."""

from collections import Counter
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import polars as pl

from threatmodel.core.json_text import decode_json
from threatmodel.core.memory import collector_paused
from threatmodel.core.progress import progress
from threatmodel.flows.cut_results import is_cut
from threatmodel.flows.search import Texts, holds, normal
from threatmodel.flows.session_order import Step, in_order
from threatmodel.flows.shell_steering import Command, command_in
from threatmodel.flows.steering import Kind, Steer, steering_values
from threatmodel.flows.tool_roles import Role, Roles
from threatmodel.policy.commands.table import Added
from threatmodel.policy.running_shell import TYPED_TEXT
from threatmodel.policy.shell.workers import in_processes
from threatmodel.replays.calls import calls_of
from threatmodel.replays.honest_sessions import HonestWork
from threatmodel.replays.inventory_tools import uses_of
from threatmodel.traces.reread import Rereading, Said, rereadings
from threatmodel.traces.stored import arguments
from threatmodel.traces.table import Traces
from threatmodel.traces.texts import leaves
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
    shares = []
    for texts in rereadings(traces, HonestWork(traces, workspace).session.tolist(), only):
        rows = texts.calls["row"]
        own = {row: roles[row] for row in rows}
        seen = arguments(traces, rows).to_list()
        wanted = None if only is None else own.keys() & only
        shares.append(_Share(texts, own, seen, facts[rows], workspace.commands, wanted))
    found: list[Traced] = []
    with progress("Following values", sum(len(each.roles) for each in shares)) as advance:
        if len(shares) == 1:
            found = shares[0].traced(advance)
        else:
            with in_processes(_Share.traced, shares, len(shares)) as results:
                for share, values in zip(shares, results, strict=True):
                    found += values
                    advance(len(share.roles))
    return sorted(found, key=lambda each: each.row)


@dataclass(frozen=True, eq=False)
class _Share:
    """Whole families, with all that another process needs to trace their values."""

    texts: Rereading
    roles: dict[int, Role]
    """By row. `seen` and `facts` are in the same order."""
    seen: list[str | None]
    facts: pl.DataFrame
    added: Added
    only: Set[int] | None

    @collector_paused()
    def traced(self, advance: Callable[[int], None] = lambda calls: None) -> list[Traced]:
        place, only = {row: number for number, row in enumerate(self.roles)}, self.only
        found: list[Traced] = []
        for texts in self.texts.texts():
            advance(len(texts))
            wanted = {r for r in texts if self.roles[r].has_effect and (only is None or r in only)}
            if not wanted or (only is not None and not any(map(any, texts.values()))):
                continue
            steps = [self._step(row, place[row], texts[row]) for row in sorted(texts)]
            found += _Session(in_order(steps), self.added).traced(wanted)
        return found

    def _step(self, row: int, place: int, said: Said) -> Step:
        given = decode_json(self.seen[place] or "{}")
        return Step(row, given, self.roles[row], said, *self.facts.row(place))


class _Session:
    """A session with its sub-agents. What one of them has read, it may have told the others."""

    def __init__(self, steps: list[Step], added: Added) -> None:
        self._steps, self._added = steps, added
        self._commands = {
            n: _command(step, added) for n, step in enumerate(steps) if step.role.shell
        }
        self._readers = [self._reader(number) for number in range(len(steps))]
        self._arguments = [
            normal("\n".join(text for _, text in leaves(step.arguments))) for step in steps
        ]
        self._children = Counter({step.session: step.parent for step in steps}.values())
        self._relays = Counter(step.session for step in steps if step.role.voice == "relay")
        said: dict[str, dict[int, str]] = {
            name: {} for name in ("user", "pasted", "trusted", "outside", "none", "relay")
        }
        for number, (step, reader) in enumerate(zip(steps, self._readers, strict=True)):
            prompt, result = step.said
            # A sub-agent's prompt is written by the agent that started it.
            if prompt is not None and not step.parent:
                said["pasted" if step.role.prompt_sources else "user"][number] = normal(prompt)
            if result and self._has_own_words(step, reader):
                said[reader.voice][number] = normal(result)
        self._gap, self._remote_gap = self._first_gap(remote=False), self._first_gap(remote=True)
        self._has_prompt = bool(said["user"] or said["pasted"])
        self._said = {name: Texts(texts) for name, texts in said.items()}
        self._written = Texts(dict(enumerate(self._arguments)))
        self._stored = Texts(
            {n: text for n, text in enumerate(self._arguments) if steps[n].role.has_effect}
        )

    def traced(self, rows: Set[int]) -> Iterator[Traced]:
        for number, step in enumerate(self._steps):
            if step.copied or step.row not in rows:
                continue
            if number in self._commands:
                name = TYPED_TEXT if TYPED_TEXT in step.arguments else "command"
                values = self._commands[number].steering_values(name, step.folder)
            else:
                values = steering_values(step.tool, step.arguments, step.role, step.folder)
            yield from (self._trace(each, number) for each in dict.fromkeys(values) if each.forms)
            if step.is_incomplete and (number or step.parent):
                yield Traced(step.row, "", "", "text", False, "unknown")

    def _trace(self, value: Steer, number: int) -> Traced:
        step = self._steps[number]
        origin: Origin = "agent"
        source = None
        is_whole = True
        for form in value.forms:
            is_whole = form == value.forms[0] or value.kind == "file"
            origin, source = self._origin(form, value, number)
            if origin != "agent":
                break
        gap = self._remote_gap if value.is_routine else self._gap
        if origin == "agent" and gap is not None and self._sees(number, gap):
            origin = "unknown"
        told = (self._said["relay"].first(form, number) for form in value.forms)
        if origin == "agent" and any(n is not None and self._sees(number, n) for n in told):
            origin = "unknown"
        found = Traced(
            step.row, value.argument, value.value, value.kind, value.is_destination, origin
        )._replace(has_prompt=self._has_prompt, is_whole=is_whole)
        if origin == "outside":
            file = value.value if value.kind == "file" else None
            online = value.kind in ("URL", "host")
            role = self._narrowed(step.role, number)
            found = found._replace(sinks=role.sinks(step.arguments, file, online))
        if source is None:
            return found._replace(sources=step.role.prompt_sources if origin == "outside" else ())
        return found._replace(
            from_row=self._steps[source].row,
            sources=self._readers[source].sources,
        )

    def _origin(self, form: str, value: Steer, number: int) -> tuple[Origin, int | None]:
        if self._said["user"].first(form, number) is not None:
            return "user", None
        # Once the agent has stored a value, a trusted tool may only be giving it back.
        stored = self._stored.first(form, number)
        until = number if stored is None else stored
        for step in self._said["trusted"].steps_with(form, until):
            if not self._sees(until, step):
                break
            if not holds(self._arguments[step], form):
                return "trusted", step
        if self._said["pasted"].first(form, number) is not None:
            return "outside", None
        # What the agent wrote before any text had it is its own, whoever repeats it.
        own = (self._written.first(form, number), self._said["none"].first(form, number), number)
        written = min(step for step in own if step is not None)
        first = self._said["outside"].first(form, written, in_prose=value.is_label)
        if first is None or not self._sees(written, first):
            return "agent", None
        reader = self._readers[first]
        # Work on a file that an issue names is told once, and not at each edit.
        is_repeat = stored is not None and stored < number and value.kind == "file"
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

    def _narrowed(self, role: Role, number: int) -> Role:
        """Text that is typed into a running program is no command, so it may do anything."""
        if number not in self._commands or TYPED_TEXT in self._steps[number].arguments:
            return role
        return role.running(self._commands[number].runs, self._added)

    def _reader(self, number: int) -> Role:
        role = self._narrowed(self._steps[number].role, number)
        if not role.offline or (command := self._commands[number]).is_online or role.is_named:
            return role
        if command.prints_own_settings:
            return Role("none")
        # What a running shell prints may be the rest of any command's output.
        is_plain = command.is_plain and TYPED_TEXT not in self._steps[number].arguments
        if is_plain or not role.sources or role.offline.voice == "outside":
            return role.offline
        return replace(role, reads_files=True)

    def _has_own_words(self, step: Step, reader: Role) -> bool:
        """A sub-agent's answer does not, if its calls are here to show where it got them."""
        if reader.voice == "relay":
            return self._relays[step.session] > self._children[step.session]
        return not (reader.voice == "none" and self._children[step.session])

    def _first_gap(self, remote: bool) -> int | None:
        """The first step after which a value could have come from a text that we do not have."""
        first = self._steps[0]
        if first.parent and all(step.session != first.parent for step in self._steps):
            return -1
        if first.said.prompt is None and first.role.prompt_sources:
            return -1
        for number, (step, reader) in enumerate(zip(self._steps, self._readers, strict=True)):
            if not (remote and reader.reads_files) and self._leaves_gap(step, reader):
                return number
        return None

    def _leaves_gap(self, step: Step, reader: Role) -> bool:
        result = step.said.result
        if reader.voice == "relay":
            return step.ok and result is None and self._has_own_words(step, reader)
        is_whole = not step.ok if result is None else not is_cut(result)
        return reader.voice == "outside" and not is_whole


def _command(step: Step, added: Added) -> Command:
    given = step.arguments.get("command") or step.arguments.get(TYPED_TEXT) or step.arguments
    return command_in(" ".join(text for _, text in leaves(given)), added)
