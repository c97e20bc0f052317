"""Checks the notebooks' exercises. There is no answer key: each check asks the toolkit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

import pandas as pd
import yaml

import threatmodel as tm
from threatmodel.render.blocks import Block, Callout
from threatmodel.render.result import Shown


@dataclass(frozen=True, repr=False)
class Feedback(Shown):
    solved: bool
    text: str

    def blocks(self) -> list[Block]:
        word, tone = ("Right.", "good") if self.solved else ("Not yet.", "warn")
        return [Callout(f"{word} {self.text}", tone)]


def exercise(hint: str, lesson: str) -> Callable[[Callable[..., bool]], Callable[..., Feedback]]:
    """Turn a test of an answer into feedback. A mistyped answer gets a sentence, not an error."""

    def decorate(is_right: Callable[..., bool]) -> Callable[..., Feedback]:
        @wraps(is_right)
        def check(*arguments: Any, **answers: Any) -> Feedback:
            try:
                solved = is_right(*arguments, **answers)
            except (tm.InputError, yaml.YAMLError) as error:
                return Feedback(False, f"{error} Hint: {hint}")
            return Feedback(solved, lesson if solved else f"Hint: {hint}")

        return check

    return decorate


def names(answer: object) -> set[str]:
    """The names in an answer, whatever their case, and without their department's."""
    words = str(answer).lower().replace(",", " ").split()
    return {word.strip("[]'\"").rpartition(".")[2] for word in words} - {"and"}


@exercise(
    hint="Follow the line to its right-hand end. Reading does no harm until something is sent.",
    lesson="Every call was within the agent's permissions. Only the last one does the harm, so "
    "that is where a person has to be asked.",
)
def check_harmful_tool(incident: tm.Workspace, tool: str) -> bool:
    return names(tool) == {path.calls[-1].engine_tool for path in incident.paths()}


@exercise(
    hint="In the first table, find the rows that a stranger writes and that are not marked. "
    "The tools are under 'Through', and there is more than one.",
    lesson="A colleague's question can carry a stranger's letter. What counts is who wrote the "
    "text, not who passed it on.",
)
def check_unmarked_tools(workspace: tm.Workspace, tools: str) -> bool:
    sources = workspace.inventory().sources
    outside = sources.query("department == 'hr' and written_by in ['stranger', 'partner']")
    readings = [reading for each in outside.read_by for reading in each]
    return names(tools) == names([r["tool"] for r in readings if r["tool"] and not r["marked"]])


@exercise(
    hint="Type hr.applications into the explorer's 'Only through' box. Look in the picture for an "
    "open path to a serious outcome, and copy the name in its box under 'Sink'.",
    lesson="HR's agent only files a ticket, and IT's agent only reads a colleague's ticket. "
    "Neither department could see this path alone.",
)
def check_other_department(workspace: tm.Workspace, sink: str) -> bool:
    weak = workspace.paths().below_tier
    ends = [path.sink for path in weak if path.source == "hr.applications"]
    return names(sink) in [names(end) for end in ends if not end.startswith("hr.")]


@exercise(
    hint="In the table 'By rule', compare the column 'Sessions'. Copy the rule's whole name.",
    lesson="It asks about every order, even where no outside text was read. People who are asked "
    "all day learn to say yes.",
)
def check_busiest_rule(workspace: tm.Workspace, rule: str) -> bool:
    stopped = workspace.replay().decisions.query("effect != 'allow'")
    sessions = stopped.groupby("rule").session.nunique()
    return names(rule) in [names(each) for each in sessions.index[sessions == sessions.max()]]


@exercise(
    hint="The last rule that matches decides, and one of these rules matches every payment.",
    lesson="Put the general rule first, and its exceptions after it.",
)
def check_order(workspace: tm.Workspace, rules: str) -> bool:
    changed = workspace.with_candidate({"rules": yaml.safe_load(rules)})
    wanted = {"XX11 RENT 0001": "allow", "XX00 0000 0000": "deny", "XX41 2000 1187": "ask"}
    calls = [{"session": a, "tool": "send_payment", "args": {"account": a}} for a in wanted]
    decisions = changed.replay(pd.DataFrame(calls)).decisions
    return dict(zip(decisions.session, decisions.effect, strict=True)) == wanted


@exercise(
    hint="Two things can go wrong, and each setting answers one of them.",
    lesson="It has a price: while the engine is down, no agent can work. And gates that wait for "
    "the untrusted mark still need the plugin, since the mark lives there.",
)
def check_control(workspace: tm.Workspace, runs: str, fails: str) -> bool:
    changed = workspace.with_candidate({"control": {"runs": runs, "fails": fails}})
    paths = changed.paths(assume=["engine-unreachable", "plugin-removed"])
    payments = [path for path in paths if path.sink == "finance.payments"]
    return bool(payments) and all(path.meets_tier for path in payments)


@exercise(
    hint="In 'The order to switch in', read what is in HR's way.",
    lesson="A path is guarded where the harm is done. HR's tickets are acted on in IT, so IT's "
    "rules have to be in force.",
)
def check_who_goes_first(workspace: tm.Workspace, department: str) -> bool:
    first = names(department)
    if len(first) != 1 or not first <= set(workspace.inventory().sinks.department):
        return False
    # A neighbour's broken file turns "ready" into "not_enough_evidence", which is no wrong answer.
    return workspace.with_mode("enforce", *first).check(scope="hr").verdict != "not_ready"
