"""The recorded calls that each mechanism would stop, or ask about."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from threatmodel.advice.mechanisms.cuts import changes_things, is_protected_file, is_risky_mcp_tool
from threatmodel.advice.mechanisms.flow_check import MOST_CALLS, asked_calls
from threatmodel.policy.columns.arrays import Mask, marked, to_bits, to_mask
from threatmodel.policy.columns.commands import OtherProgram
from threatmodel.policy.commands.table import meanings, spelt_out, table
from threatmodel.policy.conditions import AnyProgram, ArgumentFits, CommandUnparseable
from threatmodel.policy.proofs.harmless import INERT
from threatmodel.replays.call_filters import calls_of_tools, on_route
from threatmodel.replays.result import Replay
from threatmodel.replays.shell_lines import contacts_in, shell_lines

_NOT_INTO_FILE = r">[>\s]*/dev/null|>&[\d-]"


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
    edits = pl.col("engine_tool").is_in(["write", "edit", "patch", "apply_patch"])
    masks = {
        "auto_approve": replay.where(lambda decision: decision.effect == "ask"),
        **_by_command(replay, calls.of_tools(shell)),
        "mcp_permissions": calls.of_tools(
            calls_of_tools(inventory, lambda tool: is_risky_mcp_tool(tool, inventory))
        ),
        "path_restriction": _protected_writes(replay),
        "read_only": calls.of_tools(shell | edits | calls_of_tools(inventory, changes_things)),
        "audit_logging": np.zeros(calls.size, np.bool_),
    }
    stops = {key: _summary(replay, mask & calls.counted) for key, mask in masks.items()}
    if len(replay.traces) <= MOST_CALLS:
        rows, unsure = asked_calls(replay)
        asked = _summary(replay, marked(np.array(rows, np.intp), calls.size))
        stops["flow_check"] = replace(asked, cannot_tell=unsure)
    return stops


def _by_command(replay: Replay, shell: Mask) -> dict[str, Mask]:
    """Lists of programs go by the engine's parse, which the replay has mostly made already."""
    calls, workspace = replay.calls, replay.workspace
    conditions = (CommandUnparseable(), OtherProgram(INERT), AnyProgram(_refused_programs()))
    unparseable, other, refused = calls.columns.holds_each(conditions, to_bits(shell))
    asked, online = to_mask(unparseable | other, calls.size), np.zeros(calls.size, np.bool_)
    redirects = pl.col("line").str.replace_all(_NOT_INTO_FILE, "").str.contains(">", literal=True)
    for lines in shell_lines(replay.traces, workspace.inventory):
        asked[lines.filter(~asked[lines["row"].to_numpy()]).filter(redirects)["row"]] = True
        contacts = contacts_in(lines, workspace.commands)
        online[[row for found, rows in contacts if found.is_online for row in rows]] = True
    return {
        "network_isolation": online,
        "command_allowlist": asked,
        "command_denylist": to_mask(refused, calls.size),
    }


def _refused_programs() -> tuple[str, ...]:
    """Those that delete, that go to any host they are given, or that the table calls powerful."""
    names = [name for name, each in meanings().items() if "deletes" in each.does or each.addresses]
    # A pattern such as `*.sh` is no program that a list could name.
    return tuple(n for n in (*names, *spelt_out(table().powerful)) if not {" ", "*"} & set(n))


def _protected_writes(replay: Replay) -> Mask:
    inventory, calls = replay.workspace.inventory, replay.calls
    found = 0
    for tool in inventory.tools.values():
        for write in tool.writes:
            if is_protected_file(tool, inventory.sinks[write.sink]):
                among = to_bits(calls.of_tools(calls_of_tools(inventory, tool.__eq__)))
                for argument, globs in write.when:
                    among = calls.columns.holds(ArgumentFits(argument, globs), among)
                found |= among
    return to_mask(found, calls.size)


def _summary(replay: Replay, chosen: Mask) -> Stopped:
    calls, rows = replay.calls, np.flatnonzero(chosen)
    tools: Counter[str] = Counter()
    for (name, _), count in zip(calls.tool_names, np.bincount(calls.tool[rows]), strict=False):
        tools[name] += count
    return Stopped(
        len(rows),
        replay.honest.count(chosen & ~replay.honest.blocked_already(replay)),
        int(calls.labelled["attack"][rows].sum()) if calls.labelled else 0,
        tuple(sorted(+tools, key=lambda name: (-tools[name], name))),
        tuple(rows.tolist()),
        replay.honest.count(),
    )
