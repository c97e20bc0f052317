"""How a session went, call by call."""

from collections.abc import Iterator

from threatmodel.core.words import counted
from threatmodel.policy.view import effect_cell
from threatmodel.policy.wording import arguments_words, decider
from threatmodel.render.blocks import Block, Cell, Heading, Table, Text
from threatmodel.replays.explain.session import Moment, Timeline


def describe(timeline: Timeline) -> list[Block]:
    moments = timeline.moments
    stopped = sum(each.decision.effect != "allow" and not each.copied for each in moments)
    rows: list[tuple[Cell, ...]] = [
        (
            each.recorded.number,
            _tool(each),
            arguments_words(each.args, 60),
            *([_provenance(each)] if timeline.has_taint else []),
            effect_cell(each.decision.effect),
            decider(each.decision),
            ", ".join(_notes(each)),
        )
        for each in moments
    ]
    taint = ["Session is"] if timeline.has_taint else []
    columns = ("Call", "Tool", "Arguments", *taint, "Effect", "Decided by", "Note")
    return [
        Heading(f"Session {timeline.session}", 1),
        Text(f"{counted(len(moments), 'call')}, {stopped:,} asked or denied."),
        Table(columns, rows, limit=500),
    ]


def _provenance(moment: Moment) -> Text:
    provenance = moment.call.provenance
    return Text(provenance, "warn" if provenance == "untrusted" else "plain")


def _tool(moment: Moment) -> str:
    recorded, seen = moment.recorded.tool, moment.call.tool
    return recorded if recorded == seen else f"{recorded} (as {seen})"


def _notes(moment: Moment) -> Iterator[str]:
    notes = {
        "taints the session": moment.taints,
        "blocked": moment.decision.blocks,
        "in the sandbox": moment.decision.sandboxed,
        ": ".join(filter(None, ("uncertain", moment.decision.doubt))): not moment.certain,
        "copied history": moment.copied,
    }
    return (note for note, applies in notes.items() if applies)
