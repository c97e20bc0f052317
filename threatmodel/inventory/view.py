"""The three inventories and their gaps, department by department."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from threatmodel.core.words import counted, listed
from threatmodel.inventory.reach import Reading, Writing
from threatmodel.inventory.three_lists import Inventories, MarkedTool
from threatmodel.render.blocks import (
    TONES,
    Block,
    Callout,
    Cell,
    Heading,
    Table,
    Text,
    findings_table,
)
from threatmodel.workspace.departments.model import Inventory, Owned, Sink
from threatmodel.workspace.departments.unbound import spoken

Row = tuple[Cell, ...]

_SOURCES = ("Source", "Written by", "Agent", "Through", "Marked")
_MARKED = ("Tool", "Reads", "Marks the session of")
_SINKS = ("Sink", "Worst outcome", "Severity", "Tier", "Approver")
_WRITES = ("Sink", "Agent", "Through", "Rules that ask or deny")
_MOST_ROWS = 100
_BRIEF_ROWS = 6
_MOST_DEPARTMENTS = 50


def describe(result: Inventories) -> list[Block]:
    inventory = result.inventory
    blocks = _overview(result)
    sources, marked, sinks, writes = _rows_by_department(result)
    names = list(inventory.departments)
    for name in names[:_MOST_DEPARTMENTS]:
        blocks += [
            Heading(name),
            _table(_SOURCES, sources[name], "What its agents read", "No source is listed."),
            _table(_MARKED, marked[name], "Tools that mark a session", "No tool marks a session."),
            _table(_SINKS, sinks[name], "What can go wrong", "No sink is listed."),
            _table(_WRITES, writes[name], "What its agents can change", "No agent changes a sink."),
        ]
    if rest := names[_MOST_DEPARTMENTS:]:
        blocks.append(Text(f"Not shown: {listed(rest)}. The JSON form has them all.", "muted"))
    return [*blocks, *_gaps(result)]


def brief(result: Inventories) -> list[Block]:
    return [*_overview(result), *_gaps(result, limit=_BRIEF_ROWS)]


def _gaps(result: Inventories, **layout: Any) -> list[Block]:
    table = replace(findings_table(result.findings), **layout)
    return [Heading("Gaps"), table] if result.findings else []


def _overview(result: Inventories) -> list[Block]:
    inventory = result.inventory
    outside = sum(source.outside for source in inventory.sources.values())
    agents = sum(not agent.unbound for agent in inventory.agents.values())
    tools = sum(not tool.unbound for tool in inventory.tools.values())
    serious = sum(TONES[sink.severity] == "bad" for sink in inventory.sinks.values())
    answer = (
        f"Outsiders write in {counted(outside, 'place')} that agents read. Agents can change "
        f"or send {counted(len(inventory.sinks), 'thing')}, {serious:,} with a serious outcome."
    )
    totals = Text(
        f"{counted(len(inventory.departments), 'department')}, {counted(agents, 'agent')}, "
        f"{counted(len(inventory.sources), 'source')} ({outside:,} written by outsiders), "
        f"{counted(tools, 'tool')} ({len(result.marked):,} marked) and "
        f"{counted(len(inventory.sinks), 'sink')}."
    )
    title = Heading(f"Inventory of {result.organization}", 1)
    if not result.findings:
        no_gaps = Text("No gaps. Whether the rules really hold is what the paths show.")
        return [title, Callout(answer, "plain"), totals, no_gaps]
    grave = sum(TONES[finding.severity] == "bad" for finding in result.findings)
    gaps = f"{counted(len(result.findings), 'gap')}, {grave:,} high or critical, listed last."
    return [
        title,
        Callout(f"{answer} Their protection has {gaps}", "bad" if grave else "warn"),
        totals,
    ]


def _table(columns: tuple[str, ...], rows: list[Row], title: str, if_empty: str) -> Block:
    return Table(columns, rows, title, _MOST_ROWS) if rows else Text(if_empty, "muted")


def _rows_by_department(result: Inventories) -> tuple[dict[str, list[Row]], ...]:
    """A use is listed with its agent, and an entry that nobody uses with its own department."""
    inventory = result.inventory
    sources, marked, sinks, writes = (defaultdict[str, list[Row]](list) for _ in range(4))
    for reading in result.readings:
        sources[inventory.agents[reading.agent].department].append(_reading(inventory, reading))
    for tool in result.marked:
        marked[inventory.tools[tool.tool].department].append(_marked(inventory, tool))
    for writing in result.writings:
        writes[inventory.agents[writing.agent].department].append(_writing(inventory, writing))
    read = {each.source for each in result.readings}
    for source in inventory.sources.values():
        if source.name not in read:
            row = (source.name, _answer(source, "written_by"), None, None, None)
            sources[source.department].append(row)
    for sink in inventory.sinks.values():
        sinks[sink.department].append(_sink(sink))
    return sources, marked, sinks, writes


def _reading(inventory: Inventory, reading: Reading) -> Row:
    source = inventory.sources[reading.source]
    marked = (
        Text("yes", "good") if reading.marked else Text("no", "bad" if source.outside else "muted")
    )
    through = _through(inventory, reading, "the prompt")
    return source.name, _answer(source, "written_by"), spoken(reading.agent), through, marked


def _marked(inventory: Inventory, marked: MarkedTool) -> Row:
    reads = listed(inventory.tools[marked.tool].reads)
    return marked.tool, reads or None, listed(map(spoken, marked.agents)) or None


def _writing(inventory: Inventory, writing: Writing) -> Row:
    automatic = inventory.sinks[writing.sink].tier == "automatic"
    rules = listed(writing.rules, most=2) or Text("none", "muted" if automatic else "bad")
    through = _through(inventory, writing, "its answer")
    return writing.sink, spoken(writing.agent), through, rules


def _sink(sink: Sink) -> Row:
    severity = Text(_answer(sink, "severity"), TONES[sink.severity])
    return sink.name, sink.outcome, severity, _answer(sink, "tier"), sink.approver


def _through(inventory: Inventory, use: Reading | Writing, without_tool: str) -> str:
    if use.tool is None:
        return without_tool
    name = spoken(inventory.tools[use.tool].short_name)
    return f"{name} (as {inventory.tools[use.in_place_of].short_name})" if use.in_place_of else name


def _answer(entry: Owned, key: str) -> str:
    value = str(getattr(entry, key))
    if key in entry.unanswered:
        return f"unanswered, so {value}"
    return f"{value} (a guess)" if entry.guess else value
