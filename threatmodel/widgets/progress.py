"""How far each department has got, and what could happen to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from threatmodel.core.words import counted, listed
from threatmodel.paths.answer import headline
from threatmodel.paths.model import Paths
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.render.blocks import Block, Callout, Text
from threatmodel.verdict.outcomes import Outcome, outcomes_of
from threatmodel.verdict.plain_words import in_plain_words
from threatmodel.workspace.departments.model import Owned
from threatmodel.workspace.model import Workspace


@dataclass(frozen=True)
class Progress:
    name: str
    file: Path
    owner: str | None
    steps: dict[str, bool]
    """Whether each is done."""
    next_step: str
    standing: Text


def paths_if_any(workspace: Workspace) -> Paths | None:
    """None until some department has an agent, or says both what is read and what is changed."""
    return find_paths(workspace) if workspace.inventory.agents else None


def progress_of(workspace: Workspace, paths: Paths | None) -> Iterator[Progress]:
    """Broken departments first: every result leaves them out."""
    for broken in workspace.broken:
        mend = f"Mend {counted(len(broken.problems), 'mistake')} in {broken.file.name}"
        standing = Text("Left out of every result", "bad")
        yield Progress(broken.name, broken.file, None, {}, mend, standing)
    inventory = workspace.inventory
    parents = {each.parent for each in inventory.departments.values()}
    for name, department in inventory.departments.items():
        written = workspace.department_files[name].written
        own: list[Owned] = [inventory.sources[f"{name}.{each}"] for each in written.sources]
        own += [inventory.sinks[f"{name}.{each}"] for each in written.sinks]
        open_questions = sum(len(each.unanswered) + each.guess for each in own)
        to_do = {
            "Reads": "Say what its agents read" * (not written.sources),
            "Changes": "Say what its agents can change" * (not written.sinks),
            "Answered": f"Answer {counted(open_questions, 'open question')}"
            * (not own or open_questions > 0),
            "IT": "IT names the tools and agents" * (department.unbound or not written.agents),
        }
        if name in parents and not (own or written.agents):
            to_do = {}
        yield Progress(
            name,
            Path(department.location.file),
            department.owner,
            {step: not words for step, words in to_do.items()},
            next(filter(None, to_do.values()), "Make its report"),
            _standing(_outcomes(paths, name), is_described=_is_described(workspace, name)),
        )


def where_it_stands(
    workspace: Workspace, paths: Paths | None, department: str | None
) -> list[Block]:
    """The answer for a department or for all, and below it whatever that answer leaves out."""
    inventory = workspace.inventory
    names = [department] if department else list(inventory.departments)
    own = paths.touching(f"department:{department}") if paths and department else paths
    if own:
        answer = headline(own)
    elif not any(_is_described(workspace, name) for name in names):
        answer = Callout(
            "Nothing is known yet. Say what agents read and what they can change, and this "
            "shows what a stranger could cause.",
            "plain",
        )
    else:
        answer = Callout(
            f"No outside text reaches {department or 'any department'}, by the answers so far. "
            "Check who can really write what agents read: mail and web pages come from outside.",
            "plain",
        )
    notes = []
    if unbound := [name for name in names if inventory.departments[name].unbound]:
        notes.append(
            f"IT has not yet named all the tools of {listed(unbound)}, so the worst is assumed: "
            "one agent can do everything, and no rule stops it."
        )
    awaited = (each for each in workspace.notes if each.check == "awaited-department")
    notes += [each.message for each in awaited if each.scope in names]
    return [answer, *left_out(workspace), *(Text(each, "warn") for each in notes)]


def not_drawn(workspace: Workspace, paths: Paths | None) -> list[Block]:
    """The departments that a picture of all paths does not show."""
    every = workspace.inventory.departments
    names = [name for name in every if not (paths and paths.touches(f"department:{name}").any())]
    groups = {
        "No outside text reaches {}, so there is nothing to draw.": True,
        "Not drawn, since it is not yet known what agents read and change there: {}.": False,
    }
    return [
        Text(words.format(listed(found, 20)), "muted")
        for words, described in groups.items()
        if (found := [name for name in names if _is_described(workspace, name) == described])
    ]


def left_out(workspace: Workspace) -> list[Block]:
    broken = (each for each in workspace.notes if each.check == "broken-department")
    return [Callout(words, "bad") for words in in_plain_words(broken)]


def _is_described(workspace: Workspace, department: str) -> bool:
    written = workspace.department_files[department].written
    return bool(written.sources and written.sinks)


def _outcomes(paths: Paths | None, department: str) -> list[Outcome]:
    """A department answers for the paths that start in it, pass through it or end in it."""
    if paths is None:
        return []
    own = paths.touching(f"department:{department}")
    # An outcome's standing rests on its weakest gates, so one path of each kind will do.
    kinds = sorted(own.columns.kinds(own.columns.gate_now), key=lambda e: own.columns.sink[e[0]])
    return outcomes_of(own.pairs[rows[0]] for rows in kinds)


def _standing(outcomes: list[Outcome], is_described: bool) -> Text:
    if not outcomes:
        return Text("No outside text reaches it" if is_described else "Not known yet", "muted")
    if not (serious := [each for each in outcomes if each.is_serious]):
        return Text("No serious outcome", "muted")
    if unstopped := sum(not each.is_stopped for each in serious):
        return Text(f"{counted(unstopped, 'outcome')} that the rules do not stop", "bad")
    if all(each.is_stopped_today for each in serious):
        return Text("The rules stop every serious outcome", "good")
    return Text("Protected only once the rules are switched on", "warn")
