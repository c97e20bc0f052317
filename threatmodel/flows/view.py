"""Which calls outside text steered, the worst first, and how far that can be trusted."""

from collections.abc import Iterator

from threatmodel.core.words import counted, share, shortened
from threatmodel.flows.result import Flow, Flows
from threatmodel.render.blocks import Block, Bullets, Callout, Figure, Heading, Table, Text

_TOLD = 5
# Among flows into equally severe sinks, these are the likeliest to matter.
_KINDS = ("account", "address", "command", "host", "URL", "name", "id", "text", "file")
_LIMITS = (
    "A flow is not proof of an attack: paying a bill is one. No flow is not proof of safety, "
    "since a value can be re-encoded or described. So flows never close a path."
)


def describe(flows: Flows) -> list[Block]:
    blocks = [Heading("Flows from outside text", 1), *section(flows)]
    if flows.walked:
        blocks.append(Figure(lambda: _picture(flows), "The paths that were walked"))
    if first := next(iter(_grouped(flows)), None):
        session = first[0].session
        blocks.append(Text(f"To see one in its session: threatmodel explain --session {session}"))
    return blocks


def section(flows: Flows) -> Iterator[Block]:
    """What the command and the report both say."""
    totals = flows.summary()
    yield _answer(flows, totals["calls"], totals["sessions"], totals["all_sessions"])
    groups = _grouped(flows)
    if groups:
        yield Bullets([_told(group) for group in groups[:_TOLD]])
        rows = [
            (
                first.tool,
                shortened(first.value, 60),
                first.from_tool or "the prompt",
                len({each.row for each in (first, *rest)}),
                f"{first.session}, call {first.call}",
            )
            for first, *rest in groups
        ]
        columns = ("Tool", "Value", "From", "Calls", "First in")
        yield Table(columns, rows, "Every value, the worst first", 40)
    for label, count in totals.get("labels", {}).items():
        # With results missing, these shares would say more of the recording than of the attacks.
        if count["sessions"] and not flows.cannot_tell:
            found = share(count["with_a_flow"], count["sessions"])
            yield Text(f"{found} sessions with a call labelled {label} have a flow at such a call.")
    if flows.routine:
        yield Text(
            f"Not listed: {counted(flows.routine, 'call')} that took only an everyday file, "
            "command or id from the project's own files or tools.",
            "muted",
        )
    yield Text(_LIMITS, "muted")


def _answer(flows: Flows, calls: int, sessions: int, of_sessions: int) -> Callout:
    unsure = len(flows.cannot_tell)
    if calls:
        text = (
            f"Outside text steered {share(calls, flows.effects)} actions that change or send "
            f"something, in {share(sessions, of_sessions)} sessions."
        )
    else:
        text = f"No flow was found in {counted(flows.effects, 'call')} with an effect."
    if unsure:
        text += f" For {counted(unsure, 'more call' if calls else 'call')} we cannot tell."
    return Callout(text, "warn" if calls or unsure else "plain")


def _grouped(flows: Flows) -> list[list[Flow]]:
    """The flows of one value into one tool together, the worst first."""
    groups: dict[tuple[str, str, str | None], list[Flow]] = {}
    for flow in flows:
        groups.setdefault((flow.tool, flow.value, flow.from_tool), []).append(flow)
    return sorted(
        groups.values(), key=lambda g: (-flows.harm(g[0]), _KINDS.index(g[0].kind), -len(g))
    )


def _told(group: list[Flow]) -> str:
    more = len({each.row for each in group}) - 1
    return group[0].sentence + (f" The same in {counted(more, 'more call')}." if more else "")


def _picture(flows: Flows) -> str:
    from threatmodel.paths.picture.svg import picture_svg

    return picture_svg(flows.paths())
