"""The copies of a project's settings, and whether they still say what the originals do."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import read_text
from threatmodel.core.findings import Finding
from threatmodel.inventory.draft.project import places
from threatmodel.inventory.draft.project.places import Place
from threatmodel.inventory.draft.project.settings import (
    parsed,
    policy_at,
    rules_only,
    with_started,
)
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.hook_settings import items_of
from threatmodel.workspace.candidates_documents import native_policies
from threatmodel.workspace.model import Workspace

PROJECTS = "projects.json"
"""The folder of each project that the workspace was made from, by its department."""

_CHECK = "settings-differ"
_OF_ONE_PROJECT = ("project", "local", "dotdir")


def copy_name(place: Place, department: str, several: bool) -> Path:
    """Where in policies/ a file's copy is. Several projects share the files of a user."""
    own = several and place.layer in _OF_ONE_PROJECT
    name = re.sub(r"(.*)\.md$", r"agent-\1.json", place.path.name)
    return Path(*[department] * own, place.harness, place.layer, name)


def why_ignored(place: Place, policy: Policy) -> str | None:
    """The mistake for which the harness applies none of a file, if it has one."""
    voided = (each.message for each in policy.warnings if each.check == "voided-file")
    return None if place.path.suffix == ".rules" else next(voided, None)


def differences(workspace: Workspace) -> Iterator[Finding]:
    """An original may have the rules of its copy, or those that a candidate gives the copy."""
    if workspace.root is None or not (file := workspace.root / PROJECTS).exists():
        return
    try:
        projects = msgspec.json.decode(read_text(file), type=dict[str, str])
    except msgspec.DecodeError as error:
        message = f"must give each department's project folder: {error}."
        raise InputError(message, Location(str(file))) from None
    copies = [native_policies(each.layers) for each in (workspace, workspace.base) if each]
    for department, project in projects.items():
        if Path(project).is_dir():
            yield from _of_project(Path(project), department, len(projects) > 1, copies)
        else:
            message = f"{project} is not here, so its settings may differ from the judged copies."
            remedy = f"If it has moved, give its folder in {PROJECTS}."
            yield Finding(_CHECK, "low", message, (department,), remedy=remedy)


def _of_project(
    project: Path, department: str, several: bool, copies: list[dict[str, Policy]]
) -> Iterator[Finding]:
    originals = {
        copy_name(place, department, several).as_posix(): place
        for place in places.settings_files(project)
    }
    for name, copy in copies[-1].items():
        place = Place(copy.language, copy.layer or "", Path(name))
        is_own = copy_name(place, department, several) == place.path
        if is_own and name not in originals and not _is_judged("", place, name, project, copies):
            yield _differs(name, f"The rules of policies/{name} are in no file of {copy.language}.")
    for name, place in originals.items():
        try:
            policy = policy_at(place, project)
            text = "" if why_ignored(place, policy) else rules_only(place, project)
        except InputError as error:
            yield _differs(name, f"The judged copy could not be compared with {error}")
            continue
        if not _is_judged(text, place, name, project, copies):
            judged = f"those judged, in policies/{name}" if name in copies[0] else "any judged"
            yield _differs(name, f"{place.path} has other rules than {judged}.")


def _is_judged(
    text: str, place: Place, name: str, project: Path, copies: list[dict[str, Policy]]
) -> bool:
    if name in copies[0]:
        text = with_started(text, place, project)
    return any(_says_the_same(text, place, name, each) for each in copies)


def _says_the_same(text: str, place: Place, name: str, copies: Mapping[str, Policy]) -> bool:
    """Layout, comments and empty lists make no difference."""
    copy = copies[name].text if name in copies else ""
    if place.path.suffix == ".rules":
        return _lines(text) == _lines(copy)
    try:
        now, judged = parsed(text, place.path), parsed(copy, place.path)
        if place.harness == "claude-code":
            # An export repeats the other layers' asks and denies in the project's file.
            every = [
                parsed(p.text, place.path) for p in copies.values() if p.language == place.harness
            ]
            for effect in ("ask", "deny"):
                own, stated = _entries(judged, effect), _entries(now, effect)
                others = [e for each in every for e in _entries(each, effect) if e not in own]
                stated[:] = [entry for entry in stated if entry not in others]
    except InputError:
        return False
    ordered = place.harness == "opencode"
    return _plain(now, ordered) == _plain(judged, ordered)


def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]


def _entries(settings: dict[str, Any], effect: str) -> list[Any]:
    return items_of(settings.get("permissions"), effect)


def _plain(value: Any, ordered: bool) -> object:
    """In opencode the last matching rule decides, so its order counts."""
    if isinstance(value, Mapping):
        pairs = ((key, _plain(each, ordered)) for key, each in value.items())
        items: list[object] = [pair for pair in pairs if pair[1] != []]
    elif isinstance(value, list):
        items = [_plain(each, ordered) for each in value]
    else:
        return value
    return items if ordered else sorted(items, key=repr)


def _differs(name: str, message: str) -> Finding:
    remedy = (
        "If the workspace's rules are the newer, put them in place. If not, run 'threatmodel init "
        "NEW --from PROJECT', and take its policies."
    )
    return Finding(_CHECK, "high", message, (name,), remedy=remedy)
