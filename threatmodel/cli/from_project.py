"""What `init --from` prints: what it read, and the three answers in brief."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from threatmodel.cli.output import print_json
from threatmodel.core.masking import mask, printable
from threatmodel.core.words import counted, listed

if TYPE_CHECKING:
    from threatmodel.api import Workspace

_CANDIDATE = "candidates/safer.yaml"


def init_from(
    folder: Path, projects: Sequence[Path], traces: Sequence[str], output_format: str, go: str
) -> None:
    """`go` is the command that enters the folder."""
    from threatmodel.api import create_from, load

    made = create_from(folder, *projects, traces=traces)
    if output_format == "json":
        read = [{"place": mask(place), "gave": mask(gave)} for place, gave in made.read]
        files, notes = list(map(str, made.files)), list(map(mask, made.notes))
        print_json({"workspace": str(folder), "files": files, "read": read, "notes": notes})
        return
    drafts = [each.relative_to(folder) for each in made.files if each.parent.name == "departments"]
    workspace = load(folder)
    lines = [
        f"Made a workspace in {folder}. It read:",
        *(f"  {place}: {gave}" for place, gave in made.read),
        *made.notes,
        "Only the rules of the settings were copied. Transcripts are linked, not copied.",
        "",
        *_answers(workspace),
        "",
        f"Each entry of {listed(map(str, drafts))} is a guess. Read it, and then:",
        f"  {go}",
        *(f"  threatmodel draft --confirm -o {each}" for each in drafts),
        *(f"  threatmodel {step}" for step in _next_steps(workspace)),
        "An export to a new folder has only rules. To keep your hooks and other settings, give -o "
        "the folder that holds them.",
    ]
    print("\n".join(printable(mask(line)) for line in lines))


def _answers(workspace: "Workspace") -> list[str]:
    """The three answers, each after the command that gives the whole of it."""
    from threatmodel.paths.answer import headline

    inventory, paths = workspace.model.inventory, workspace.paths()
    sources = [each.short_name for each in inventory.sources.values() if each.outside]
    work = ["There are no transcripts to try the rules on."]
    if workspace.has_traces:
        replay = workspace.replay()
        totals = replay.to_json()
        work = [
            f"Of {counted(totals['calls'], 'recorded call')}, the rules ask about "
            f"{totals['ask']:,} and deny {totals['deny']:,}.",
            *replay.outside_text.sentences(replay.calls.sessions, replay.has_engine),
        ]
    gates = Counter[str](path.gate for path in paths)
    shown = {"open": "are open", "unknown": "may be open", "ask": "meet an ask"}
    if not gates["unknown"]:
        del shown["unknown"]
    answers = {
        "inventory": [
            f"{listed(inventory.agents, 8)} can change {counted(len(inventory.sinks), 'thing')}, "
            f"and strangers write {listed(dict.fromkeys(sources), 6)}."
        ],
        "replay": work,
        "paths": [
            headline(paths).text,
            f"Of {counted(len(paths), 'path')} from a stranger's text to a harm, "
            f"{listed(f'{gates[gate]:,} {words}' for gate, words in shown.items())}.",
        ],
    }
    return [
        f"{'' if number else command:<11}{sentence}"
        for command, sentences in answers.items()
        for number, sentence in enumerate(sentences)
    ]


def _next_steps(workspace: "Workspace") -> list[str]:
    agents = workspace.model.inventory.agents
    obeyed = (language for name in agents for language, _ in workspace.model.scope(name).obeyed)
    languages = list(dict.fromkeys(each.name for each in obeyed))
    folders = ["out"] if len(languages) == 1 else [f"out/{each}" for each in languages]
    return [
        f"{'suggest' if workspace.has_traces else 'fixes'} -o {_CANDIDATE}",
        f"check --candidate {_CANDIDATE}",
        *(
            f"export --candidate {_CANDIDATE} --to {language} -o {folder}"
            for language, folder in zip(languages, folders, strict=True)
        ),
    ]
