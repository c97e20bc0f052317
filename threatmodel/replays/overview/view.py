"""What was read from the traces."""

from threatmodel.core.words import listed, share
from threatmodel.render.blocks import Block, Bullets, Cell, Heading, Table, Text, findings_table
from threatmodel.replays.credentials import view as credentials
from threatmodel.replays.overview.permissions import recorded_permissions
from threatmodel.replays.overview.result import Traces
from threatmodel.replays.view_notes import skipped_section, what_was_read


def describe(seen: Traces) -> list[Block]:
    start, end = seen.period
    period = f", {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC" if start else ""
    blocks: list[Block] = [
        Heading("Traces", 1),
        what_was_read(seen.model, period),
        Bullets(_gaps(seen)),
        Table(("Format", "Files", "Calls"), seen.format_counts.rows()),
        _agents(seen),
        _tools(seen),
        *recorded_permissions(seen.model).blocks(),
        *credentials.describe(seen.carried, len(seen)),
    ]
    if seen.schema_findings:
        blocks += [Heading("Input schemas"), findings_table(seen.schema_findings)]
    return [*blocks, *skipped_section(seen.model, 100)]


def _agents(seen: Traces) -> Table:
    agents, sessions, calls, known = seen.agent_counts.to_dict(as_series=False).values()
    columns: dict[str, list[Cell]] = {
        "Agent": [agent or Text("(none)", "muted") for agent in agents],
        "Sessions": sessions,
        "Calls": calls,
    }
    if seen.has_inventory:
        columns["In the inventory"] = ["yes" if each else Text("no", "warn") for each in known]
    return _table(columns, "By agent")


def _tools(seen: Traces) -> Table:
    unlisted_first = sorted(seen.tool_counts.rows(), key=lambda row: row[2] == "listed")
    tools, translated, standings, calls, bare, _ = map(list, zip(*unlisted_first, strict=True))
    columns: dict[str, list[Cell]] = {"Tool": tools}
    if translated != tools:
        columns["Rules see"] = translated
    columns |= {"Calls": calls, "No arguments": bare}
    if seen.has_inventory:
        columns["Inventory"] = [
            Text(each or "", "plain" if each == "listed" else "warn") for each in standings
        ]
    return _table(columns, "By tool")


def _table(columns: dict[str, list[Cell]], title: str) -> Table:
    return Table(tuple(columns), list(zip(*columns.values(), strict=True)), title)


def _gaps(seen: Traces) -> list[Text]:
    summary, calls = seen.summary(), len(seen)
    counts = {
        "have no arguments recorded, so a rule about those cannot be tried on them": summary[
            "without_arguments"
        ],
        "have their arguments cut short": summary["cut_arguments"],
        "have no time": summary["without_time"],
    }
    gaps = [Text(f"{share(n, calls)} calls {gap}.", "warn") for gap, n in counts.items() if n]
    if unlisted := int(seen.unlisted_counts["calls"].sum()):
        names = listed(seen.unlisted_counts["tool"].unique(maintain_order=True))
        gaps.append(
            Text(
                f"{share(unlisted, calls)} calls are to tools that the inventory does not give "
                f"their agent, so no path includes them: {names}. `threatmodel draft` adds them.",
                "warn",
            )
        )
    return gaps or [Text("Every call has its arguments and its time.")]
