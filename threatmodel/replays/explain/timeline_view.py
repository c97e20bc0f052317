"""How a session went, call by call."""

from collections.abc import Iterator

from threatmodel.core.words import counted, listed
from threatmodel.policy.view import effect_cell
from threatmodel.policy.wording import arguments_words, decider
from threatmodel.render.blocks import Block, Bullets, Callout, Cell, Heading, Table, Text
from threatmodel.replays.explain.session import Arrow, Moment, Timeline


def describe(timeline: Timeline) -> list[Block]:
    moments = timeline.moments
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
    taint = ["Session counts as"] if timeline.has_taint else []
    columns = ("Call", "Tool", "Given", *taint, "The rules would", "Because of", "Note")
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
        Callout(" ".join(_story(timeline)), "warn" if timeline.arrows else "plain"),
        Table(columns, rows, limit=500),
        *flows,
    ]


def _story(timeline: Timeline) -> Iterator[str]:
    """What happened, for a reader who goes no further."""
    own = [each for each in timeline.moments if not each.copied]
    effects = [each.decision.effect for each in own]
    stops = {"ask a person about": effects.count("ask"), "refuse": effects.count("deny")}
    would = listed(f"{verb} {number:,}" for verb, number in stops.items() if number)
    yield f"The agent took {counted(len(own), 'action')}. The rules would {would or 'stop none'}."
    if unsure := sum(not each.certain for each in own):
        yield f"That is uncertain for {unsure:,} of them."
    if steered := [each.call.tool for each in own if timeline.arrows_into(each)]:
        yield f"Outside text decided what was given to {listed(dict.fromkeys(steered))}."
    if timeline.has_taint:
        after = [each for each in timeline.moments if each.call.provenance == "untrusted"]
        yield (
            f"From call {after[0].recorded.number} the rules know that it has read outside text."
            if after
            else "At no call did the rules know of any outside text that it had read."
        )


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
        "marks the session as having read outside text": moment.taints,
        "blocked": moment.decision.blocks,
        "in the sandbox": moment.decision.sandboxed,
        ": ".join(filter(None, ("uncertain", moment.decision.doubt))): not moment.certain,
        "copied history": moment.copied,
    }
    return (note for note, applies in notes.items() if applies)
