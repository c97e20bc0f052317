"""What the panel under the picture says of one path."""

from collections.abc import Iterator
from dataclasses import dataclass

from threatmodel.core.json_text import masked_json
from threatmodel.core.words import counted, listed
from threatmodel.paths.assumptions import ASSUMPTIONS
from threatmodel.paths.model import Path
from threatmodel.paths.picture.changes import Change
from threatmodel.paths.picture.lettering import plain
from threatmodel.paths.steps import for_ruling
from threatmodel.workspace.departments.unbound import is_stand_in, spoken

_LONGEST = 900


@dataclass(frozen=True)
class Story:
    id: str
    gate: str
    sentence: str
    facts: tuple[tuple[str, str], ...]
    steps: tuple[str, ...]


def story_of(path: Path, change: Change | None = None, walked: int = 0) -> Story:
    facts = [*_before(change), *_facts(path)]
    if walked:
        calls = counted(walked, "recorded call")
        facts.append(("Walked", f"this source steered {calls} that can change this sink"))
    if change and change.direction == "gone":
        sentence = f"No path leads from {path.source} to {path.sink} any more."
        return Story(path.id, "deny", plain(sentence, _LONGEST), _masked(facts[:1]), ())
    steps = tuple(plain(step.sentence, _LONGEST) for step in path.steps)
    return Story(path.id, path.gate, plain(path.sentence, _LONGEST), _masked(facts), steps)


def _masked(facts: list[tuple[str, str]]) -> tuple[tuple[str, str], ...]:
    return tuple((name, plain(text, _LONGEST)) for name, text in facts)


def _before(change: Change | None) -> Iterator[tuple[str, str]]:
    if change and (old := change.before):
        today = f" ({old.gate_now} today)" if old.gate_now != old.gate else ""
        yield (
            "Before",
            f"{old.gate}{today}, through {listed(map(spoken, old.agents), 4)}. {_rule(old)}",
        )
    elif change:
        yield "Before", "there was no such path"


def _rule(path: Path) -> str:
    step = path.deciding_step
    if step and is_stand_in(step.tool):
        return "none is known to apply until IT names the tool"
    if step and step.ruling:
        where = step.ruling.harness or f"{step.provenance} session"
        return f"{step.engine_tool}, {where}: {for_ruling(step.ruling)}"
    return "none applies, since no tool is called"


def _facts(path: Path) -> Iterator[tuple[str, str]]:
    yield "Rule", _rule(path)
    if (step := path.deciding_step) and step.witness is not None and not is_stand_in(step.tool):
        arguments = masked_json(step.witness, ensure_ascii=False)
        yield (
            "Gets through",
            f"{step.engine_tool} {arguments if step.witness else 'used in any way'}",
        )
    if path.gate_now != path.gate:
        yield "Today", path.gate_now
    if trusted := (*path.named_destinations, *path.named_commands):
        yield "Taken to be harmless", listed(trusted)
    if path.would_not_survive:
        yield "Fails if", listed((ASSUMPTIONS[name] for name in path.would_not_survive), last="or")
    if path.can_leave:
        yield "Data that can leak", listed(path.can_leave)
