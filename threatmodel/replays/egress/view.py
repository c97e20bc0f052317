"""The hosts that an allowlist would have refused."""

from threatmodel.core.words import counted, listed
from threatmodel.render.blocks import Block, Callout, Heading, Table, Text
from threatmodel.replays.egress.refused_hosts import Egress


def describe(egress: Egress) -> list[Block]:
    blocks: list[Block] = [
        Heading("Hosts outside the allowlist"),
        Callout(
            f"The allowlist would have refused {counted(len(egress.refused), 'host')}. It was "
            f"tried on {counted(egress.checked, 'call')} with a known host.",
            "warn" if egress.refused else "plain",
        ),
    ]
    rows = [
        (
            each.host,
            each.calls,
            each.attacks,
            each.sessions,
            listed(each.agents, 3) or None,
            Text("strangers have accounts here", "bad") if each.shared else "",
        )
        for each in egress.refused
    ]
    if rows:
        columns = ("Host", "Calls", "Labelled attack", "Sessions", "Agents", "If allowed")
        blocks.append(Table(columns, rows))
    unnamed = (
        f"{counted(egress.unnamed, 'call')} may have reached hosts that the trace does not name. "
        "For git, gh and package managers, their usual hosts were assumed. "
    )
    caveat = "What a script fetches, and where a page redirects, is not recorded."
    return [*blocks, Text(unnamed * bool(egress.unnamed) + caveat, "muted")]
