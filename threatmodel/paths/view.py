"""The worst outcomes in sentences, each with the way there."""

from collections.abc import Iterator

from threatmodel.core.json_text import masked_json
from threatmodel.core.words import counted, listed
from threatmodel.paths.answer import answer
from threatmodel.paths.assumptions import ASSUMPTIONS, WITHOUT_ENGINE
from threatmodel.paths.gate_order import Gate
from threatmodel.paths.model import Path, Paths
from threatmodel.paths.picture.page import picture
from threatmodel.paths.steps import Step
from threatmodel.policy.languages.native import Confinement
from threatmodel.render.blocks import (
    TONES,
    Block,
    Bullets,
    Callout,
    Cell,
    Heading,
    Table,
    Text,
    Tone,
    findings_table,
)
from threatmodel.workspace.departments.model import ROUTES
from threatmodel.workspace.departments.unbound import is_stand_in, spoken
from threatmodel.workspace.settings import Control, Sandbox

TOLD_IN_FULL = 5
_MOST_ROWS = 25
GATE_TONES: dict[Gate, Tone] = {"open": "bad", "unknown": "bad", "ask": "warn", "deny": "good"}


def describe(paths: Paths, everything: bool = False) -> list[Block]:
    own = paths if everything else _in_scope(paths)
    blocks = _opening(paths, own)
    if own.pairs:
        blocks += [*_worst(own, everything), paths_table(own, everything)]
        blocks += [Text(own.use.explanation, "muted"), *mishaps(own)]
    blocks += controls_tables(paths)
    if paths.ladder:
        names = dict.fromkeys(finding.subject[0] for finding in paths.ladder)
        blocks += [
            Heading("The ladder"),
            Text(
                f"Call by call, with no stranger's text needed, these are guarded less than they "
                f"should be: {listed(names, 12)}. See 'threatmodel paths --ladder'."
            ),
        ]
    return [*blocks, Heading("Assumptions"), Bullets(paths.assumptions)]


def brief(paths: Paths) -> list[Block]:
    own = _in_scope(paths)
    return [*_opening(paths, own), *_worst(own, everything=False)]


def _in_scope(paths: Paths) -> Paths:
    """A scope that is on no path has nothing to show by itself, so then all are shown."""
    own = paths.touching(paths.scope) if paths.scope else paths
    return own if own.pairs else paths


def _opening(paths: Paths, own: Paths) -> list[Block]:
    blocks: list[Block] = [Heading("What a stranger's text can cause", 1), *answer(own)]
    if others := len(paths) - len(own):
        weak = len(paths.below_tier) - len(own.below_tier)
        blocks.append(
            Text(
                f"Those are the paths that start, pass or end in {paths.scope}. The workspace has "
                f"{others:,} more, {weak:,} of them guarded too weakly."
            )
        )
    return [*blocks, picture(own.with_only_critical_warnings())] if own.pairs else blocks


def describe_ladder(paths: Paths) -> list[Block]:
    if not paths.ladder:
        return [Callout("The rules guard every sink as its tier requires, in any session.", "good")]
    return [findings_table(paths.ladder, "The ladder: tiers checked call by call")]


def _worst(paths: Paths, everything: bool) -> Iterator[Block]:
    """One path for each of the worst outcomes, so that no outcome crowds out the others."""
    by_sink: dict[str, list[Path]] = {}
    for path in (each for each in paths.kinds if not each.meets_tier):
        by_sink.setdefault(path.sink, []).append(path)
    told = list(paths.pairs) if everything else [each[0] for each in by_sink.values()]
    if told:
        yield Heading("Each path" if everything else "The worst outcomes")
    for path in told if everything else told[:TOLD_IN_FULL]:
        yield Heading(f"{path.sink} ({path.severity}, {path.gate})", 3)
        yield Text(path.sentence)
        yield Bullets([*map(_step, path.steps), *_remarks(path)])


def _remarks(path: Path) -> Iterator[Text]:
    if path.seen.in_order:
        yield Text(f"On record: {path.seen} read this source and later wrote this sink.", "muted")
    if path.can_leave:
        yield Text(f"Sensitive sources that can leave this way: {listed(path.can_leave)}.", "warn")
    if path.weaker_if:
        clauses = listed((ASSUMPTIONS[name] for name in path.would_not_survive), last="or")
        yield Text(f"The {path.gate} does not hold if {clauses}.", "muted")


