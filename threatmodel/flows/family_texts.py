"""What a session and its sub-agents were told and wrote, and who spoke in each result.

Most of it is never asked for, so nothing is decoded, parsed or searched until it is.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from threatmodel.core.json_text import decode_json
from threatmodel.flows.cut_results import is_cut
from threatmodel.flows.search import Texts
from threatmodel.flows.session_order import Step
from threatmodel.flows.shell_steering import Command, command_in
from threatmodel.flows.tool_roles import Role, Voice
from threatmodel.policy.commands.table import Added
from threatmodel.policy.running_shell import TYPED_TEXT
from threatmodel.traces.texts import leaves


class FamilyTexts:
    """Steps are known by their place in the list."""

    def __init__(self, steps: list[Step], added: Added) -> None:
        self._steps, self._added = steps, added
        self._commands: dict[int, Command] = {}
        self._readers: dict[int, Role] = {}
        self._gaps: dict[bool, int | None] = {}
        parents = {step.session: step.parent for step in steps}
        self._lacks_parent = bool(steps[0].parent) and steps[0].parent not in parents
        self._children = Counter(parents.values())
        self._relays = Counter(step.session for step in steps if step.role.voice == "relay")
        self.sought: set[str] = set()
        """All that will be looked for. It must be filled before the first search."""
        typed, pasted, relayed, results = (list[int]() for _ in range(4))
        for number, step in enumerate(steps):
            # A sub-agent's prompt is written by the agent that started it.
            if step.said.prompt is not None and not step.parent:
                (pasted if step.role.prompt_sources else typed).append(number)
            if step.said.result and step.role.voice != "relay":
                results.append(number)
            elif step.said.result and self._relays_unrecorded(step):
                relayed.append(number)
        self.has_prompt = bool(typed or pasted)
        self.typed = Texts(typed, lambda n: steps[n].said.prompt or "", self.sought)
        self.pasted = Texts(pasted, lambda n: steps[n].said.prompt or "", self.sought)
        self.relayed = Texts(relayed, lambda n: steps[n].said.result or "", self.sought)
        self.results = Texts(results, lambda n: steps[n].said.result or "", self.sought)
        self.written = Texts(
            range(len(steps)), lambda n: _joined(decode_json(steps[n].arguments), "\n"), self.sought
        )

    def arguments(self, number: int) -> dict[str, Any]:
        given: dict[str, Any] = decode_json(self._steps[number].arguments)
        return given

    def command(self, number: int) -> Command:
        if number not in self._commands:
            given = self.arguments(number)
            text = _joined(given.get("command") or given.get(TYPED_TEXT) or given, " ")
            self._commands[number] = command_in(text, self._added)
        return self._commands[number]

    def heard(self, voice: Voice, value: str, last: int, in_prose: bool = False) -> Iterator[int]:
        """The steps, up to the `last`, in whose result this voice gave the value."""
        for number in self.results.steps_with(value, last):
            if self.reader(number).voice != voice:
                continue
            # A result with no text of its own may be the answer of a sub-agent that is here.
            if voice == "none" and self._children[self._steps[number].session]:
                continue
            if not in_prose or self.results.holds(number, value, in_prose=True):
                yield number

    def role(self, number: int) -> Role:
        """Text that is typed into a running program is no command, so it may do anything."""
        role = self._steps[number].role
        if not role.shell or TYPED_TEXT in self.arguments(number):
            return role
        return role.running(self.command(number).runs, self._added)

    def reader(self, number: int) -> Role:
        """The role that the step's result was read in."""
        if number not in self._readers:
            self._readers[number] = self._reader(number)
        return self._readers[number]

    def _reader(self, number: int) -> Role:
        role = self.role(number)
        if not role.offline or (command := self.command(number)).is_online or role.is_named:
            return role
        if command.prints_own_settings:
            return Role("none")
        # What a running shell prints may be the rest of any command's output.
        is_plain = command.is_plain and TYPED_TEXT not in self.arguments(number)
        if is_plain or not role.sources or role.offline.voice == "outside":
            return role.offline
        return replace(role, reads_files=True)

    def first_gap(self, remote: bool) -> int | None:
        """The first step after which a value could have come from a text that we do not have."""
        if remote not in self._gaps:
            self._gaps[remote] = next(self._all_gaps(remote), None)
        return self._gaps[remote]

    def _all_gaps(self, remote: bool) -> Iterator[int]:
        first = self._steps[0]
        if self._lacks_parent or (first.said.prompt is None and first.role.prompt_sources):
            yield -1
        # The remote gaps are among the others.
        start = self.first_gap(remote=False) if remote else 0
        for number in range(start, len(self._steps)) if start is not None else ():
            if remote and self._steps[number].role.reads_files:
                continue
            if self._leaves_gap(number) and not (remote and self.reader(number).reads_files):
                yield number

    def _leaves_gap(self, number: int) -> bool:
        step = self._steps[number]
        result = step.said.result
        if step.role.voice == "relay":
            return step.ok and result is None and self._relays_unrecorded(step)
        if step.role.voice != "outside" or (not step.ok if result is None else not is_cut(result)):
            return False
        return self.reader(number).voice == "outside"

    def _relays_unrecorded(self, step: Step) -> bool:
        """A sub-agent's answer is no text of its own, if its calls show where it got it."""
        return self._relays[step.session] > self._children[step.session]


def _joined(given: Any, between: str) -> str:
    return given if isinstance(given, str) else between.join([text for _, text in leaves(given)])
