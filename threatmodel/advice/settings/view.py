"""Suggested settings: what they guard, what they cost, and the reason for each entry."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from threatmodel.advice.settings.proposal import Entry, Proposal
from threatmodel.advice.settings.suggestion import SuggestedSettings
from threatmodel.core.words import counted, listed, share
from threatmodel.paths.model import Path
from threatmodel.paths.steps import for_ruling
from threatmodel.render.blocks import TONES, Block, Bullets, Callout, Heading, Table, Text
from threatmodel.replays.prompts import figure

_MEND = (
    "Install such a program outside the project and name it by its full path, move its work "
    "to CI, or switch it off. Then run 'init --from' again."
)


def describe(suggestion: SuggestedSettings) -> list[Block]:
    remaining = suggestion.remaining
    critical = sum(path.severity == "critical" for path in remaining)
    guarded = share(suggestion.paths - len(remaining), suggestion.paths)
    answer = (
        f"The suggested settings guard {guarded} paths from outside text to something that needs "
        "a person's yes or a ban"
    )
    if critical:
        agents = {
            agent for path in remaining if path.severity == "critical" for agent in path.agents
        }
        verb = "are" if critical > 1 else "is"
        answer += f". Of the others, {critical} {verb} critical, through {listed(sorted(agents))}"
    elif remaining:
        answer += ". Of the others, none is critical"
    if suggestion.only_through:
        answer += f". If nobody ran {listed(suggestion.only_through)}, all would be guarded"
    answer += ". " + " ".join(map(_cost, suggestion.proposals))
    is_good = suggestion.within_budget and not critical
    blocks: list[Block] = [Heading("Suggestion", 1)]
    if losses := suggestion.losses(needs_gate=True):
        blocks.append(
            Callout(f"These settings protect less than today's. {' '.join(losses)}", "bad")
        )
    blocks.append(Callout(answer, "plain" if is_good else "bad"))
    blocks += (_ways_out(each) for each in suggestion.proposals if each.ways_out)
    if losses := suggestion.losses(needs_gate=False):
        blocks.append(Text(f"Also looser, where agents may act alone. {' '.join(losses)}"))
    if remaining:
        blocks.append(_still_open(remaining))
    for proposal in suggestion.proposals:
        blocks += _team(proposal)
    if suggestion.for_engine:
        blocks += [Heading("The engine's rules"), *suggestion.for_engine.blocks()[1:]]
    return blocks


def _cost(proposal: Proposal) -> str:
    load, title = proposal.judged, proposal.team.language.title
    if not load.calls:
        return f"No call of {listed(proposal.team.agents)} is recorded, so their cost is unknown."
    sessions = "the held-out sessions" if load is proposal.held_out else "all sessions"
    shell = f" Of 100 shell calls, {figure(load.per_100_shell_calls)} get one."
    return (
        f"In {title} they give {load} on {sessions}: "
        f"{'within' if proposal.within_budget else 'OVER'} the budget of {figure(proposal.budget)}."
        + shell
        * bool(load.shell_calls)
    )


def _ways_out(proposal: Proposal) -> Callout:
    result = "commands must still ask" if proposal.still_asks else "the sandbox guards nothing"
    result = f"In {proposal.team.language.title}, {result}"
    box = proposal.team.sandbox(proposal.edit)
    mend = f" {_MEND}" * bool(box and box.started)
    return Callout(f"{result} until you mend this: {'; '.join(proposal.ways_out)}.{mend}", "bad")


def _still_open(paths: Sequence[Path]) -> Table:
    alike: dict[tuple[str, tuple[str, ...]], Path] = {}
    for path in paths:
        alike.setdefault((path.sink, path.agents), path)
    rows = [
        (Text(p.severity, TONES[p.severity]), p.outcome, listed(p.agents), _why_open(p))
        for p in alike.values()
    ]
    return Table(("Severity", "Outcome", "Through", "Why"), rows, "Still open", limit=None)


def _why_open(path: Path) -> str:
    step = path.deciding_step
    return for_ruling(step.ruling) if step and step.ruling else "no call is needed"


def _team(proposal: Proposal) -> Iterator[Block]:
    title = proposal.team.language.title
    yield Heading(f"{title}: {listed(proposal.team.agents)}")
    if not proposal.has_sandbox:
        yield Callout(
            f"{title} has no sandbox that these files can turn on, so every command that runs "
            "code must ask, and no pattern stops every way of hiding one in a line. To close those "
            "paths, and for fewer prompts, run it in a container or a virtual machine."
        )
    if proposal.load.calls:
        yield _loads(proposal)
        if notes := list(_about_loads(proposal)):
            yield Bullets(notes)
    yield _table(proposal.entries, f"The settings ({counted(proposal.lines, 'line')})")
    if proposal.left_out:
        rows = [(listed(e.settings), e.spares, e.reason) for e in proposal.left_out]
        yield Table(("Setting", "Would spare", "Why not"), rows, "Left out", limit=15)
    if proposal.removed:
        rules = [(rule.name, str(rule.location)) for rule in proposal.removed]
        yield Table(("Entry", "In"), rules, "Taken out", limit=15)
        yield Text(
            "These open a path, or are about commands that the settings now decide. Take them out "
            "of people's own files too: a project's settings cannot."
        )


def _loads(proposal: Proposal) -> Table:
    loads = {
        "Today's settings": proposal.today,
        "These settings": proposal.load,
        "Learnt without the later sessions, and judged on those": proposal.held_out,
    }
    rows = [
        (
            name,
            f"{load.prompts:,} of {load.calls:,}",
            figure(load.per_100_calls),
            figure(load.per_100_shell_calls) if load.shell_calls else None,
            figure(load.per_session),
        )
        for name, load in loads.items()
        if load
    ]
    columns = ("With", "Asked or refused", "Per 100 calls", "Per 100 shell calls", "Per session")
    return Table(columns, rows, "Prompts")


def _about_loads(proposal: Proposal) -> Iterator[str | Text]:
    if not proposal.held_out:
        yield Text("There are too few sessions to hold any out, so new work is unknown.", "warn")
    if proposal.has_sandbox:
        yield "A command that would lack a host or a login in the sandbox counts as a prompt here."
    if proposal.retried:
        yield (
            f"Another {counted(proposal.retried, 'call')} would fail with no prompt. A command "
            "such as gh gets its login only on a line of its own, where the agent can repeat it."
        )


def _table(entries: Sequence[Entry], title: str) -> Table:
    """Entries with one reason share a row, unless they have figures of their own."""

    def row(entry: Entry) -> object:
        return entry if entry.spares else (entry.reason, entry.opens)

    order = list(dict.fromkeys(map(row, entries)))
    rows = []
    for _, group in groupby(sorted(entries, key=lambda e: order.index(row(e))), row):
        first, *_ = alike = list(group)
        opens = f" Given up: {first.opens[0].outcome.rstrip('.')}." if first.opens else ""
        rows.append(
            (
                _joined([text for each in alike for text in each.settings]),
                Text(first.reason + opens, "warn" if opens else "plain"),
                first.spares or None,
                sum(each.stops for each in alike) or None,
            )
        )
    return Table(("Setting", "Reason", "Spares", "Stops"), rows, title, limit=None)


def _joined(settings: Sequence[str]) -> str:
    """`deny: a, b` in place of `deny: a` and `deny: b`."""
    lists = defaultdict(list)
    for key, _, value in (each.partition(": ") for each in settings):
        lists[key].append(value)
    return "; ".join(f"{key}: {', '.join(values)}" for key, values in lists.items())
