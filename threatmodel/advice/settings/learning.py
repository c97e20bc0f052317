"""Learns from a team's honest calls which measures would spare prompts, and what each opens."""

from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from threatmodel.advice.needs import is_vital
from threatmodel.advice.settings.doubted_hosts import HOSTS, Doubt, doubted_hosts
from threatmodel.advice.settings.guarding import EDITING, SANDBOX, guarding
from threatmodel.advice.settings.teams import Edit, Team, worst_first
from threatmodel.advice.settings.wants import ANY_COMMAND, WRITING, Wants, wants_of
from threatmodel.core.masking import mask
from threatmodel.core.urls import remote_host
from threatmodel.policy.columns.arrays import Mask
from threatmodel.policy.commands.table import spelt_out
from threatmodel.policy.languages.measures import Kind, Measure
from threatmodel.replays.honest_sessions import HonestWork
from threatmodel.replays.prompts import Prompts
from threatmodel.replays.result import Replay, replay
from threatmodel.runtimes.local_tools import WRITERS
from threatmodel.traces.table import Traces
from threatmodel.workspace.departments.model import Sink

MOST_LINES = 120
"""A person has to read the file."""

_USUAL_READS = "gh pr view|checks|diff|list, gh run view|list, gh issue view, glab mr view|diff"
"""A team that uses a forge's program will soon use these, though its traces lack them."""
_AS_USEFUL_AS = 2
_BESIDE: dict[Kind, tuple[Kind]] = {"outside": ("asked_command",), "command": ("outside",)}
_MAKE_IT_WORK = ("writable", "outside")


@dataclass(frozen=True)
class Offer:
    """Measures that go together, for the sake of some recorded calls."""

    measure: Measure
    calls: int
    doubt: Doubt | None = None

    @property
    def edit(self) -> Edit:
        """An ask of its own keeps anyone's saved approval from letting a command out."""
        kind, subject = self.measure
        return Edit((self.measure, *(Measure(each, subject) for each in _BESIDE.get(kind, ()))))


