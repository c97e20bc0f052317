"""What was read from the traces."""

from threatmodel.core.words import counted, listed, share
from threatmodel.render.blocks import Block, Bullets, Cell, Heading, Table, Text, findings_table
from threatmodel.replays.credentials import view as credentials
from threatmodel.replays.overview.contents import Overview, skipped_table
from threatmodel.traces.table import Traces


def describe(seen: Overview) -> list[Block]:
    period = f", {seen.start:%Y-%m-%d %H:%M} to {seen.end:%Y-%m-%d %H:%M} UTC" if seen.start else ""
    blocks: list[Block] = [
        Heading("Traces", 1),
        totals(seen.traces, seen.sessions, period),
        Table(("Format", "Files", "Calls"), seen.formats.rows()),
        _agents(seen),
        _tools(seen),
        Bullets(_gaps(seen)),
        *credentials.describe(seen.credentials, len(seen.traces)),
    ]
    if seen.findings:
        blocks += [Heading("Input schemas"), findings_table(seen.findings)]
    if seen.traces.skipped:
        rows = skipped_table(seen.traces).rows()
        blocks += [Heading("Skipped"), Table(("Place", "Reason"), rows, limit=100)]
    return blocks


def totals(traces: Traces, sessions: int, period: str = "") -> Text:
    read = f"{counted(len(traces), 'call')} in {counted(sessions, 'session')}{period}"
    unread = counted(len(traces.skipped), "unreadable line or file", "unreadable lines or files")
    return Text(f"{read}; {unread} skipped.", "warn" if traces.skipped else "plain")


def _agents(seen: Overview) -> Table:
    agents, sessions, calls, known = seen.agents.to_dict(as_series=False).values()
    columns: dict[str, list[Cell]] = {
        "Agent": [agent or Text("(none)", "muted") for agent in agents],
        "Sessions": sessions,
        "Calls": calls,
    }
    if seen.has_inventory:
        columns["In the inventory"] = ["yes" if each else Text("no", "warn") for each in known]
    return _table(columns, "By agent")


def _tools(seen: Overview) -> Table:
    unlisted_first = sorted(seen.tools.rows(), key=lambda row: row[2] == "listed")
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


def _gaps(seen: Overview) -> list[Text]:
    summary, calls = seen.summary(), len(seen.traces)
    counts = {
        "have no arguments recorded": summary["without_arguments"],
        "have their arguments cut short": summary["cut_arguments"],
        "have no time": summary["without_time"],
    }
    gaps = [Text(f"{share(n, calls)} calls {gap}.", "warn") for gap, n in counts.items() if n]
    if unlisted := int(seen.unlisted["calls"].sum()):
        names = listed(seen.unlisted["tool"].unique(maintain_order=True))
        gaps.append(
            Text(
                f"{share(unlisted, calls)} calls are to tools that the inventory does not give "
                f"their agent, so no path includes them: {names}. `threatmodel draft` adds them.",
                "warn",
            )
        )
    return gaps or [Text("Every call has its arguments and its time.")]