def _step(step: Step) -> str:
    if step.kind != "write" or not step.witness or is_stand_in(step.tool):
        return step.sentence
    arguments = masked_json(step.witness, ensure_ascii=False)
    return f"{step.sentence} This gets through: {arguments}"


def paths_table(paths: Paths, everything: bool = False) -> Table:
    rows: list[tuple[Cell, ...]] = [
        (
            path.source,
            path.sink,
            Text(path.severity, TONES[path.severity]),
            path.tier,
            Text(path.gate, "plain" if path.meets_tier else GATE_TONES[path.gate]),
            path.gate_now,
            *[path.seen.in_order] * bool(paths.use),
        )
        for path in paths.pairs[: None if everything else _MOST_ROWS]
    ]
    columns = (
        "Source",
        "Sink",
        "Severity",
        "Tier",
        "Enforced" if paths.controls else "Gate",
        "Today",
        *["Sessions"] * bool(paths.use),
    )
    return Table(
        columns,
        rows,
        "All paths: those guarded too weakly first, then by severity",
        limit=None,
        total=len(paths),
    )


def mishaps(paths: Paths) -> Iterator[Block]:
    needed = list(paths.only(paths.columns.meets_tier & (paths.columns.needed > 0)))
    if not needed:
        return
    rows = [
        (clause.capitalize(), sum(name in p.tier_fails_if for p in needed), Text(name, "muted"))
        for name, clause in ASSUMPTIONS.items()
        if name not in paths.assumed and (paths.controls or name in WITHOUT_ENGINE)
    ]
    title = f"What could still go wrong for the {counted(len(needed), 'guarded path')}"
    yield Table(("If", "Paths no longer guarded", "Its name"), rows, title)
    if names := sorted({name for path in needed for name in path.named_destinations}):
        yield Text(
            f"These destinations are taken not to be a stranger's: {listed(names, len(names))}."
        )
    if names := sorted({name for path in needed for name in path.named_commands}):
        yield Text(f"These commands are taken to be harmless: {listed(names, len(names))}.")


def controls_tables(paths: Paths) -> Iterator[Table]:
    if paths.controls:
        yield _engine_table(paths)
    if paths.harnesses:
        rows = [
            (
                listed(map(spoken, each.agents), 4),
                each.harness,
                each.mode or "as set",
                _confinement(each.sandbox),
            )
            for each in paths.harnesses
        ]
        yield Table(("Agents", "Harness", "Mode", "Its sandbox"), rows, "The harnesses' own rules")


def _confinement(box: Confinement | None) -> str:
    if box is None:
        return "none"
    if box.ways_out:
        return f"not counted on, since {box.ways_out[0]}"
    return f"{_sandbox(Sandbox(box.hosts))}; writes {listed(box.writable, 4) or 'nothing'}"


def _engine_table(paths: Paths) -> Table:
    rows = [
        (
            listed(map(spoken, each.agents), 4),
            each.control.runs,
            each.control.fails,
            "not confirmed" if each.sees_arguments is None else each.sees_arguments,
            _routes(each.control),
            _sandbox(each.sandbox),
            each.control.scans_output,
        )
        for each in paths.controls
    ]
    columns = ("Agents", "Runs as", "Fails", "Sees arguments", "Routes", "Sandbox", "Scans output")
    return Table(columns, rows, "Where the controls run")


def _routes(control: Control) -> str:
    sure = [route for route in ROUTES if route in control.covers - control.unknown_routes]
    unsure = [f"perhaps {route}" for route in ROUTES if route in control.unknown_routes]
    return "all" if len(sure) == len(ROUTES) else ", ".join(sure + unsure) or "none"


def _sandbox(sandbox: Sandbox | None) -> str:
    if sandbox is None:
        return "none"
    hosts = "any host" if sandbox.egress is None else listed(sandbox.egress, 4) or "no host"
    mounts = (("read-only:", sandbox.read_only), ("hides", sandbox.hides))
    parts = [f"{label} {listed(sorted(names), 4)}" for label, names in mounts if names]
    return "; ".join([f"reaches {hosts}", *parts])
