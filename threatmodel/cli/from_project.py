"""What `init --from` prints: what it read, and the three answers in brief."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from threatmodel.cli.output import print_json
from threatmodel.core.masking import mask, printable
from threatmodel.core.words import counted, listed

_NEXT_STEPS = {
    "paths": "each way from a stranger's text to a harm",
    "replay": "which calls the settings ask about",
    "check": "may we roll this out?",
}


def init_from(
    folder: Path, projects: Sequence[Path], traces: Sequence[str], output_format: str, go: str
) -> None:
    """`go` is the command that enters the folder."""
    from threatmodel.api import create_from

    made = create_from(folder, *projects, traces=traces)
    if output_format == "json":
        read = [{"place": mask(place), "gave": mask(gave)} for place, gave in made.read]
        files, notes = list(map(str, made.files)), list(map(mask, made.notes))
        print_json({"workspace": str(folder), "files": files, "read": read, "notes": notes})
        return
    drafts = [each.relative_to(folder) for each in made.files if each.parent.name == "departments"]
    lines = [
        f"Made a workspace in {folder}. It read:",
        *(f"  {place}: {gave}" for place, gave in made.read),
        *made.notes,
        "Only the rules of the settings were copied. Transcripts are linked, not copied.",
        "",
        *_answers(folder),
        "",
        f"Read {listed(map(str, drafts))}: each entry is a guess. Then:",
        f"  {go}",
        *(f"  threatmodel draft --confirm -o {each}" for each in drafts),
        *(f"  threatmodel {name:<7} # {answer}" for name, answer in _NEXT_STEPS.items()),
    ]
    print("\n".join(printable(mask(line)) for line in lines))


def _answers(folder: Path) -> list[str]:
    from threatmodel.api import load

    workspace = load(folder)
    inventory = workspace.model.inventory
    sources = [each.short_name for each in inventory.sources.values() if each.outside]
    answers = [
        f"Agents: {listed(inventory.agents, 8)}. They can change "
        f"{counted(len(inventory.sinks), 'thing')}, and strangers write {listed(sources, 6)}."
    ]
    gates = Counter(workspace.paths().table["gate"])
    answers.append(
        f"Paths from a stranger's text to a harm: {gates.total():,}, "
        f"of which {gates['open']:,} are open and {gates['ask']:,} meet an ask."
    )
    if workspace.has_traces:
        totals = workspace.replay().to_json()
        answers.append(
            f"Of {counted(totals['calls'], 'recorded call')}, the rules ask about "
            f"{totals['ask']:,} and deny {totals['deny']:,}."
        )
    return answers
