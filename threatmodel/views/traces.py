"""What was read from the traces."""

from threatmodel.core.words import counted, listed, share
from threatmodel.review.traces import Overview, skipped_table
from threatmodel.views import credentials
from threatmodel.views.blocks import Block, Bullets, Cell, Heading, Table, Text, findings_table


def describe(seen: Overview) -> list[Block]:
    blocks: list[Block] = [
        Heading("Traces", 1),
        _totals(seen),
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


def _totals(seen: Overview) -> Text:
    read = f"{counted(len(seen.traces), 'call')} in {counted(seen.sessions, 'session')}"
    if seen.start and seen.end:
        read += f", {seen.start:%Y-%m-%d %H:%M} to {seen.end:%Y-%m-%d %H:%M} UTC"
    skipped = len(seen.traces.skipped)
    unread = counted(skipped, "unreadable line or file", "unreadable lines or files")
    return Text(f"{read}; {unread} skipped.", "warn" if skipped else "plain")


def _agents(seen: Overview) -> Table:
    columns = ("Agent", "Sessions", "Calls", "In the inventory")[: 3 + seen.has_inventory]
    rows: list[tuple[Cell, ...]] = [
        (agent or Text("(none)", "muted"), sessions, calls, "yes" if known else Text("no", "warn"))
        for agent, sessions, calls, known in seen.agents.rows()
    ]
    return Table(columns, [row[: len(columns)] for row in rows], "By agent")


def _tools(seen: Overview) -> Table:
    columns = ("Tool", "Rules see", "Calls", "No arguments", "Inventory")[: 4 + seen.has_inventory]
    tools = sorted(seen.tools.rows(), key=lambda row: row[2] == "listed")
    rows: list[tuple[Cell, ...]] = [
        (
            tool,
            engine,
            calls,
            bare,
            Text(standing or "", "plain" if standing == "listed" else "warn"),
        )
        for tool, engine, standing, calls, bare, _ in tools
    ]
    return Table(columns, [row[: len(columns)] for row in rows], "By tool")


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
