"""The paths in a sentence or two: the harm that a stranger could do, and what the rules stop."""

from collections.abc import Iterable

from threatmodel.core.words import counted, listed, share
from threatmodel.paths.assumptions import ASSUMPTIONS
from threatmodel.paths.gate_order import is_open
from threatmodel.paths.model import Path, Paths
from threatmodel.render.blocks import Block, Callout, Text, Tone

NO_PATH = "Nothing that is listed leads from an outsider's text to something an agent can change."


def answer(paths: Paths) -> list[Block]:
    counts = (
        f"Paths guarded too weakly: {len(paths.below_tier):,} of {len(paths):,}. "
        f"Open today: {share(paths.summary()['open_now'], len(paths))}."
    )
    return [headline(paths), *[Text(counts, "muted")] * bool(paths.pairs)]


def headline(paths: Paths) -> Callout:
    if not paths.pairs:
        return Callout(f"{NO_PATH} That says nothing of what is not listed.")
    needed = [path for path in paths.kinds if path.tier != "automatic"]
    exposed = len(set(paths.columns.sink[~paths.columns.meets_tier_now].tolist()))
    text = _harm(paths, needed) if paths.below_tier else _no_harm(paths, needed, exposed)
    if paths.assumed:
        text = f"Suppose that {listed(ASSUMPTIONS[name] for name in paths.assumed)}. {text}"
    if faulty := paths.pairs[0].may_have("fault") and sum(path.fails_closed for path in paths):
        text += f" A fault in the policy is what blocks {counted(faulty, 'path')}: repair it and "
        text += "look again."
    unsure = next((each for each in paths.harnesses if each.unchosen_mode), None)
    unsure = unsure if any(path.gate == "ask" for path in needed) else None
    if unsure:
        text += (
            f" That holds only in {unsure.harness}'s default mode. On some plans it starts in "
            f"{unsure.unchosen_mode} mode, where a model answers in place of a person: set "
            "disableAutoMode."
        )
    tone: Tone = "bad" if paths.below_tier else "warn" if exposed or faulty or unsure else "good"
    return Callout(text, tone)


def _harm(paths: Paths, needed: list[Path]) -> str:
    weak = [path for path in paths.kinds if not path.meets_tier]
    count, rules = _outcomes(weak), _rules(paths)
    starts = paths.only(~paths.columns.meets_tier).columns.starts
    strangers = all(source.written_by == "stranger" for source in starts)
    serious = all(path.severity in ("high", "critical") for path in weak)
    harm = counted(count, "serious outcome" if serious else "harmful outcome")
    text = f"{'A stranger' if strangers else 'An outsider'} could cause {harm}"
    once = f", even once {_switched(paths)}" if paths.controls else ""
    guarded = _outcomes(needed) - count
    only_asked = count - _outcomes(path for path in weak if is_open(path.gate))
    if all(path.gate == "unknown" for path in weak):
        text += f" that {rules} are not known to stop{once}."
    elif only_asked == count:
        text += f" that should never be possible, yet {rules} only ask{once}."
    elif guarded or only_asked or count == 1:
        text += f" that {rules} do not stop{once}."
        if only_asked:
            text += f" For {only_asked:,} they ask a person, where they should refuse."
    else:
        text += f", and {rules} stop none of them{once}."
    text += f" They would guard {counted(guarded, 'other')}." if guarded else ""
    if alone := _needing_no_approval(paths):
        text += f" You require no approval for {counted(alone, 'more open outcome')}."
    return text


def _needing_no_approval(paths: Paths) -> int:
    return _outcomes(
        path for path in paths.kinds if path.tier == "automatic" and is_open(path.gate)
    )


def _no_harm(paths: Paths, needed: list[Path], exposed: int) -> str:
    alone = _needing_no_approval(paths)
    allowed = f"could cause {counted(alone, 'outcome')} for which you require no approval."
    if not needed:
        return f"An outsider {allowed}" if alone else "The rules guard every path."
    count = _outcomes(needed)
    which = f"all {count:,} outcomes that need" if count > 1 else "the one outcome that needs"
    text = f"{_rules(paths)} guard {which} it, by a refusal or by asking a person first."
    text = f"Once {_switched(paths)}, {text}" if paths.controls else text[0].upper() + text[1:]
    if exposed:
        text += f" As things stand today, an outsider could still cause {exposed:,}."
    return text + (f" Either way, an outsider {allowed}" if alone else "")


def _rules(paths: Paths) -> str:
    return "the proposed rules" if paths.candidates else "today's rules"


def _switched(paths: Paths) -> str:
    return f"switched on for {paths.scope}" if paths.scope else "switched on"


def _outcomes(paths: Iterable[Path]) -> int:
    return len({path.sink for path in paths})
