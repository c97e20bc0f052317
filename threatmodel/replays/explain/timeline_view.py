"""How a session went, call by call."""

from collections.abc import Iterator

from threatmodel.core.words import counted
from threatmodel.policy.view import effect_cell
from threatmodel.policy.wording import arguments_words, decider
from threatmodel.render.blocks import Block, Bullets, Cell, Heading, Table, Text
from threatmodel.replays.explain.session import Arrow, Moment, Timeline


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
            ", ".join((*_arrows(timeline, each), *_notes(each))),
        )
        for each in moments
    ]
    taint = ["Session is"] if timeline.has_taint else []
    columns = ("Call", "Tool", "Arguments", *taint, "Effect", "Decided by", "Note")
    told = [
        f"Call {each.call}{_of(each.session, timeline)}: {each.sentence}"
        for each in timeline.arrows
    ]
    if timeline.cannot_tell:
        calls = counted(timeline.cannot_tell, "call")
        told.append(f"Cannot tell for {calls}: arguments or an earlier result are absent or cut.")
    flows: list[Block] = [Heading("Flows from outside text"), Bullets(told)] if told else []
    return [
        Heading(f"Session {timeline.session}", 1),
        Text(f"{counted(len(moments), 'call')}, {stopped:,} asked or denied."),
        Table(columns, rows, limit=500),
        *flows,
    ]


def _arrows(timeline: Timeline, moment: Moment) -> Iterator[str]:
    here = timeline.session, moment.recorded.number
    into = (f"{each.argument} ← {_origin(each, timeline)}" for each in timeline.arrows_into(moment))
    out = (
        f"→ call {each.call}{_of(each.session, timeline)}"
        for each in timeline.arrows
        if (each.from_session, each.from_call) == here
    )
    return iter(dict.fromkeys((*into, *out)))


def _origin(arrow: Arrow, timeline: Timeline) -> str:
    if arrow.from_call is None:
        return "the prompt"
    return f"call {arrow.from_call}{_of(arrow.from_session, timeline)}"


def _of(session: str, timeline: Timeline) -> str:
    return "" if session == timeline.session else f" of {session}"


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
