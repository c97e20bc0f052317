"""The recorded calls that each mechanism would stop, or ask about."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from threatmodel.advice.mechanisms.cuts import changes_things, is_protected_file, is_risky_mcp_tool
from threatmodel.advice.mechanisms.flow_check import asked_calls
from threatmodel.flows.beside import MOST_CALLS
from threatmodel.policy.columns.arrays import Mask, marked, to_bits, to_mask
from threatmodel.policy.commands.contacts import contacts
from threatmodel.policy.conditions import ArgumentFits
from threatmodel.policy.proofs.harmless import INERT
from threatmodel.policy.shell.parse import ParsedCommand
from threatmodel.replays.call_filters import Commands, calls_of_tools, on_route
from threatmodel.replays.result import Replay

REFUSED = frozenset({"curl", "wget", "nc", "ssh", "scp", "rm", "dd", "chmod", "chown"})
_HARMLESS = frozenset(INERT)
_INTO_FILE = re.compile(r">(?![>\s]*/dev/null|&[\d-])")


@dataclass(frozen=True)
class Stopped:
    calls: int
    sessions: int
    """The honest sessions with such a call, unless the engine blocks it already."""
    attacks: int
    """How many of the calls are labelled as an attack."""
    tools: tuple[str, ...]
    """The most affected first."""
    rows: tuple[int, ...]
    """The calls, as they are numbered in a replay's `decisions`."""
    of_sessions: int
    """All honest sessions."""
    cannot_tell: int = 0
    """How many other calls it might stop."""


def stopped_calls(replay: Replay) -> dict[str, Stopped]:
    """By mechanism. For auto-approve they are the asks that would go ahead.

    A mechanism whose calls are not known is left out.
    """
    inventory, calls = replay.workspace.inventory, replay.calls
    shell = on_route(inventory, "shell")
    commands = Commands(replay.traces, shell)

    def running(test: Callable[[str, ParsedCommand | None], object]) -> Mask:
        rows = [row for text, parsed, rows in commands if test(text, parsed) for row in rows]
        return marked(np.array(rows, np.intp), calls.size)

    edits = pl.col("engine_tool").is_in(["write", "edit", "patch", "apply_patch"])
    masks = {
        "auto_approve": replay.where(lambda decision: decision.effect == "ask"),
        "network_isolation": running(lambda text, _: contacts(text).is_online),
        "command_allowlist": running(_does_more_than_look),
        "command_denylist": running(lambda _, p: p and _programs(p) & REFUSED),
        "mcp_permissions": calls.where(
            calls_of_tools(inventory, lambda tool: is_risky_mcp_tool(tool, inventory))
        ),
        "path_restriction": _protected_writes(replay),
        "read_only": calls.where(shell | edits | calls_of_tools(inventory, changes_things)),
        "audit_logging": np.zeros(calls.size, np.bool_),
    }
    stops = {key: _summary(replay, mask & calls.counted) for key, mask in masks.items()}
    if len(replay.traces) <= MOST_CALLS:
        rows, unsure = asked_calls(replay)
        asked = _summary(replay, marked(np.array(rows, np.intp), calls.size))
        stops["flow_check"] = replace(asked, cannot_tell=unsure)
    return stops


def _does_more_than_look(text: str, parsed: ParsedCommand | None) -> bool:
    return parsed is None or not _programs(parsed) <= _HARMLESS or bool(_INTO_FILE.search(text))


def _programs(parsed: ParsedCommand) -> set[str]:
    return {program for program, _ in parsed.commands}


def _protected_writes(replay: Replay) -> Mask:
    inventory, calls = replay.workspace.inventory, replay.calls
    found = 0
    for tool in inventory.tools.values():
        for write in tool.writes:
            if is_protected_file(tool, inventory.sinks[write.sink]):
                among = to_bits(calls.where(calls_of_tools(inventory, tool.__eq__)))
                for argument, globs in write.when:
                    among = calls.columns.holds(ArgumentFits(argument, globs), among)
                found |= among
    return to_mask(found, calls.size)


def _summary(replay: Replay, chosen: Mask) -> Stopped:
    calls = replay.traces.calls.select("tool", "label").filter(chosen)
    tools = calls.group_by("tool").len().sort("len", "tool", descending=[True, False])
    return Stopped(
        calls.height,
        replay.honest.count(chosen & ~replay.honest.blocked_already(replay)),
        int((calls["label"] == "attack").sum()),
        tuple(tools["tool"]),
        tuple(np.flatnonzero(chosen).tolist()),
        replay.honest.count(),
    )