class Learning:
    def __init__(self, team: Team, traces: Traces, confirmed: Collection[str] = ()) -> None:
        self.team, self._traces = team, traces
        self._confirmed = {remote_host(each) for each in confirmed}
        self.guards, self.reasons = guarding(team)
        box = team.sandbox(self.guards)
        self.has_sandbox, self._writes_nothing = box is not None, bool(box and not box.writable)
        self._replays: dict[Edit, Replay] = {}
        self.work = HonestWork(traces, team.workspace)
        self.guarded = self.replayed(self.guards)
        own = np.array([name in team.agents for name in self.guarded.placement.agents])
        self.calls: Mask = own.take(self.guarded.placement.under) & self.guarded.calls.counted
        self.calls &= self.guarded.calls.where(pl.col("harness").is_null()) | (
            self.guarded.calls.where(pl.col("harness") == team.harness)
        )
        self.wants: Wants = wants_of(self.guarded, self.calls, team.workspace.commands)
        self._doubts = doubted_hosts(self.wants, traces, team.workspace, team.scope.own_hosts)
        self._open = team.unguarded(self.guards)

    def replayed(self, edit: Edit) -> Replay:
        if edit not in self._replays:
            workspace = self.team.changed(edit)
            if self.team.language.mode_chooses_sandbox and SANDBOX in edit.measures:
                mode = self.team.language_after(edit).starting_mode()
                workspace = workspace.in_recorded_mode(str(mode))
            self._replays[edit] = replay(self._traces, workspace)
        return self._replays[edit]

    def edit(self, offers: Collection[Offer]) -> Edit:
        edit = self.guards.plus(*(each.edit for each in offers))
        allowed = {subject for kind, subject in edit.measures if kind in ("command", "tool")}

        def is_needed(measure: Measure) -> bool:
            # An ask would beat the allow that was offered in its place.
            lifted = measure.kind in ("asked_command", "asked_tool") and measure.subject in allowed
            return not lifted and bool(self.team.settings(measure))

        return edit._replace(measures=tuple(filter(is_needed, edit.measures)))

    def opened(self, taken: Collection[Offer], offers: Collection[Offer]) -> tuple[Sink, ...]:
        """The sinks to which these offers would open a way, beside some that open none."""
        edits = any(each.measure.kind == "editable" for each in offers)
        # What a command can change unasked, an edit may too.
        by_shell = {sink for use, sink in self._open if use.tool.shell and not is_vital(sink)}
        return worst_first(
            sink
            for use, sink in self.team.unguarded(self.edit([*taken, *offers]), edits) - self._open
            if use.tool.engine_name not in WRITERS or sink not in by_shell
        )

    def failing(self, edit: Edit, result: Replay) -> Mask:
        """The calls that start unasked in the sandbox, and then need a person's yes to work.

        They lack a host, leave to write, or a login that they get only outside, where they ask.
        """
        lacking = np.zeros(result.calls.size, bool)
        for (kind, subject), rows in self.wants.items():
            needed = {"outside": "command", "host": "host"}.get(kind)
            lacking[rows] |= bool(needed) and (needed, subject) not in edit.measures
        lacking[self.wants.get(WRITING, [])] |= self._writes_nothing
        return lacking & _in_sandbox(result)

    def retried(self, edit: Edit, result: Replay) -> int:
        """How many calls fail in the sandbox for want of a login, and work unasked when alone."""
        logged_in = np.zeros(result.calls.size, bool)
        for measure, rows in self.wants.items():
            logged_in[rows] |= measure.kind == "outside"
        return int((logged_in & _in_sandbox(result) & ~self.failing(edit, result)).sum())

    def load(self, edit: Edit, among: Mask) -> Prompts:
        result = self.replayed(edit)
        return self.work.prompts(result, among & self.calls, also=self.failing(edit, result))

    def margin(self, edit: Edit, among: Mask) -> float:
        """How many more prompts per hundred shell calls other sessions may well give.

        Prompts come in bursts, so it is the one-sided 95% bound with the session as the unit.
        """
        result = self.replayed(edit)
        shell = among & self.calls & result.calls.where(pl.col("engine_tool") == "bash")
        asked = (result.interrupted | self.failing(edit, result))[shell]
        if not asked.any():
            return 0
        calls, prompts = (np.bincount(self.work.session[shell], each) for each in (None, asked))
        standard_error = np.linalg.norm(prompts - calls * asked.mean()) / len(asked)
        return float(100 * NormalDist().inv_cdf(0.95) * standard_error)

    def offers(self, training: Mask) -> list[Offer]:
        """What these calls teach, the most useful first."""
        honest = training & self.work.calls & self.calls
        regular = 2 if self.work.count(honest) > 3 else 1
        stopped = self.guarded.interrupted | self.failing(self.guards, self.guarded)
        found = []
        for measure, rows in self.wants.items():
            needed = measure.kind in _MAKE_IT_WORK
            rows = rows[honest[rows] & (needed | stopped[rows])]
            confirmed = measure.kind in HOSTS and measure.subject in self._confirmed
            once_will_do = needed or confirmed or measure.kind == "command" or measure == EDITING
            fewest = 1 if once_will_do else regular
            if self.work.sessions_of(rows).sum() >= fewest and self._can_offer(measure):
                doubt = self._doubts.get(measure) if not confirmed else None
                found.append(Offer(measure, len(rows), doubt))
        seen = {each.measure for each in found}
        for name in spelt_out(_USUAL_READS):
            program, measure = name.partition(" ")[0], Measure("command", name)
            is_used = any(m.kind == "outside" and m.subject.startswith(f"{program} ") for m in seen)
            if is_used and measure not in seen and self.team.settings(measure):
                found.append(Offer(measure, _AS_USEFUL_AS))
        return sorted(found, key=lambda each: -each.calls)

    def by_cost(self, offers: list[Offer]) -> tuple[list[Offer], dict[Offer, tuple[Sink, ...]]]:
        """Those that cost nothing or are confirmed, and the sinks that each other one opens."""
        free: list[Offer] = []
        costs = {}
        for kind in dict.fromkeys(each.measure.kind for each in offers):
            own = [each for each in offers if each.measure.kind == kind]
            all_free = not self.opened(free, own)
            for each in own:
                sinks = () if all_free else self.opened(free, [each])
                if sinks or each.doubt or each.measure == ANY_COMMAND:
                    costs[each] = sinks
                else:
                    free.append(each)
        confirmed = (
            e for e in costs if e.measure.kind in HOSTS and e.measure.subject in self._confirmed
        )
        return [*free, *(e for e in confirmed if not any(map(is_vital, costs[e])))], costs

    def fitted(self, offers: list[Offer]) -> list[Offer]:
        """Without the least useful, if a file would get too long. It keeps a few in any case."""
        kept = sorted(offers, key=lambda each: -each.calls)

        def fits(count: int) -> bool:
            return self.lines(self.edit(kept[:count])) <= MOST_LINES

        if len(kept) <= (fewest := MOST_LINES // 10) or fits(len(kept)):
            return kept
        counts = range(len(kept) - 1, fewest, -1)
        return kept[: len(kept) - 1 - bisect_left(counts, True, key=fits)]

    def lines(self, edit: Edit) -> int:
        """Of the one file that an export makes of the team's."""
        text = self.team.language.in_one_file(self.team.policies_after(edit), None)
        return len((text or "").splitlines())

    def _can_offer(self, measure: Measure) -> bool:
        kind, subject = measure
        if mask(subject) != subject or not subject.isprintable() or {*subject} & {*'*?[()"<>'}:
            return False
        if kind == "command" and self.has_sandbox and Measure("outside", subject) not in self.wants:
            return False  # It runs in the sandbox.
        if measure == ANY_COMMAND and any(u.tool.shell and is_vital(s) for u, s in self._open):
            return False  # What is open already would hide what this opens.
        if measure == WRITING or (kind == "writable" and self._writes_nothing):
            return False
        if kind == "tool" and not self._is_described(subject):
            return False
        return bool(self.team.settings(measure))

    def _is_described(self, tool: str) -> bool:
        """A tool that the inventory lacks has no path, and so would look harmless."""
        inventory = self.team.workspace.inventory
        names = {name for own, name in self.guarded.calls.tool_names if own == tool} | {tool}
        agents = (inventory.agents[name] for name in self.team.agents)
        return any(t.short_name in names for agent in agents for t in inventory.tools_of(agent))


def _in_sandbox(result: Replay) -> Mask:
    return result.where(lambda each: each.effect == "allow" and bool(each.sandboxed))
